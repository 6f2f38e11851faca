#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// Gives each loop's body the treatment that a graph of its own gets, so that it rounds as the unrolled loop does, and
/// then makes the loop pointwise if it can. What that leaves with no need of a state or a slice moves out of the loop.
IndexedGraph shape_loops(IndexedGraph graph, const std::function<Graph(const Graph&)>& simplified);

}  // namespace weft::engine
