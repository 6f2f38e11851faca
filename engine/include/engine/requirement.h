// What an op requires of its operands' values, which only evaluation can check. It rides on Op::CheckIndex: where the
// requirement fails, the index is its code, which lies far below any real index and gives the fault its message.
#pragma once

#include <cstdint>
#include <limits>

namespace weft::engine {

/// Recordings store these codes.
enum class Requirement : std::int64_t {
  Probability = std::numeric_limits<std::int64_t>::min() + 1,
  Weights,
  EnoughSource,
  CoveredSamples,
};

}  // namespace weft::engine
