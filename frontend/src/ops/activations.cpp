// Activations, and the other functions that are built on the logistic one.
#include <engine/float_mode.h>

#include <cmath>
#include <numbers>

#include "gradient/rules.h"
#include "ops/elementwise.h"

namespace weft {

using namespace frontend;

namespace {

Expr wide(const Expr& x) { return x.to(widened(x.dtype())); }

/// Far below 0 the exponential is infinite, so the formula's own gradient would be NaN. The other rules here
/// go through this one for the same reason.
Expr logistic(const Expr& x) {
  const auto rule = [](const Expr& g, const Expr& y) { return (wide(g) * (1 - wide(y)) * wide(y)).to(y.dtype()); };
  return with_rule_on_value((1 / (1 + compute(Op::Exp, -wide(x)))).to(x.dtype()), rule, x);
}

Expr log_one_plus_exp(const Expr& x) {
  const auto rule = [](const Expr& g, const Expr& x) { return g * logistic(x); };
  return with_rule(compute(Op::Log1p, compute(Op::Exp, x)), rule, x);
}

/// What the smaller of two terms adds to the logarithm of their sum, given the gap between their own logarithms.
Expr smaller_share(const Expr& gap) { return log_one_plus_exp(-compute(Op::Abs, gap)); }

Expr limited(const Expr& x, const Number& low, const Number& high) {
  return compute(Op::Min, compute(Op::Max, x, like(x, low)), like(x, high));
}

}  // namespace

Tensor sigmoid(const Tensor& input) {
  Operands x("sigmoid", kReal, {input});
  x.promote_to_float();
  return x.result(logistic(x[0]));
}

Tensor relu(const Tensor& input) {
  const Operands x("relu", kNumeric, {input});
  const Expr value = x[0];
  const auto rule = [](const Expr& g, const Expr& y) { return choose(y <= 0, like(g, 0), g); };
  return x.result(with_rule_on_value(compute(Op::Max, value, like(value, 0)), rule, value));
}

Tensor softplus(const Tensor& input, const SoftplusOptions& options) {
  const Operands x("softplus", kFloat, {input});
  const Expr value = x.wide(0);
  const Expr scaled = options.beta == 1 ? value : value * options.beta;
  const Expr soft = log_one_plus_exp(scaled);
  const auto rule = [options](const Expr& g, const Expr& x) {
    const Expr scaled = options.beta == 1 ? x : x * options.beta;
    return choose(scaled > options.threshold, g, g * logistic(scaled));
  };
  const Expr result = choose(scaled > options.threshold, value, options.beta == 1 ? soft : soft / options.beta);
  return x.result(with_rule(result, rule, value));
}

Tensor gelu(const Tensor& input, const GeluOptions& options) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  const Operands x("gelu", kFloat, {input});
  const Expr value = x.wide(0);
  if (options.approximate == "none") return x.result(value * 0.5 * (1 + compute(Op::Erf, value * (sqrt2 / 2))));
  if (options.approximate != "tanh")
    fail(R"(gelu: approximate must be "none" or "tanh", but is "{}")", options.approximate);
  const Expr inner = sqrt2 * inv_sqrtpi * (value + 0.044715 * (value * value * value));
  return x.result(0.5 * value * (1 + compute(Op::Tanh, inner)));
}

Tensor silu(const Tensor& input) {
  const Operands x("silu", kFloat, {input});
  const Expr value = x.wide(0);
  const auto rule = [](const Expr& g, const Expr& x) {
    const Expr gate = logistic(x);
    return g * gate * (1 + x * (1 - gate));
  };
  return x.result(with_rule(value / (1 + compute(Op::Exp, -value)), rule, value));
}

Tensor logaddexp(const Tensor& input, const Tensor& other) {
  const Operands x("logaddexp", kFloat, {input, other});
  const Expr a = x.wide(0);
  const Expr b = x.wide(1);
  // Equal infinities have no difference.
  const Expr gap = choose(a == b, like(a, 0), a - b);
  const auto rule = [](const Expr& g, const Expr& a, const Expr& b) {
    return std::array{g * logistic(a - b), g * logistic(b - a)};
  };
  return x.result(with_rule(compute(Op::Max, a, b) + smaller_share(gap), rule, a, b));
}

Tensor logit(const Tensor& input, const LogitOptions& options) {
  const DefaultFloatMode mode;
  Operands x("logit", kReal, {input});
  x.promote_to_float();
  const bool clamps = options.eps && *options.eps >= 0;
  const Expr value = x.wide(0);
  const Expr eps = like(x[0], clamps ? *options.eps : 0);
  const Expr low = wide(eps);
  const Expr high = wide(1 - eps);
  const Expr p = clamps ? choose(value < low, low, choose(value > high, high, value)) : value;
  const auto rule = [clamps](const Expr& g, const Expr& x, const Expr& low, const Expr& high) {
    const Expr slope = choose((x < low) | (x > high), like(g, clamps ? 0 : NAN), g / (x * (1 - x)));
    return std::array{slope, like(g, 0), like(g, 0)};
  };
  return x.result(with_rule(compute(Op::Log, p / (1 - p)), rule, value, low, high));
}

Tensor logsigmoid(const Tensor& input) {
  const Operands x("logsigmoid", kFloat, {input});
  const Expr value = x.wide(0);
  const auto rule = [](const Expr& g, const Expr& x) { return g * logistic(-x); };
  return x.result(with_rule(compute(Op::Min, value, like(value, 0)) - smaller_share(value), rule, value)).contiguous();
}

Tensor leaky_relu(const Tensor& input, const LeakyReluOptions& options) {
  const Operands x("leaky_relu", kFloat, {input});
  const Expr value = x.wide(0);
  const auto rule = [slope = options.negative_slope](const Expr& g, const Expr& x) {
    return choose(x > 0, g, g * slope);
  };
  return x.result(with_rule(rule(value, value), rule, value));
}

Tensor elu(const Tensor& input, const EluOptions& options) {
  const Operands x("elu", kFloat, {input});
  const Expr value = x.wide(0);
  const auto rule = [alpha = options.alpha](const Expr& g, const Expr& x) {
    return choose(x > 0, g, g * alpha * compute(Op::Exp, choose(x > 0, like(x, 0), x)));
  };
  return x.result(with_rule(choose(value > 0, value, compute(Op::Expm1, value) * options.alpha), rule, value));
}

Tensor mish(const Tensor& input) {
  const Operands x("mish", kFloat, {input});
  const Expr value = x.wide(0);
  return x.result(value * compute(Op::Tanh, log_one_plus_exp(value)));
}

Tensor hardtanh(const Tensor& input, const HardtanhOptions& options) {
  const DefaultFloatMode mode;
  const Operands x("hardtanh", kNumeric, {input});
  const Number low = fitting("hardtanh", options.min_val, x.dtype());
  const Number high = fitting("hardtanh", options.max_val, x.dtype());
  if (low.real() > high.real()) fail("hardtanh: min_val {} is above max_val {}", to_text(low), to_text(high));
  if (x.dtype() == DType::UInt8 && low.real() < 0) fail("hardtanh: min_val {} does not fit uint8", to_text(low));
  const Expr value = x.wide(0);
  const auto rule = [low, high](const Expr& g, const Expr& x) {
    return choose((x <= low) | (x >= high), like(g, 0), g);
  };
  return x.result(with_rule(limited(value, low, high), rule, value));
}

Tensor hardsigmoid(const Tensor& input) {
  const Operands x("hardsigmoid", kFloat, {input});
  const Expr value = x.wide(0);
  // PyTorch's slope is a float32 in every dtype.
  constexpr float kSlope = 1.0F / 6;
  const auto rule = [](const Expr& g, const Expr& x) {
    return choose(compute(Op::Abs, x) < 3, g * kSlope, like(g, 0));
  };
  return x.result(with_rule(limited(value + 3, 0, 6) / 6, rule, value));
}

Tensor hardswish(const Tensor& input) {
  const Operands x("hardswish", kFloat, {input});
  const Expr value = x.wide(0);
  const auto rule = [](const Expr& g, const Expr& x) {
    return choose(x <= -3, like(g, 0), choose(x < 3, g * (x / 3 + 0.5), g));
  };
  return x.result(with_rule(value * limited(value + 3, 0, 6) / 6, rule, value));
}

Tensor softshrink(const Tensor& input, const SoftshrinkOptions& options) {
  const DefaultFloatMode mode;
  const Operands x("softshrink", kFloat, {input});
  const double lambd = fitting("softshrink", options.lambd, x.dtype()).real();
  if (!std::isfinite(lambd) || lambd < 0) fail("softshrink: lambd must be finite and not negative, but is {}", lambd);
  const Expr value = x.wide(0);
  const Expr shrunk = choose(value > 0, value - lambd, value + lambd);
  return x.result(choose(compute(Op::Abs, value) <= lambd, like(value, 0), shrunk));
}

Tensor glu(const Tensor& input, const GluOptions& options) {
  const std::size_t axis = existing_axis("glu", options.dim, input);
  const std::int64_t size = input.shape()[axis];
  if (size % 2 != 0) fail("glu: dim {} must have an even size, but has size {}", axis, size);
  const Tensor values = input.narrow(options.dim, 0, size / 2);
  const Tensor gates = input.narrow(options.dim, size / 2, size / 2);
  const Operands x("glu", kFloat, {values, gates});
  return x.result(x.wide(0) * logistic(x.wide(1)));
}

}  // namespace weft
