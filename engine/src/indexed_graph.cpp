#include "indexed_graph.h"

namespace weft::engine {

IndexedGraph::IndexedGraph(const Graph& graph)
    : outputs_(graph.outputs), nodes_(topological_order(graph.roots())), uses_(nodes_.size()) {
  ids_.reserve(nodes_.size());
  for (const NodePtr& node : nodes_) {
    ids_.emplace(node.get(), ids_.size());
    for (const NodePtr& input : node->inputs) ++uses_[id(input)];
  }
  for (const Output& output : outputs_) ++uses_[id(output.node)];
}

Graph IndexedGraph::rewritten(const std::function<NodePtr(NodeId, NodePtr)>& rule) const {
  std::vector<NodePtr> replaced;
  replaced.reserve(size());
  std::vector<NodePtr> inputs;
  for (const NodePtr& node : nodes_) {
    inputs.clear();
    for (const NodePtr& input : node->inputs) inputs.push_back(replaced[id(input)]);
    NodePtr updated =
        inputs == node->inputs ? node : std::make_shared<Node>(node->dtype, node->shape, node->primitive, inputs);
    replaced.push_back(rule(replaced.size(), std::move(updated)));
  }
  Graph graph{outputs_};
  for (Output& output : graph.outputs) output.node = replaced[id(output.node)];
  return graph;
}

}  // namespace weft::engine
