#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// Gives each output a node of its own that computes it, adding a copy (a Cast that changes nothing) where the graph
/// has none. Only a row-major output is ever read by other nodes, and it may differ from the original in shape.
///
///   outputs (y, y, input)     ->  (y, copy(y), copy(input))
///   output reshape(a * b)     ->  a * b, since the bytes are the same
///   output history.t()        ->  the loop's result, with other strides
/// The first outputs may be the `states` of a loop's body. The next step reads those, so their nodes stay row-major.
IndexedGraph separate_outputs(IndexedGraph graph, std::size_t states);

/// If an output only reorders the axes of a node, and nothing else reads that view: the node, and its strides in the
/// output's buffer. Else the output's own.
std::pair<NodeId, Strides> behind_permutation(const IndexedGraph& graph, std::size_t slot);

}  // namespace weft::engine
