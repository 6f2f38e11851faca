// Which steps around a candidate are really alike, and what its states begin as.
#pragma once

#include <algorithm>
#include <string_view>

#include "rolling/candidates.h"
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
  std::int64_t column = 0;
  std::int64_t lag = 0;

  [[nodiscard]] bool moves() const { return std::ranges::count(shift, 0) < std::ssize(shift); }
};

constexpr std::string_view kMovingRead = "a step reads a moving part of a value that changes";

/// A view of a node from before the loop.
struct FirstValue {
  NodeId node = 0;
  IndexMap map;
};

/// Steps that follow one another in the trace. A column is the ops that have the same place in each.
struct Match : Repeat {
  struct Column {
    SmallVector<Link, 2> links;
    /// What stands for its values one step before the first, two steps before, and so on, as far as they are read.
    std::vector<FirstValue> firsts;
  };
  std::vector<Column> columns;
  /// Why the next step is none of them, where that is worth telling.
  std::string_view obstacle;

  [[nodiscard]] std::int64_t at(std::int64_t step, std::int64_t column) const { return begin + step * period + column; }
};

/// The steps around the one that begins at `from`, or soon after it. They may be too few, or none.
Match match_steps(const Trace& trace, const Candidate& candidate, std::int64_t from, const std::vector<bool>& is_taken);

}  // namespace weft::engine::rolling
