#include "loops/replace_loops.h"

#include <algorithm>
#include <unordered_map>

namespace weft::engine {

bool has_loops(const IndexedGraph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const NodePtr& node) { return node->as<Loop>() != nullptr; });
}

IndexedGraph replace_loops(IndexedGraph graph, const std::function<NodeList(NodeId, const Node&)>& rule) {
  if (!has_loops(graph)) return graph;
  std::unordered_map<const Node*, NodeList> replacements;
  return std::move(graph).rewritten([&](NodeId id, const NodePtr& node) {
    if (node->as<Loop>() != nullptr) replacements[node.get()] = rule(id, *node);
    const auto* result = node->as<Result>();
    const auto found = result != nullptr ? replacements.find(node->inputs[0].get()) : replacements.end();
    const bool is_replaced = found != replacements.end() && !found->second.empty() && found->second[result->index];
    return is_replaced ? found->second[result->index] : node;
  });
}

}  // namespace weft::engine
