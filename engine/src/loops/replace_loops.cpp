#include "loops/replace_loops.h"

#include <algorithm>
#include <unordered_map>

namespace weft::engine {

IndexedGraph replace_loops(IndexedGraph graph, const std::function<NodeList(NodeId, const Node&)>& rule) {
  if (std::ranges::none_of(graph.nodes(), [](const NodePtr& node) { return node->as<Loop>() != nullptr; }))
    return graph;
  std::unordered_map<const Node*, NodeList> replacements;
  return std::move(graph).rewritten([&](NodeId id, NodePtr node) {
    if (node->as<Loop>() != nullptr) replacements[node.get()] = rule(id, *node);
    const auto* result = node->as<Result>();
    const auto found = result != nullptr ? replacements.find(node->inputs[0].get()) : replacements.end();
    const bool is_replaced = found != replacements.end() && !found->second.empty() && found->second[result->index];
    return is_replaced ? found->second[result->index] : node;
  });
}

}  // namespace weft::engine
