#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft::engine {

/// A buffer that is in use from one time to another, both included.
struct Lifetime {
  std::int64_t bytes = 0;
  std::size_t first = 0;
  std::size_t last = 0;
};

struct Arena {
  /// For each buffer, or kDoesNotFit.
  std::vector<std::int64_t> offsets;
  std::int64_t bytes = 0;

  static constexpr std::int64_t kDoesNotFit = -1;
};

/// Places buffers, given in the order of their first times, so that those in use together do not overlap.
Arena pack(std::span<const Lifetime> buffers, std::int64_t capacity);

/// The same with no limit but that of an address.
Arena pack_all(std::span<const Lifetime> buffers);

/// The most bytes in use at one time.
std::int64_t peak_bytes(std::span<const Lifetime> buffers);

}  // namespace weft::engine
