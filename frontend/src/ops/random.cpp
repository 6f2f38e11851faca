// Random numbers as a hash of each element's position, so that they fuse and do not depend on threads or devices.
#include <weft/functions.h>

#include <cmath>
#include <numbers>

#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/expr.h"
#include "tensor/impl.h"
#include "tensor/random_counters.h"

namespace weft {

using namespace frontend;

namespace {

// The hash of SplitMix64.
constexpr std::uint64_t kFirstMultiplier = 0xbf58476d1ce4e5b9;
constexpr std::uint64_t kSecondMultiplier = 0x94d049bb133111eb;

Expr top_bits(const Expr& x, int count) { return (x >> (64 - count)) & ((std::uint64_t{1} << count) - 1); }

/// In [0, 1), with `precision` random bits.
Expr uniform(std::int64_t count, int precision, DType dtype) {
  Expr x = take_counters(count);
  x = (x ^ top_bits(x, 34)) * kFirstMultiplier;
  x = (x ^ top_bits(x, 37)) * kSecondMultiplier;
  x = top_bits(x ^ top_bits(x, 33), precision);
  return (precision < 32 ? x.to(DType::Int32) : x).to(dtype) * std::ldexp(1.0, -precision);
}

int precision_of(DType dtype) {
  return dtype == DType::Float64 ? 53 : dtype == DType::Float32 ? 24 : dtype == DType::Float16 ? 11 : 8;
}

/// `draw` gives a vector of reals for the count and the dtype that it is passed.
template <class Draw>
Tensor random_tensor(const char* op, const Shape& size, const CreateOptions& options, Draw draw) {
  const DType dtype = options.dtype.value_or(DType::Float32);
  check_dtype(op, dtype, kFloat | kComplex);
  check_shape(op, size);
  const Shape shape = storage_shape(size, dtype);
  const Expr values = draw(element_count(shape), storage_dtype(dtype)).to(storage_dtype(dtype));
  return created(make_tensor(reshaped(values, shape), dtype, options.device.value_or(Device::cpu())), options);
}

}  // namespace

Tensor rand(const Shape& size, const CreateOptions& options) {
  return random_tensor("rand", size, options, [](std::int64_t count, DType dtype) {
    return uniform(count, precision_of(dtype), widened(dtype));
  });
}

Tensor randn(const Shape& size, const CreateOptions& options) {
  // Box and Muller's transform. Each part of a complex number has half the variance.
  const double variance = is_complex(options.dtype.value_or(DType::Float32)) ? 0.5 : 1;
  return random_tensor("randn", size, options, [&](std::int64_t count, DType narrow) {
    const DType dtype = widened(narrow);
    const Expr radius =
        compute(Op::Sqrt, -2 * variance * compute(Op::Log, 1 - uniform(count, precision_of(dtype), dtype)));
    return radius * compute(Op::Cos, 2 * std::numbers::pi * uniform(count, precision_of(dtype), dtype));
  });
}

}  // namespace weft
