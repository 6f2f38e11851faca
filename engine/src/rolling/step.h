// What one step of a matched loop computes, and from what.
#pragma once

#include "rolling/match.h"

namespace weft::engine::rolling {

struct Term {
  enum class Kind : std::uint8_t {
    Op,         // Like the first item, on `inputs`.
    State,      // The value of `column`, `lag` steps before.
    Invariant,  // The only item.
    Sliding,    // The two items are its first windows. They are on an invariant term, if it has an input.
    List,       // It has an item for each step.
  };
  Kind kind = Kind::Op;
  std::vector<NodeId> items = {};
  SmallVector<std::size_t, 3> inputs = {};
  bool varies = true;
  std::size_t column = 0;
  std::size_t lag = 0;
};

struct Step {
  struct Column {
    std::size_t term = 0;
    /// If it is cheaper to compute again than to store: how many such ops in a row it takes. Otherwise 0.
    int redo_depth = 0;
  };
  /// Each after its inputs.
  std::vector<Term> terms;
  std::vector<Column> columns;
  /// Why it cannot be a loop's body, if it cannot.
  std::string_view obstacle;
};

struct FoundLoop : Match {
  Step step;
};

/// Loops that share no op.
class FoundLoops {
 public:
  explicit FoundLoops(const Trace& trace)
      : owners_(static_cast<std::size_t>(trace.size())), is_taken_(owners_.size()) {}

  void add(FoundLoop loop);
  /// Null for a position that is in none.
  [[nodiscard]] const FoundLoop* at(std::int64_t position) const {
    const auto index = static_cast<std::size_t>(position);
    return position != Trace::kNoOp && is_taken_[index] ? &loops_[owners_[index]] : nullptr;
  }
  [[nodiscard]] const std::vector<bool>& taken() const { return is_taken_; }
  [[nodiscard]] std::size_t size() const { return loops_.size(); }

 private:
  std::vector<FoundLoop> loops_;
  std::vector<std::size_t> owners_;
  std::vector<bool> is_taken_;
};

/// A step that reads many values of an earlier loop's steps, as a backward pass does, computes the cheap ones again.
Step describe_step(const Trace& trace, const Match& match, const FoundLoops& earlier);

}  // namespace weft::engine::rolling
