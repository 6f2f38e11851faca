#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// Local rewrites that change no value. Nodes that no output needs disappear, and equal nodes become one.
///
///   x[2:][::3]                  ->  x[2::3]
///   input[:, 1:].t()            ->  the input, with other strides
///   x.reshape(a, b * c -> a, b, c)  ->  a view
///   cat([a, b])[len(a):]        ->  b
///   x.expand(n, m).exp()        ->  x.exp().expand(n, m)
///   x[1:] = x[1:]               ->  x
IndexedGraph simplify(IndexedGraph graph);

/// A view or a reshape of a constant or an input is another constant or input.
NodePtr absorbed_by_leaf(NodePtr node);
/// Whether the node itself shows that its elements repeat along the axis.
bool is_broadcast_along(const Node& node, std::size_t axis);

}  // namespace weft::engine
