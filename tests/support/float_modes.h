// The floating-point modes that hosts run in.
#pragma once

#include <pmmintrin.h>

#include <cfenv>

namespace weft::testing {

struct FloatMode {
  int rounding = FE_TONEAREST;
  bool flushes_subnormals = false;
  int traps = 0;
};

constexpr FloatMode kStrangestFloatMode = {FE_UPWARD, true, FE_ALL_EXCEPT};

/// Puts the thread in the mode, with no flag raised.
class FloatModeScope {
 public:
  explicit FloatModeScope(const FloatMode& mode) {
    std::feholdexcept(&before_);
    std::fesetround(mode.rounding);
    if (mode.flushes_subnormals) _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
    feenableexcept(mode.traps);
  }
  FloatModeScope(const FloatModeScope&) = delete;
  FloatModeScope& operator=(const FloatModeScope&) = delete;
  ~FloatModeScope() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

}  // namespace weft::testing
