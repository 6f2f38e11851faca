// How often loops run.
#pragma once

#include <frontend/program.h>

namespace weft::frontend {

/// Python's range().
struct Range {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;

  /// From one to three values. Refuses more rounds than kMaxNodes.
  explicit Range(std::span<const Value> arguments);
  [[nodiscard]] std::int64_t operator[](std::int64_t round) const;
};

[[noreturn]] void refuse_expansion();

/// Counts the loop's nodes without running them, and refuses more than `budget`. Inner loops whose range the body
/// itself computes count as empty.
void check_expansion(const Statement& loop, const Range& range, const Expression::Resolver& resolve,
                     std::int64_t budget);

}  // namespace weft::frontend
