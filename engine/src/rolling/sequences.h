#pragma once

#include <engine/loop.h>

#include <unordered_map>

namespace weft::engine::rolling {

/// Makes the sequences of a loop from the values that its steps read. Each is one window with the steps first where
/// it can be, and has none of the axes along which the values are broadcast.
class Sequences {
 public:
  explicit Sequences(std::int64_t steps) : steps_(steps) {}

  /// What a step sees. Takes the values of all steps, or the first two of windows that move evenly.
  NodePtr slice_of(std::vector<NodePtr> values);
  /// Reverses the loop if it then walks more of its memory forwards.
  void add_to(LoopParts& parts) &&;

 private:
  struct Sequence {
    std::vector<NodePtr> values;
    NodePtr stand_in;
  };

  [[nodiscard]] NodePtr whole_of(const Sequence& sequence, bool is_reversed) const;

  std::int64_t steps_;
  std::vector<Sequence> sequences_;
  /// The latest on each source, which other broadcasts of the same values then share.
  std::unordered_map<std::uint64_t, std::size_t> known_;
};

}  // namespace weft::engine::rolling
