#include <engine/graph.h>

#include <memory_resource>
#include <unordered_set>

namespace weft::engine {

std::vector<NodePtr> Graph::roots() const {
  std::vector<NodePtr> nodes;
  nodes.reserve(outputs.size());
  for (const Output& output : outputs) nodes.push_back(output.node);
  return nodes;
}

std::vector<NodePtr> topological_order(std::span<const NodePtr> roots) {
  struct Visit {
    const NodePtr* node;
    std::size_t next_input;
  };
  std::vector<NodePtr> order;
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_set<const Node*> seen(&arena);
  std::vector<Visit> path;
  for (const NodePtr& root : roots) {
    if (seen.insert(root.get()).second) path.push_back({&root, 0});
    while (!path.empty()) {
      Visit& visit = path.back();
      const NodeList& inputs = (*visit.node)->inputs;
      if (visit.next_input == inputs.size()) {
        order.push_back(*visit.node);
        path.pop_back();
      } else if (const NodePtr& input = inputs[visit.next_input++]; seen.insert(input.get()).second) {
        path.push_back({&input, 0});
      }
    }
  }
  return order;
}

}  // namespace weft::engine
