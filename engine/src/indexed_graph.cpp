#include <engine/float_mode.h>
#include <engine/indexed_graph.h>
#include <engine/traits.h>

#include <algorithm>
#include <memory_resource>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace weft::engine {

IndexedGraph::IndexedGraph(const Graph& graph) : graph_(graph) {
  number_depth_first();
  renumber_by_birth();
  uses_.resize(size());
  for (const NodeId id : input_ids_) ++uses_[id];
  for (const NodeId id : output_ids_) ++uses_[id];
}

void IndexedGraph::number_depth_first() {
  struct Visit {
    const NodePtr* node;
    NodeId* id;
    std::size_t next_input;
  };
  const DefaultFloatMode mode;  // The standard library sizes its tables in floating point.
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_map<const Node*, NodeId> ids(&arena);
  SmallVector<Visit, 32> path;
  // The ids of the roots, and then those of the inputs that the visits on the path have dealt with.
  std::vector<NodeId>& finished = output_ids_;
  const auto enter = [&](const NodePtr& node) {
    const auto [entry, is_new] = ids.try_emplace(node.get());
    is_new ? path.push_back({&node, &entry->second, 0}) : finished.push_back(entry->second);
  };
  for (const Output& output : graph_.outputs) {
    for (enter(output.node); !path.empty();) {
      Visit& visit = path.back();
      const NodeList& inputs = (*visit.node)->inputs;
      if (visit.next_input < inputs.size()) {
        enter(inputs[visit.next_input++]);
        continue;
      }
      first_inputs_.push_back(input_ids_.size());
      input_ids_.insert(input_ids_.end(), finished.end() - std::ssize(inputs), finished.end());
      finished.resize(finished.size() - inputs.size());
      finished.push_back(*visit.id = nodes_.size());
      nodes_.push_back(*visit.node);
      path.pop_back();
    }
  }
}

void IndexedGraph::renumber_by_birth() {
  // A view follows its source at once, wherever a pass has moved it, and no node is due after its first reader.
  std::vector<std::uint64_t> due(size());
  for (NodeId id = 0; id < size(); ++id) due[id] = rearranges(*nodes_[id]) ? due[input(id, 0)] : nodes_[id]->birth;
  for (NodeId id = size(); id-- > 0;) {
    for (const NodeId input : inputs(id)) due[input] = std::min(due[input], due[id]);
  }
  if (std::ranges::is_sorted(due)) return;
  std::vector<NodeId> order(size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](NodeId id) { return std::pair(due[id], id); });

  std::vector<NodeId> new_ids(size());
  std::vector<NodePtr> old_nodes = std::exchange(nodes_, std::vector<NodePtr>(size()));
  const std::vector<std::size_t> old_first_inputs = first_inputs_;
  for (NodeId id = 0; id < size(); ++id) {
    new_ids[order[id]] = id;
    nodes_[id] = std::move(old_nodes[order[id]]);
    first_inputs_[id] = old_first_inputs[order[id]];
  }
  for (NodeId& id : input_ids_) id = new_ids[id];
  for (NodeId& id : output_ids_) id = new_ids[id];
}

IndexedGraph IndexedGraph::rewritten(const std::function<NodePtr(NodeId, NodePtr)>& rule) && {
  const std::uint64_t first_new_birth = Node::births;
  std::vector<NodePtr> replaced;
  replaced.reserve(size());
  for (NodeId id = 0; id < size(); ++id) {
    const NodePtr& node = nodes_[id];
    NodeList new_inputs;
    for (const NodeId input : inputs(id)) new_inputs.push_back(replaced[input]);
    const bool is_unchanged = new_inputs == node->inputs;
    Node& result = *replaced.emplace_back(rule(id, is_unchanged ? node : with_inputs(*node, std::move(new_inputs))));
    if (result.birth >= first_new_birth) result.birth = node->birth;
  }
  if (replaced == nodes_) return std::move(*this);
  for (std::size_t slot = 0; slot < output_ids_.size(); ++slot) graph_.outputs[slot].node = replaced[output(slot)];
  return IndexedGraph(graph_);
}

}  // namespace weft::engine
