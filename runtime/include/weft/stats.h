#pragma once

#include <cstdint>

namespace weft {

/// Running totals for the process.
struct Stats {
  /// Launches, copies and library calls.
  std::int64_t kernels = 0;
  /// Kernels that no cache had.
  std::int64_t compiled = 0;
  double compile_ms = 0;
};

Stats stats();

}  // namespace weft
