#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine::rolling {

/// The ops of a graph with direct reads, in the order in which they were built. Leaves and views are only operands.
class Trace {
 public:
  static constexpr std::int64_t kNoOp = -1;

  explicit Trace(IndexedGraph indexed);

  [[nodiscard]] std::int64_t size() const { return std::ssize(ids_); }
  [[nodiscard]] NodeId id(std::int64_t position) const { return ids_[static_cast<std::size_t>(position)]; }
  [[nodiscard]] const Node& operator[](std::int64_t position) const { return graph[id(position)]; }
  [[nodiscard]] std::span<const NodeId> operands(std::int64_t position) const { return graph.inputs(id(position)); }

  /// The node that an operand shows, and its position.
  [[nodiscard]] NodeId source(NodeId operand) const {
    return graph[operand].as<View>() != nullptr ? graph.input(operand, 0) : operand;
  }
  [[nodiscard]] std::int64_t position(NodeId operand) const { return positions_[operand]; }
  /// The graph's outputs are read after the last op.
  [[nodiscard]] std::int64_t last_reader(std::int64_t position) const { return last_readers_[id(position)]; }

  /// Equal for like ops, and for those that differ only in where they place their pieces.
  [[nodiscard]] std::span<const std::uint64_t> tokens() const { return tokens_; }

  const IndexedGraph graph;
  /// For RollingReport.
  mutable std::int64_t effort = 0;

 private:
  std::vector<NodeId> ids_;
  std::vector<std::uint64_t> tokens_;
  /// For each node.
  std::vector<std::int64_t> positions_;
  std::vector<std::int64_t> last_readers_;
};

inline bool is_op(const Node& node) { return !node.inputs.empty() && node.as<View>() == nullptr; }
inline bool has_several_results(const Node& node) { return !result_types(node).empty(); }
/// Whether they do the same to operands of the same types.
bool are_alike(const Node& a, const Node& b);

}  // namespace weft::engine::rolling
