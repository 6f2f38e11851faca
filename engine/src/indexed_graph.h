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
  [[nodiscard]] NodeId output(std::size_t slot) const { return output_ids_[slot]; }
  [[nodiscard]] NodeId input(NodeId id, std::size_t which) const { return input_ids_[first_inputs_[id] + which]; }
  /// Being an output counts as a use.
  [[nodiscard]] std::size_t uses(NodeId id) const { return uses_[id]; }
  [[nodiscard]] const std::vector<Output>& outputs() const { return outputs_; }

  /// The graph that results when each node is replaced by `rule(id, the node on its replaced inputs)`.
  [[nodiscard]] IndexedGraph rewritten(const std::function<NodePtr(NodeId, NodePtr)>& rule) &&;

 private:
  std::vector<Output> outputs_;
  std::vector<NodePtr> nodes_;
  std::vector<NodeId> output_ids_;
  /// The inputs of all nodes, and where those of each begin.
  std::vector<NodeId> input_ids_;
  std::vector<std::size_t> first_inputs_;
  std::vector<std::size_t> uses_;
};

}  // namespace weft::engine
