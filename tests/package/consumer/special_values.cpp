// Results that go wrong if -ffast-math reaches the library, or its headers trust the arithmetic of this file.
#include <weft/weft.h>

#include <bit>
#include <cstdint>
#include <iostream>

namespace {

/// The compiler does not get to see the value.
float from_bits(std::uint32_t bits) {
  const volatile std::uint32_t hidden = bits;
  return std::bit_cast<float>(std::uint32_t{hidden});
}

bool has_bits(const char* what, const weft::Tensor& x, std::int32_t bits) {
  if (x.view(weft::DType::Int32).item<std::int32_t>() == bits) return true;
  std::cerr << what << " is wrong: " << x << '\n';
  return false;
}

}  // namespace

int main() {
  const float infinity = from_bits(0x7f80'0000);
  const weft::Tensor x = weft::tensor({3.0, -4.0});
  const bool is_right = has_bits("the infinity norm", x.norm({.p = infinity}), 0x4080'0000) &&
                        has_bits("a subnormal product", x[0] * from_bits(1), 3) &&
                        has_bits("a negative zero", x[0] * from_bits(0x8000'0000), INT32_MIN) &&
                        has_bits("a NaN", (x[0] + from_bits(0x7fc0'0000)).isnan() * 1.0, 0x3f80'0000);
  return is_right ? 0 : 1;
}
