#pragma once

#include <engine/indexed_graph.h>
#include <engine/loop.h>

namespace weft::engine {

bool has_loops(const IndexedGraph& graph);

/// The graph in which the results of each loop are `rule(id, the loop on its replaced inputs)`. The rule may give null
/// for a result that nothing needs, and nothing at all to keep the loop.
IndexedGraph replace_loops(IndexedGraph graph, const std::function<NodeList(NodeId, const Node&)>& rule);

}  // namespace weft::engine
