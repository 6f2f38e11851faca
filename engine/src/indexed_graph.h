#pragma once

#include <engine/graph.h>

#include <functional>
#include <unordered_map>

namespace weft::engine {

/// A position in topological order.
using NodeId = std::size_t;

/// A graph with its nodes numbered, so that passes can keep what they learn in vectors.
class IndexedGraph {
 public:
  explicit IndexedGraph(const Graph& graph);

  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] const std::vector<NodePtr>& nodes() const { return nodes_; }
  [[nodiscard]] const Node& operator[](NodeId id) const { return *nodes_[id]; }
  [[nodiscard]] NodeId id(const NodePtr& node) const { return ids_.at(node.get()); }
  [[nodiscard]] NodeId input(NodeId id, std::size_t which) const { return this->id(nodes_[id]->inputs[which]); }
  /// Being an output counts as a use.
  [[nodiscard]] std::size_t uses(NodeId id) const { return uses_[id]; }
  [[nodiscard]] const std::vector<Output>& outputs() const { return outputs_; }

  /// The graph that results when each node is replaced by `rule(id, the node on its replaced inputs)`.
  [[nodiscard]] Graph rewritten(const std::function<NodePtr(NodeId, NodePtr)>& rule) const;

 private:
  std::vector<Output> outputs_;
  std::vector<NodePtr> nodes_;
  std::unordered_map<const Node*, NodeId> ids_;
  std::vector<std::size_t> uses_;
};

}  // namespace weft::engine
