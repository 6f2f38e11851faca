// Whether a piecewise node does better to be stored piece by piece. In one body, a vector that spans several pieces
// computes them all and keeps a few lanes of each. With a body for each piece, the lanes can run across the rows.
//
//   cat([sin(x), cos(x), sin(2 * x), ...], -1), of shape [n, 60]    for each piece, for each of 3 columns: n rows
#pragma once

#include <engine/indexed_graph.h>
#include <engine/plan.h>

namespace weft::engine {

/// `costs` comes from estimate_costs.
bool has_narrow_pieces(const IndexedGraph& graph, NodeId id, const std::vector<std::int64_t>& costs,
                       const Target& target);

}  // namespace weft::engine
