#include "products/source_order.h"

#include <engine/traits.h>

#include <map>

#include "planned_nodes.h"
#include "products/factors.h"

namespace weft::engine {
namespace {

constexpr std::size_t kMaxOps = 16;

NodePtr turned(const NodePtr& node, std::map<NodePtr, NodePtr>& known) {
  NodePtr& result = known[node];
  if (result) return result;
  if (node->as<Elementwise>() == nullptr) return result = exchanged(node, 0);
  NodeList inputs;
  for (const NodePtr& input : node->inputs) inputs.push_back(turned(input, known));
  return result = same_op(*node, std::move(inputs));
}

}  // namespace

bool is_computed_across_sources(const IndexedGraph& graph, NodeId id) {
  if (graph[id].as<Elementwise>() == nullptr) return false;
  // From the last node to the first, so that each is met after all its readers in the work.
  std::map<NodeId, std::size_t, std::greater<>> uses{{id, 1}};
  std::size_t ops = 0;
  bool has_transposed = false;
  for (const auto& [next, count] : uses) {
    const Node& node = graph[next];
    if (node.as<Elementwise>() != nullptr) {
      if (count < graph.uses(next) || ++ops > kMaxOps) return false;
      for (const NodeId input : graph.inputs(next)) ++uses[input];
    } else if (!is_uniform(node)) {
      const Strides strides = strides_in_memory(node);
      const std::int64_t down = std::abs(strides[strides.size() - 2]);
      if (down == 0 || strides.back() == 0) continue;
      if (std::abs(strides.back()) <= down) return false;
      has_transposed = true;
    }
  }
  return has_transposed;
}

NodePtr in_order_of_sources(const NodePtr& factor) {
  std::map<NodePtr, NodePtr> known;
  return exchanged(turned(factor, known), 0);
}

}  // namespace weft::engine
