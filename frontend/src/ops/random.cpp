// Random numbers as a hash of each element's position, so that they fuse and do not depend on threads or devices.
#include <engine/float_mode.h>
#include <weft/functions.h>

#include <bit>
#include <cmath>
#include <numbers>

#include "gradient/rules.h"
#include "ops/value_check.h"
#include "tensor/checks.h"
#include "tensor/random_counters.h"
#include "tensor/strides.h"
#include "tensor/views.h"

namespace weft {

using namespace frontend;

namespace {

// The hash of SplitMix64.
constexpr std::uint64_t kFirstMultiplier = 0xbf58476d1ce4e5b9;
constexpr std::uint64_t kSecondMultiplier = 0x94d049bb133111eb;

Expr top_bits(const Expr& x, int count) { return (x >> (64 - count)) & ((std::uint64_t{1} << count) - 1); }

/// In int64, of which all 64 bits are random.
Expr random_bits(std::int64_t count) {
  Expr x = take_counters(count);
  x = (x ^ top_bits(x, 34)) * kFirstMultiplier;
  x = (x ^ top_bits(x, 37)) * kSecondMultiplier;
  return x ^ top_bits(x, 33);
}

/// In [0, 1), with `precision` random bits.
Expr uniform(std::int64_t count, int precision, DType dtype) {
  const Expr x = top_bits(random_bits(count), precision);
  return (precision < 32 ? x.to(DType::Int32) : x).to(dtype) * std::ldexp(1.0, -precision);
}

/// In float64, and never 0 or 1.
Expr open_uniform(const Shape& shape) {
  return reshaped(uniform(element_count(shape), 52, DType::Float64) + 0x1p-53, shape);
}

int precision_of(DType dtype) {
  return dtype == DType::Float64 ? 53 : dtype == DType::Float32 ? 24 : dtype == DType::Float16 ? 11 : 8;
}

/// Draws a vector of `count` reals, which are the elements of a dtype or their parts.
using Distribution = Expr (*)(std::int64_t count, DType dtype);

Expr flat(std::int64_t count, DType dtype) {
  const DType part = storage_dtype(dtype);
  return uniform(count, precision_of(part), widened(part));
}

/// Box and Muller's transform. Each part of a complex number has half the variance.
Expr normal(std::int64_t count, DType dtype) {
  const DType wide = widened(storage_dtype(dtype));
  const Expr radius = compute(Op::Sqrt, (is_complex(dtype) ? -1 : -2) * compute(Op::Log, 1 - flat(count, wide)));
  return radius * compute(Op::Cos, 2 * std::numbers::pi * flat(count, wide));
}

Tensor random_tensor(const char* op, Distribution draw, const Shape& size, const CreateOptions& options,
                     const Strides& strides = {}) {
  const DType dtype = options.dtype.value_or(DType::Float32);
  check_dtype(op, dtype, kFloat | kComplex);
  check_shape(op, size);
  const Shape shape = storage_shape(size, dtype);
  const Expr values = draw(element_count(shape), dtype).to(storage_dtype(dtype));
  return created(make_tensor(reshaped(values, shape), dtype, options.device.value_or(Device::cpu()), strides), options);
}

Tensor random_like(const char* op, Distribution draw, const Tensor& x, CreateOptions options) {
  options.dtype = options.dtype.value_or(x.dtype());
  options.device = options.device.value_or(x.device());
  return random_tensor(op, draw, x.shape(), options, preserved_strides(x));
}

/// From 0 up to `count`: the high half of its product with 64 random bits, which takes no division.
Expr random_below(std::uint64_t count, const Shape& shape) {
  constexpr std::uint64_t kLowHalf = 0xffffffff;
  const Expr bits = random_bits(element_count(shape));
  const Expr high = top_bits(bits, 32);
  const Expr low = bits & kLowHalf;
  const Expr middle = high * (count & kLowHalf) + top_bits(low * (count & kLowHalf), 32);
  if (count <= kLowHalf) return reshaped(top_bits(middle, 32), shape);
  const Expr carry = top_bits(low * (count >> 32) + (middle & kLowHalf), 32);
  return reshaped(high * (count >> 32) + top_bits(middle, 32) + carry, shape);
}

/// The largest integer up to `value` that the dtype holds exactly.
std::int64_t held_below(std::int64_t value, DType dtype) {
  if (!is_floating(dtype)) return value;
  const auto bits = static_cast<std::uint64_t>(value);
  const int lost = std::max(static_cast<int>(std::bit_width(value < 0 ? ~bits : bits)) - precision_of(dtype), 0);
  return value >> lost << lost;
}

void check_holds(const char* op, std::int64_t value, DType dtype) {
  if ((dtype <= DType::UInt8 && value < 0) || (dtype == DType::Bool && value > 1)) {
    fail("{}: the value {} does not fit {}", op, value, name_of(dtype));
  }
  fitting(op, value, dtype);
}

/// A bool for each element of the shape.
Expr successes(const char* op, const Operand& p, const Shape& shape, Device device) {
  const DefaultFloatMode mode;
  if (!p.is_tensor()) {
    const double chance = p.number().real();
    if (std::isnan(chance) || chance < 0 || chance > 1) fail("{}: p must be from 0 to 1, but is {}", op, chance);
    const auto bound = static_cast<std::int64_t>(std::ldexp(chance, 62));
    return reshaped(top_bits(random_bits(element_count(shape)), 62) < bound, shape);
  }
  const Tensor given = p.tensor();
  check_dtype(op, given.dtype(), kFloat);
  if (!broadcasts_to(given.shape(), shape)) {
    fail("{}: p has shape {}, which does not broadcast to {}", op, to_string(given.shape()), to_string(shape));
  }
  const Expr chances = detached(node_on(given, device)).to(widened(given.dtype()));
  const Expr is_checked = zero_if_met(engine::Requirement::Probability, (chances >= 0) & (chances <= 1)) == 0;
  return is_checked & (reshaped(flat(element_count(shape), chances.dtype()), shape) < chances);
}

Tensor trials(const char* op, const Tensor& input, const Operand& p) {
  check_dtype(op, input.dtype(), kReal);
  Expr values = successes(op, p, input.shape(), input.device()).to(input.dtype());
  if (is_floating(input.dtype())) {
    values = with_zero_gradient(values, Expr(node_of(input)));
    if (p.is_tensor()) values = with_zero_gradient(values, Expr(node_on(p.tensor(), input.device())));
  }
  return make_tensor(values, input.dtype(), input.device());
}

}  // namespace

Tensor rand(const Shape& size, const CreateOptions& options) { return random_tensor("rand", flat, size, options); }
Tensor randn(const Shape& size, const CreateOptions& options) { return random_tensor("randn", normal, size, options); }

Tensor rand_like(const Tensor& input, const CreateOptions& options) {
  return random_like("rand_like", flat, input, options);
}
Tensor randn_like(const Tensor& input, const CreateOptions& options) {
  return random_like("randn_like", normal, input, options);
}

Tensor randint(Int high, const Shape& size, const CreateOptions& options) { return randint(0, high, size, options); }

Tensor randint(Int low, Int high, const Shape& size, const CreateOptions& options) {
  const DType dtype = options.dtype.value_or(DType::Int64);
  check_dtype("randint", dtype, kReal);
  check_shape("randint", size);
  if (low >= high) fail("randint: low must be below high, but they are {} and {}", low, high);
  for (const std::int64_t bound : {+low, high - 1}) check_holds("randint", bound, dtype);
  // No value may round to a float outside the range.
  const std::int64_t first = held_below(low, dtype) == low ? +low : -held_below(-low, dtype);
  const std::int64_t last = held_below(high - 1, dtype);
  if (first > last) fail("randint: {} holds no integer from {} up to {}", name_of(dtype), low, high);
  const std::uint64_t count = static_cast<std::uint64_t>(last) - static_cast<std::uint64_t>(first) + 1;
  const Expr values = (random_below(count, size) + first).to(dtype);
  return created(make_tensor(values, dtype, options.device.value_or(Device::cpu())), options);
}

Tensor randperm(Int n, const CreateOptions& options) {
  const DType dtype = options.dtype.value_or(DType::Int64);
  check_dtype("randperm", dtype, kNumeric);
  check_shape("randperm", {n});
  if (n > 0) check_holds("randperm", n - 1, dtype);
  // PyTorch lets bfloat16 round.
  if (is_floating(dtype) && dtype != DType::BFloat16 && n - 1 > std::int64_t{1} << precision_of(dtype)) {
    fail("randperm: {} does not hold every integer up to {}", name_of(dtype), n);
  }
  const Tensor keys = make_tensor(random_bits(n), DType::Int64, options.device.value_or(Device::cpu()));
  return created(sort(keys).indices.to(dtype), options);
}

Tensor bernoulli(const Tensor& input) { return trials("bernoulli", input, input); }
Tensor bernoulli(const Tensor& input, double p) { return trials("bernoulli", input, p); }

Tensor bernoulli_(const Tensor& input, const Operand& p) {
  copy_into("bernoulli_", input, trials("bernoulli_", input, p));
  return input;
}

Tensor multinomial(const Tensor& input, Int num_samples, const MultinomialOptions& options) {
  check_dtype("multinomial", input.dtype(), kFloat);
  if (input.dim() < 1 || input.dim() > 2 || input.size(-1) == 0) {
    fail("multinomial: the weights must be a vector or a matrix with some columns, but have shape {}",
         to_string(input.shape()));
  }
  if (num_samples <= 0) fail("multinomial: num_samples must be positive, but is {}", num_samples);
  if (!options.replacement && num_samples > input.size(-1)) {
    fail("multinomial: without replacement, {} weights cannot give {} samples", input.size(-1), num_samples);
  }
  Shape shape = input.shape();
  shape.back() = num_samples;
  check_shape("multinomial", shape);
  const auto tensor_of = [&](const Expr& x) { return make_tensor(x, x.dtype(), input.device()); };
  const Tensor weights = input.detach().to(DType::Float64);

  Tensor samples;
  if (options.replacement || num_samples == 1) {
    const Tensor bounds = weights.cumsum(-1);
    samples = searchsorted(bounds, bounds.slice(-1, -1) * tensor_of(open_uniform(shape)));
  } else {
    // A race in which each runner's time is exponential, at the rate of its weight.
    samples = topk(weights / -log(tensor_of(open_uniform(input.shape()))), num_samples).indices;
  }
  const Tensor largest = input.detach().amax(-1, {.keepdim = true});
  const Tensor is_valid = (input.detach().amin(-1, {.keepdim = true}) >= 0) & (largest > 0) & isfinite(largest);
  return samples + tensor_of(zero_if_met(engine::Requirement::Weights, node_of(is_valid)));
}

}  // namespace weft
