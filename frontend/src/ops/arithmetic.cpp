// Elementwise arithmetic.
#include <engine/float_mode.h>
#include <weft/functions.h>

#include <cmath>

#include "gradient/rules.h"
#include "ops/elementwise.h"

namespace weft {

using namespace frontend;

namespace {

DType dtype_of_operand(const Operand& x) { return x.is_tensor() ? x.tensor().dtype() : x.number().kind(); }

void check_alpha(const char* op, const Number& alpha, DType dtype) {
  const bool allowed = alpha.kind() == DType::Bool ? dtype == DType::Bool
                                                   : alpha.kind() == DType::Int64 || can_cast(alpha.kind(), dtype);
  if (!allowed)
    fail("{}: alpha {} is of another kind than the result, which is {}", op, to_text(alpha), name_of(dtype));
  fitting(op, alpha, dtype);
}

/// a + alpha * b, or a - alpha * b.
Tensor sum_of(const char* op, Op sign, const Operand& a, const Operand& b, const Number& alpha) {
  const Operands x(op, kAny, {a, b});
  check_alpha(op, alpha, x.dtype());
  if (x.dtype() == DType::Bool) return x.result(alpha.equals(0) ? x[0] : x[0] | x[1]);
  if (alpha.equals(1)) return x.result(compute(sign, x[0], x[1]));
  const Expr second = x.wide(1);
  if (!detail::is_zero(alpha.imag())) {
    const Parts z = parts_of(second);
    return x.result(compute(sign, x[0], join(z * Parts{like(z.real, alpha.real()), like(z.real, alpha.imag())})));
  }
  const Expr scale = filled(alpha, storage_dtype(x.dtype()), second.shape());
  return x.result(compute(sign, x.wide(0), scale.to(second.dtype()) * second));
}

/// base + scale * a * b, or base + scale * a / b.
Tensor sum_with_scaled(const char* op, Op kind, const Tensor& base, const Tensor& a, const Tensor& b,
                       const Number& scale) {
  const Operands x(op, kNumeric, {base, a, b});
  const Expr first = scale.equals(1) ? x.wide(1) : fitting(op, scale, widened(x.dtype())) * x.wide(1);
  return x.result(x.wide(0) + compute(kind, first, x.wide(2)));
}

/// Whether a truncated quotient is one above the floor, given its remainder.
Expr rounded_up(const Expr& remainder, const Expr& divisor) {
  return (remainder != 0) & ((remainder < 0) ^ (divisor < 0));
}

/// Python's float division, which goes through the exact remainder because floor(a / b) can round across an integer.
Expr floor_quotient(const Expr& a, const Expr& b) {
  const Expr remainder = a % b;
  const Expr quotient = (a - remainder) / b - rounded_up(remainder, b).to(a.dtype());
  const Expr whole = compute(Op::Floor, quotient);
  const Expr nearest = choose(quotient - whole > 0.5, whole + 1, whole);
  const Expr ratio = a / b;
  return choose(b == 0, ratio, choose(quotient == 0, ratio * 0, nearest));
}

/// Its gradient is zero, if it has one.
Tensor floor_division(const char* op, const Operand& a, const Operand& b, bool has_gradient) {
  const Operands x(op, kNumeric, {a, b});
  const Expr dividend = x.wide(0);
  const Expr divisor = x.factor(1);
  if (is_integer(x.dtype()))
    return x.result(dividend / divisor - rounded_up(dividend % divisor, divisor).to(x.dtype()));
  const Expr quotient = floor_quotient(detached(dividend), detached(divisor));
  if (has_gradient) return x.result(with_zero_gradient(quotient, dividend, divisor));
  return x.result(without_gradient(quotient, "floor_divide has no gradient; detach its operands", dividend, divisor));
}

Tensor truncated_division(const Operand& a, const Operand& b) {
  const Operands x("div", kNumeric, {a, b});
  if (is_integer(x.dtype())) return x.result(x[0] / x[1]);
  return x.result(compute(Op::Trunc, x.is_single(1) ? x.wide(0) / x.factor(1) : x[0] / x[1]));
}

/// Each branch of the formula divides by 0 somewhere, so its own gradient would be NaN.
Expr complex_quotient(const Expr& a, const Expr& b) {
  const auto rule = [](const Expr& g, const Expr& /*a*/, const Expr& b, const Expr& y) {
    const Expr of_a = complex_quotient(g, join(conjugate(parts_of(b))));
    return std::array{of_a, -join(parts_of(of_a) * conjugate(parts_of(y)))};
  };
  return with_rule(join(parts_of(a) / parts_of(b)), rule, a, b);
}

/// The exponents that PyTorch does not pass to pow, whose rounding and special values differ.
std::optional<Expr> simple_power(const Expr& x, const Number& exponent, DType dtype) {
  if (exponent.equals(0)) return like(x, 1);
  if (exponent.equals(1)) return x;
  if (dtype == DType::Float16) return exponent.equals(2) ? std::optional(x * x) : std::nullopt;
  if (exponent.equals(2)) return x * x;
  if (exponent.equals(3)) return x * x * x;
  if (exponent.equals(0.5)) return compute(Op::Sqrt, x);
  if (exponent.equals(-0.5)) return 1 / compute(Op::Sqrt, x.to(widened(dtype)));
  if (exponent.equals(-1)) return 1 / x;
  if (exponent.equals(-2)) return 1 / (x * x);
  return std::nullopt;
}

Expr raised(const Expr& x, const Number& exponent) {
  const std::optional<Expr> simple = simple_power(x, exponent, x.dtype());
  const auto rule = [p = exponent.real()](const Expr& g, const Expr& base) {
    const DefaultFloatMode mode;
    return p == 0 ? like(g, 0) : g * (p * raised(base, p - 1));
  };
  return with_rule(simple ? simple->to(x.dtype()) : compute(Op::Pow, x, like(x, exponent)), rule, x);
}

Expr masked(const Expr& g, const Expr& mask) { return choose(mask, g, like(g, 0)); }

/// The input has the gradient at a bound too, and the upper bound has it where the two cross.
Expr clamped(const Expr& x, const Expr& low, const Expr& high) {
  const auto rule = [](const Expr& g, const Expr& x, const Expr& low, const Expr& high) {
    return std::array{masked(g, (x >= low) & (x <= high)), masked(g, (x < low) & (low < high)),
                      masked(g, (x > high) | (high < low))};
  };
  return with_rule(compute(Op::Min, compute(Op::Max, x, low), high), rule, x, low, high);
}

/// With one bound: a lower one for Op::Max.
Expr clamped(const Expr& x, Op kind, const Expr& bound, bool is_applied) {
  const auto rule = [kind](const Expr& g, const Expr& x, const Expr& bound) {
    return kind == Op::Max ? std::array{masked(g, x >= bound), masked(g, x < bound)}
                           : std::array{masked(g, x <= bound), masked(g, x > bound)};
  };
  return with_rule(is_applied ? compute(kind, x, bound) : x, rule, x, bound);
}

Tensor rounding(const char* op, Op kind, const Tensor& input) {
  const Operands x(op, kNumeric, {input});
  return x.result(is_floating(x.dtype()) ? compute(kind, x[0]) : x[0]);
}

Tensor extreme(const char* op, Op kind, const Tensor& a, const Tensor& b) {
  const Operands x(op, kReal, {a, b});
  return x.result(compute(kind, x[0], x[1]));
}

}  // namespace

Tensor add(const Operand& input, const Operand& other, const AddOptions& options) {
  return sum_of("add", Op::Add, input, other, options.alpha);
}

Tensor sub(const Operand& input, const Operand& other, const AddOptions& options) {
  if (dtype_of_operand(input) == DType::Bool || dtype_of_operand(other) == DType::Bool) {
    fail("sub: bool cannot be subtracted; use ^ for a difference of masks, and ~ to invert one");
  }
  return sum_of("sub", Op::Sub, input, other, options.alpha);
}

Tensor mul(const Operand& input, const Operand& other) {
  if (!input.is_tensor() && other.is_tensor()) return mul(other, input);
  const Operands x("mul", kAny, {input, other});
  if (x.dtype() == DType::Bool) return x.result(x[0] & x[1]);
  if (is_complex(x.dtype())) return x.result(join(parts_of(x[0]) * parts_of(x[1])));
  return x.result(x.is_single(1) ? x.wide(0) * x.factor(1) : x[0] * x[1]);
}

Tensor div(const Operand& input, const Operand& other, const DivOptions& options) {
  if (options.rounding_mode == "floor") return floor_division("div", input, other, true);
  if (options.rounding_mode == "trunc") return truncated_division(input, other);
  if (options.rounding_mode)
    fail(R"(div: rounding_mode must be "trunc" or "floor", but is "{}")", *options.rounding_mode);
  Operands x("div", kAny, {input, other});
  x.promote_to_float();
  if (is_complex(x.dtype())) return x.result(complex_quotient(x[0], x[1]));
  return x.result(x.is_single(1) ? x.wide(0) / x.factor(1) : x[0] / x[1]);
}

Tensor floor_divide(const Operand& input, const Operand& other) {
  return floor_division("floor_divide", input, other, false);
}

Tensor remainder(const Operand& input, const Operand& other) {
  const Operands x("remainder", kNumeric, {input, other});
  const Expr dividend = x.wide(0);
  const Expr divisor = x.wide(1);
  const Expr truncated = dividend % divisor;
  const auto rule = [](const Expr& g, const Expr& a, const Expr& b) {
    return std::array{g, -g * floor_quotient(detached(a), detached(b))};
  };
  return x.result(
      with_rule(choose(rounded_up(truncated, divisor), truncated + divisor, truncated), rule, dividend, divisor));
}

Tensor fmod(const Tensor& input, const Operand& other) {
  const Operands x("fmod", kNumeric, {input, other});
  return x.result(x[0] % x[1]);
}

Tensor addcmul(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, const AddcmulOptions& options) {
  return sum_with_scaled("addcmul", Op::Mul, input, tensor1, tensor2, options.value);
}

Tensor addcdiv(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, const AddcmulOptions& options) {
  if (is_integral(tensor1.dtype()) && is_integral(tensor2.dtype())) {
    fail("addcdiv: tensor1 and tensor2 must not both be integers; use div, with or without a rounding_mode");
  }
  return sum_with_scaled("addcdiv", Op::Div, input, tensor1, tensor2, options.value);
}

Tensor pow(const Operand& input, const Operand& exponent) {
  const Operands x("pow", kReal, {input, exponent});
  if (!exponent.is_tensor()) {
    const Number& power = exponent.number();
    if (is_integral(x.dtype()) && power.real() < 0)
      fail("pow: an integer has no negative power such as {}", to_text(power));
    if (x.dtype() != DType::Float32) fitting("pow", power, x.dtype());
    return x.result(raised(x[0], power));
  }
  if (!input.is_tensor() && input.number().equals(1)) return x.result(with_zero_gradient(x[0], x[1]));
  check_dtype("pow", x.dtype(), kNumeric);
  return x.result(compute(Op::Pow, x[0], x[1]));
}

Tensor neg(const Tensor& input) {
  const Operands x("neg", kNumeric | kComplex, {input});
  return x.result(-x[0]);
}

Tensor abs(const Tensor& input) {
  const Operands x("abs", kNumeric | kComplex, {input});
  if (!is_complex(x.dtype())) return x.result(compute(Op::Abs, x[0]));
  const Parts z = parts_of(x[0]);
  return x.result(compute(Op::Hypot, z.real, z.imag), storage_dtype(x.dtype()));
}

Tensor sign(const Tensor& input) {
  const Operands x("sign", kReal, {input});
  const Expr value = x[0];
  if (x.dtype() == DType::Bool) return x.result(value);
  return x.result(with_zero_gradient((value > 0).to(x.dtype()) - (value < 0).to(x.dtype()), value));
}

Tensor copysign(const Tensor& input, const Operand& other) {
  Operands x("copysign", kReal, {input, other});
  x.promote_to_float();
  const Expr magnitude = compute(Op::Abs, x[0]);
  const Expr model = x[1];
  // The reciprocal shows the sign of a zero. That of a NaN stays unread, since fusion may change it.
  const Expr is_negative = (model < 0) | (1 / detached(model) < 0);
  return x.result(with_zero_gradient(choose(is_negative, -magnitude, magnitude), model));
}

Tensor nan_to_num(const Tensor& input, const NanToNumOptions& options) {
  const DefaultFloatMode mode;
  const Operands x("nan_to_num", kAny, {input});
  const Expr value = x[0];
  if (is_integral(x.dtype())) return x.result(value);
  const double largest = largest_finite(value.dtype());
  const Expr finite = choose(value == INFINITY, like(value, options.posinf.value_or(largest)),
                             choose(value == -INFINITY, like(value, options.neginf.value_or(-largest)), value));
  return x.result(choose(is_nan(value), like(value, options.nan.value_or(0)), finite));
}

Tensor square(const Tensor& input) { return is_complex(input.dtype()) ? mul(input, input) : pow(input, 2); }

Tensor reciprocal(const Tensor& input) { return div(1, input); }

Tensor floor(const Tensor& input) { return rounding("floor", Op::Floor, input); }
Tensor ceil(const Tensor& input) { return rounding("ceil", Op::Ceil, input); }
Tensor trunc(const Tensor& input) { return rounding("trunc", Op::Trunc, input); }

Tensor frac(const Tensor& input) {
  const Operands x("frac", kFloat, {input});
  const Expr value = x[0];
  return x.result(value - compute(Op::Trunc, detached(value)));
}

Tensor round(const Tensor& input, const RoundOptions& options) {
  const DefaultFloatMode mode;
  if (!options.decimals) return rounding("round", Op::Round, input);
  const Operands x("round", kFloat, {input});
  const double scale = std::pow(10.0, std::abs(static_cast<double>(*options.decimals)));
  if (*options.decimals < 0) return x.result(compute(Op::Round, x.wide(0) / scale) * scale);
  return x.result(compute(Op::Round, x.wide(0) * scale) / scale);
}

Tensor clamp(const Tensor& input, const ClampOptions& options) {
  if (!options.min && !options.max) fail("clamp: min or max is required");
  std::vector<Operand> operands{input};
  if (options.min) operands.push_back(*options.min);
  if (options.max) operands.push_back(*options.max);
  const Operands x("clamp", operands.size() == 2 && operands[1].is_tensor() ? kReal : kNumeric, operands);
  for (const Operand& bound : std::span(operands).subspan(1)) {
    if (!bound.is_tensor()) fitting("clamp", bound.number(), x.dtype());
  }
  if (operands.size() == 3) return x.result(clamped(x[0], x[1], x[2]));
  // PyTorch passes over a NaN that is the only bound.
  return x.result(clamped(x[0], options.min ? Op::Max : Op::Min, x[1], !std::isnan(operands[1].number().real())));
}

Tensor minimum(const Tensor& input, const Tensor& other) { return extreme("minimum", Op::Min, input, other); }
Tensor maximum(const Tensor& input, const Tensor& other) { return extreme("maximum", Op::Max, input, other); }

Tensor lerp(const Tensor& input, const Tensor& end, const Operand& weight) {
  check_same_dtype("lerp", "end", end, input);
  if (!weight.is_tensor()) check_dtype("lerp", input.dtype(), kFloat);
  if (weight.is_tensor() && weight.tensor().dim() > 0) check_same_dtype("lerp", "weight", weight.tensor(), input);
  const Operands x("lerp", kFloat, {input, end, weight});
  const Expr from = x.wide(0);
  const Expr to = x.wide(1);
  const Expr share = weight.is_tensor() ? x.wide(2) : x.factor(2);
  const Expr distance = to - from;
  // Counting from the nearer end makes both ends exact.
  return x.result(choose(compute(Op::Abs, share) < 0.5, from + share * distance, to - distance * (1 - share)));
}

Tensor where(const Tensor& condition, const Operand& input, const Operand& other) {
  if (condition.dtype() != DType::UInt8) check_mask("where", "the condition", condition);
  const Operands x("where", kAny, {condition, input, other}, 1);
  for (const Operand* choice : {&input, &other}) {
    if (!choice->is_tensor() && !is_half(x.dtype())) fitting("where", choice->number(), x.dtype());
  }
  return x.result(choose(for_each_part(x.as(0, DType::Bool), x.dtype()), x[1], x[2]));
}

Tensor Tensor::where(const Tensor& condition, const Operand& other) const {
  return weft::where(condition, *this, other);
}

Tensor masked_fill(const Tensor& input, const Tensor& mask, const Operand& value) {
  check_mask("masked_fill", "the mask", mask);
  const DType dtype = input.dtype();
  if (!value.is_tensor()) {
    fitting("masked_fill", value.number(), dtype);
  } else if (value.tensor().dim() != 0) {
    fail("masked_fill: the value must be a number or of rank 0, but has shape {}", to_string(value.tensor().shape()));
  }
  const Operands x("masked_fill", kAny, {mask, value, input}, 2);
  return x.result(choose(for_each_part(x.as(0, DType::Bool), dtype), x[1], x[2])).contiguous();
}

}  // namespace weft
