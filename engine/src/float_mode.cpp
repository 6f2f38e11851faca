#include <engine/float_mode.h>
#include <xmmintrin.h>

#include <cstdint>

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "Weft's results need IEEE arithmetic. Move -ffast-math and its like to CMAKE_CXX_FLAGS, where Weft drops them."
#endif

namespace weft {
namespace {

constexpr unsigned kFlags = 0x3f;
constexpr unsigned kDefaultSseMode = 0x1f80;
constexpr unsigned kDefaultX87Mode = 0x37f;

// Kernels use SSE alone, but the C library reads the rounding mode from the x87 unit, and raises some flags there.
// The usual path only reads that unit: on AMD Zen, a thread that has used it runs some kernels 6% slower from then on.

unsigned x87_mode() {
  std::uint16_t word = 0;
  asm volatile("fnstcw %0" : "=m"(word));
  return word;
}

bool has_x87_flags() {
  std::uint16_t word = 0;
  asm volatile("fnstsw %0" : "=a"(word));
  return (word & kFlags) != 0;
}

}  // namespace

DefaultFloatMode::DefaultFloatMode() noexcept
    : sse_state_(_mm_getcsr()),
      is_usual_((sse_state_ & ~kFlags) == kDefaultSseMode && x87_mode() == kDefaultX87Mode && !has_x87_flags()) {
  if (is_usual_) return;
  std::fegetenv(&environment_);
  std::fesetenv(FE_DFL_ENV);
}

DefaultFloatMode::~DefaultFloatMode() {
  if (!is_usual_) {
    std::fesetenv(&environment_);
    return;
  }
  if (has_x87_flags()) asm volatile("fnclex");
  if (_mm_getcsr() != sse_state_) _mm_setcsr(sse_state_);
}

}  // namespace weft
