// How often loops run.
#pragma once

#include <frontend/program.h>

#include <unordered_set>

#include "program/rolling/symbols.h"

namespace weft::frontend {

/// Python's range().
struct Range {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;

  /// From one to three values. Refuses more rounds than a tensor can have elements.
  explicit Range(std::span<const Value> arguments);
  [[nodiscard]] std::int64_t operator[](std::int64_t round) const;
};

/// The positions that `list[start:end:step]` takes.
Range slice_of_list(std::int64_t size, const Value& start, const Value& end, const Value& step);

/// The values of a loop's variable. Inside a rolled loop, they may all move with that one.
struct Rounds {
  Range range;
  Linear shift = 0;

  [[nodiscard]] Linear at(std::int64_t round) const { return shift + range[round]; }
  [[nodiscard]] Rounds after(std::int64_t count) const;
};

/// Fewer rounds fuse better when they are unrolled.
constexpr std::int64_t kFewestRolledRounds = 8;

class TooManyNodes : public Error {
 public:
  using Error::Error;
};

/// To find the one round of a loop that stands for all would take too long.
class RoundTooLong : public Error {
 public:
  RoundTooLong() : Error("its body has too many nodes") {}
};

/// Whether the loop's nodes are more than `budget`, without running them. The body of an inner loop counts once, unless
/// the loop is known to be unrolled. If the outer body computes its range, it counts as empty.
bool expands_past(std::int64_t budget, const Statement& loop, const Range& range, const Expression::Resolver& resolve,
                  const std::unordered_set<const Statement*>& unrolled);

}  // namespace weft::frontend
