#pragma once

#include <engine/graph.h>

#include <functional>
#include <span>
#include <string>

namespace weft::engine {

/// A position in topological order.
using NodeId = std::size_t;

/// A graph with its nodes numbered, so that passes can keep what they learn in vectors. Each node comes after its
/// inputs, and otherwise in the order of birth.
class IndexedGraph {
 public:
  explicit IndexedGraph(const Graph& graph);

  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] const std::vector<NodePtr>& nodes() const { return nodes_; }
  [[nodiscard]] const Node& operator[](NodeId id) const { return *nodes_[id]; }
  [[nodiscard]] NodeId output(std::size_t slot) const { return output_ids_[slot]; }
  [[nodiscard]] NodeId input(NodeId id, std::size_t which) const { return input_ids_[first_inputs_[id] + which]; }
  [[nodiscard]] std::span<const NodeId> inputs(NodeId id) const {
    return std::span(input_ids_).subspan(first_inputs_[id], nodes_[id]->inputs.size());
  }
  /// Being an output counts as a use.
  [[nodiscard]] std::size_t uses(NodeId id) const { return uses_[id]; }
  [[nodiscard]] const std::vector<Output>& outputs() const { return graph_.outputs; }
  [[nodiscard]] const Graph& graph() const { return graph_; }

  /// The graph that results when each node is replaced by `rule(id, the node on its replaced inputs)`, which has the
  /// same dtype and shape. Nothing recurses, so a graph may be of any depth.
  [[nodiscard]] IndexedGraph rewritten(const std::function<NodePtr(NodeId, NodePtr)>& rule) &&;

 private:
  void number_depth_first();
  void renumber_by_birth();

  Graph graph_;
  std::vector<NodePtr> nodes_;
  std::vector<NodeId> output_ids_;
  /// The inputs of all nodes, and where those of each begin.
  std::vector<NodeId> input_ids_;
  std::vector<std::size_t> first_inputs_;
  std::vector<std::size_t> uses_;
};

/// One node a line.
std::string to_string(const IndexedGraph& graph);

/// Throws std::logic_error if a node breaks a rule of its primitive.
void verify(const IndexedGraph& graph);

}  // namespace weft::engine
