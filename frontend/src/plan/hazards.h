// Whether a graph may write straight to a buffer that it also reads.
#pragma once

#include <engine/graph.h>

namespace weft::frontend {

/// A node, and where its elements go.
struct Write {
  engine::NodePtr node;
  engine::Input place;
};

std::vector<engine::NodePtr> nodes_of(std::span<const Write> writes);
bool are_disjoint(std::span<const Write> writes);

/// An output's buffer, which starts at the same address as some inputs.
class SharedBuffer {
 public:
  explicit SharedBuffer(std::vector<std::size_t> input_slots) : input_slots_(std::move(input_slots)) {}

  /// The writes that make the buffer hold `whole`, in order. They leave out what it holds already.
  [[nodiscard]] std::vector<Write> changes(const Write& whole) const;

  /// Whether the roots read an old element that one of the writes replaces.
  [[nodiscard]] bool is_read_under(std::span<const engine::NodePtr> roots, std::span<const Write> writes) const;

  /// Whether one executable may compute the writes in place, and the other roots with them.
  [[nodiscard]] bool allows(std::span<const Write> writes, std::span<const engine::NodePtr> others) const;

 private:
  [[nodiscard]] bool owns(std::size_t slot) const;
  [[nodiscard]] bool is_replaced(const engine::Node& read, const engine::Input& place,
                                 std::span<const Write> writes) const;
  [[nodiscard]] bool holds(const engine::NodePtr& node, const engine::Input& place) const;
  [[nodiscard]] bool is_pointwise(const Write& write) const;
  [[nodiscard]] bool is_scatter_in_place(const Write& write) const;

  std::vector<std::size_t> input_slots_;
};

bool only_rearranges(const engine::Node& node);

}  // namespace weft::frontend
