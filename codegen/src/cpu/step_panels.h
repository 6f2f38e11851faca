#pragma once

#include <map>

#include "cpu/frame_reader.h"

namespace weft::codegen::cpu {

/// For a loop whose steps lie side by side in memory, as in x[:, t]. Its steps go in rounds. Before each, a panel takes
/// a transposed copy of what the round will load from a stream, at all lags. After each, another gives up what it
/// stored.
class StepPanels {
 public:
  StepPanels(Builder& builder, const Source& source, FrameReader& frame);

  [[nodiscard]] bool holds(engine::ValueId id) const;
  /// `starts` has each stream's address at step 0 of the first of `columns`.
  void in_rounds(Range steps, const Values& starts, Value* columns, function_ref<void(Range)> round);
  /// During a round.
  Value* address_of(engine::ValueId id, Value* step, std::int64_t column);

 private:
  struct Stream {
    std::int64_t step_stride = 1;
    /// Those of its accesses.
    engine::Interval offsets;
    bool is_written = false;
    Value* panel = nullptr;
    /// The element that the panel's first row holds in this round.
    Value* lowest = nullptr;
  };

  Builder& b;
  const Source& source_;
  FrameReader& frame_;
  const std::int64_t pitch_;
  std::map<std::size_t, Stream> streams_;
};

}  // namespace weft::codegen::cpu
