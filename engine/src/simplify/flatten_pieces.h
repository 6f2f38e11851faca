#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// Joins nested piecewise nodes that nothing else reads, and drops the pieces that later ones hide. A loop of a
/// thousand writes becomes one node, and so one pass over the tensor.
///
///   cat([cat([a, b]), c])      ->  pieces(a, b, c)
///   x[0] = a; x[1] = b; x[1] = c  ->  pieces(x, a, c)
IndexedGraph flatten_pieces(IndexedGraph graph);

}  // namespace weft::engine
