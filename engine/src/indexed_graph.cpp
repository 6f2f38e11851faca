#include "indexed_graph.h"

#include <memory_resource>

namespace weft::engine {

IndexedGraph::IndexedGraph(const Graph& graph)
    : outputs_(graph.outputs), nodes_(topological_order(graph.roots())), uses_(nodes_.size()) {
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_map<const Node*, NodeId> ids(nodes_.size(), &arena);
  first_inputs_.reserve(nodes_.size());
  for (const NodePtr& node : nodes_) {
    ids.emplace(node.get(), ids.size());
    first_inputs_.push_back(input_ids_.size());
    for (const NodePtr& input : node->inputs) ++uses_[input_ids_.emplace_back(ids.at(input.get()))];
  }
  for (const Output& output : outputs_) ++uses_[output_ids_.emplace_back(ids.at(output.node.get()))];
}

IndexedGraph IndexedGraph::rewritten(const std::function<NodePtr(NodeId, NodePtr)>& rule) && {
  std::vector<NodePtr> replaced;
  replaced.reserve(size());
  for (NodeId id = 0; id < size(); ++id) {
    const NodePtr& node = nodes_[id];
    NodeList inputs;
    for (std::size_t i = 0; i < node->inputs.size(); ++i) inputs.push_back(replaced[input(id, i)]);
    const bool is_unchanged = inputs == node->inputs;
    replaced.push_back(
        rule(id, is_unchanged ? node
                              : std::make_shared<Node>(node->dtype, node->shape, node->primitive, std::move(inputs))));
  }
  if (replaced == nodes_) return std::move(*this);
  Graph graph{outputs_};
  for (std::size_t slot = 0; slot < outputs_.size(); ++slot) graph.outputs[slot].node = replaced[output(slot)];
  return IndexedGraph(graph);
}

}  // namespace weft::engine
