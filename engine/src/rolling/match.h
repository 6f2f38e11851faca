// Which steps around a candidate are really alike, and what its states begin as.
#pragma once

#include <algorithm>
#include <string_view>

#include "rolling/candidates.h"
#include "rolling/first_values.h"
#include "rolling/windows.h"

namespace weft::engine::rolling {

/// Where one operand of a step comes from.
struct Link {
  enum class Kind : std::uint8_t {
    Inner,    // A window on the op in `column`, `lag` steps before.
    Sliding,  // A window on one source, which moves evenly or not at all.
    Uniform,  // Any number.
    Earlier,  // Like windows on anything from before the loop.
  };
  Kind kind = Kind::Earlier;
  /// That of the step which the others were compared with.
  NodeId window = 0;
  /// From one step to the next.
  Offsets shift = {};
  std::size_t column = 0;
  std::int64_t lag = 0;

  [[nodiscard]] bool moves() const { return std::ranges::count(shift, 0) < std::ssize(shift); }
};

constexpr std::string_view kMovingRead = "a step reads a moving part of a value that changes";

/// Steps that follow one another in the trace. A column is the ops that have the same place in each.
struct Match {
  struct Column {
    SmallVector<Link, 2> links;
    /// The longest with which it is read.
    std::int64_t lag = 0;
    /// What stands for its values one step before the first, two steps before, and so on.
    std::vector<FirstValue> firsts;
    /// It can fault, or an op of the same step that it depends on can.
    bool is_risky = false;
  };
  /// Positions in the trace. A few ops towards the end may be no part of it.
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::vector<Column> columns;
  /// Of each column, step by step. The last steps lack the ops whose values nothing would read.
  std::vector<std::int64_t> positions;
  /// Why the next step is none of them, where that is worth telling.
  std::string_view obstacle;

  [[nodiscard]] std::int64_t steps() const { return std::ssize(positions) / std::ssize(columns); }
  [[nodiscard]] std::int64_t at(std::int64_t step, std::size_t column) const {
    return positions[static_cast<std::size_t>(step) * columns.size() + column];
  }
};

/// The steps around the one that begins at `from`, or soon after it. They may be too few, or none.
Match match_steps(const Trace& trace, const Candidate& candidate, std::int64_t from, const std::vector<bool>& is_taken);

}  // namespace weft::engine::rolling
