#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft::engine::rolling {

/// A stretch of a list in which each item equals the one a period before.
struct Repeat {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t period = 1;

  [[nodiscard]] std::int64_t count() const { return (end - begin) / period; }
};

/// No repeat of this many periods or more is missed.
constexpr std::int64_t kSurelyFound = 6;
/// A longer step would take longer to compile than it could gain.
constexpr std::int64_t kMaxPeriod = 4096;

/// The longest stretches of at least kSurelyFound periods, short periods first. They may lie within each
/// other. It goes over the list a few times for each power of two up to kMaxPeriod, and adds that to `effort`.
///
///   x a b a b a b a b a b a b a y    ->    from 1 to 14, with period 2
std::vector<Repeat> find_repeats(std::span<const std::uint64_t> items, std::int64_t& effort);

}  // namespace weft::engine::rolling
