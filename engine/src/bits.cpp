// Conversions between numbers and the bits of an element.
#include <engine/check.h>
#include <engine/float_mode.h>
#include <engine/ops.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace weft::engine {
namespace {

Bits float16_bits(float value) {
  const Bits sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | 0x7e00;
  if (std::abs(value) >= 65520) return sign | 0x7c00;
  // Counted in units of the last place, a rounding that carries into the exponent needs no special care.
  const int exponent = std::max(value == 0 ? -14 : std::ilogb(value), -14);
  const auto units = static_cast<Bits>(std::nearbyint(std::ldexp(std::abs(value), 10 - exponent)));
  return sign | ((static_cast<Bits>(exponent + 14) << 10) + units);
}

double float16_value(Bits bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

Bits bits_from_float(float value, DType dtype) {
  const Bits bits = std::bit_cast<std::uint32_t>(value);
  if (dtype == DType::Float32) return bits;
  if (dtype == DType::Float16) return float16_bits(value);
  return std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

int width_of(DType dtype) { return static_cast<int>(size_of(dtype)) * 8; }

Bits narrow_double(double value, DType dtype) {
  if (dtype == DType::Float64) return std::bit_cast<Bits>(value);
  if (is_floating(dtype)) return bits_from_float(static_cast<float>(value), dtype);
  if (dtype == DType::Bool) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  const int value_bits = dtype == DType::UInt8 ? 8 : width_of(dtype) - 1;
  const double limit = std::ldexp(1.0, value_bits);
  if (value >= limit) return (Bits{1} << value_bits) - 1;
  return bits_from_integer(static_cast<std::int64_t>(std::max(value, dtype == DType::UInt8 ? 0 : -limit)), dtype);
}

Bits round_integer(std::int64_t value, DType dtype) {
  if (dtype == DType::Float64) return std::bit_cast<Bits>(static_cast<double>(value));
  return bits_from_float(static_cast<float>(value), dtype);
}

double widen(Bits bits, DType dtype) {
  switch (dtype) {
    case DType::Float64:
      return std::bit_cast<double>(bits);
    case DType::Float32:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case DType::BFloat16:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
    case DType::Float16:
      return float16_value(bits);
    default:
      return static_cast<double>(integer_from_bits(bits, dtype));
  }
}

}  // namespace

Bits bits_from_double(double value, DType dtype) { return in_default_float_mode(narrow_double, value, dtype); }

Bits bits_from_integer(std::int64_t value, DType dtype) {
  ensure(!is_complex(dtype), "the engine has no complex elements");
  if (is_floating(dtype)) return in_default_float_mode(round_integer, value, dtype);
  if (dtype == DType::Bool) return value != 0 ? 1 : 0;
  return static_cast<Bits>(value) & ~Bits{0} >> (64 - width_of(dtype));
}

double double_from_bits(Bits bits, DType dtype) { return in_default_float_mode(widen, bits, dtype); }

std::int64_t integer_from_bits(Bits bits, DType dtype) {
  ensure(dtype <= DType::Int64, "the bits are not those of an integer");
  const int unused = dtype <= DType::UInt8 ? 0 : 64 - width_of(dtype);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

}  // namespace weft::engine
