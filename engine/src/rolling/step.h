// What one step of a matched loop computes, and from what.
#pragma once

#include <deque>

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
  struct Place {
    /// Null for an op that is in none.
    const FoundLoop* loop = nullptr;
    std::int64_t step = 0;
    std::size_t column = 0;
  };

  explicit FoundLoops(const Trace& trace)
      : places_(static_cast<std::size_t>(trace.size())), is_taken_(places_.size()) {}

  void add(FoundLoop loop);
  [[nodiscard]] Place at(std::int64_t position) const {
    return position != Trace::kNoOp ? places_[static_cast<std::size_t>(position)] : Place{};
  }
  [[nodiscard]] const std::vector<bool>& taken() const { return is_taken_; }
  [[nodiscard]] const std::deque<FoundLoop>& all() const { return loops_; }

 private:
  std::deque<FoundLoop> loops_;
  std::vector<Place> places_;
  std::vector<bool> is_taken_;
};

/// A step that reads many values of an earlier loop's steps, as a backward pass does, computes the cheap ones again.
Step describe_step(const Trace& trace, const Match& match, const FoundLoops& earlier);

}  // namespace weft::engine::rolling
