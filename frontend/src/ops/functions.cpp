// Elementwise functions of floats.
#include <numbers>

#include "gradient/rules.h"
#include "ops/elementwise.h"

namespace weft {

using namespace frontend;

namespace {

/// Integers become float32 first.
Operands float_operands(const char* op, std::vector<Operand> operands) {
  Operands x(op, kReal, operands);
  x.promote_to_float();
  return x;
}

Tensor function(const char* op, Op kind, const Tensor& input) {
  const Operands x = float_operands(op, {input});
  return x.result(compute(kind, x[0]));
}

Expr wide(const Expr& x) { return x.to(widened(x.dtype())); }

/// Far below 0 the exponential is infinite, so the formula's own gradient would be NaN. Those of softplus and silu
/// go through this one for the same reason.
Expr logistic(const Expr& x) {
  const auto rule = [](const Expr& g, const Expr& y) { return (wide(g) * (1 - wide(y)) * wide(y)).to(y.dtype()); };
  return with_rule_on_value((1 / (1 + compute(Op::Exp, -wide(x)))).to(x.dtype()), rule, x);
}

}  // namespace

Tensor sqrt(const Tensor& input) { return function("sqrt", Op::Sqrt, input); }
Tensor expm1(const Tensor& input) { return function("expm1", Op::Expm1, input); }
Tensor log(const Tensor& input) { return function("log", Op::Log, input); }
Tensor log1p(const Tensor& input) { return function("log1p", Op::Log1p, input); }
Tensor sin(const Tensor& input) { return function("sin", Op::Sin, input); }
Tensor cos(const Tensor& input) { return function("cos", Op::Cos, input); }
Tensor tanh(const Tensor& input) { return function("tanh", Op::Tanh, input); }
Tensor erf(const Tensor& input) { return function("erf", Op::Erf, input); }

Tensor exp(const Tensor& input) {
  if (!is_complex(input.dtype())) return function("exp", Op::Exp, input);
  const Operands x("exp", kComplex, {input});
  const Expr value = x[0];
  const Parts z = parts_of(value);
  const Expr length = compute(Op::Exp, z.real);
  // A real argument stays real even where its exponential is infinite.
  const Parts result{length * compute(Op::Cos, z.imag), choose(z.imag == 0, z.imag, length * compute(Op::Sin, z.imag))};
  const auto rule = [](const Expr& g, const Expr& y) { return join(parts_of(g) * conjugate(parts_of(y))); };
  return x.result(with_rule_on_value(join(result), rule, value));
}

Tensor rsqrt(const Tensor& input) {
  const Operands x = float_operands("rsqrt", {input});
  return x.result(1 / compute(Op::Sqrt, x.wide(0)));
}

Tensor atan2(const Tensor& input, const Tensor& other) {
  const Operands x = float_operands("atan2", {input, other});
  return x.result(compute(Op::Atan2, x[0], x[1]));
}

Tensor sigmoid(const Tensor& input) {
  const Operands x = float_operands("sigmoid", {input});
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
  const Expr soft = compute(Op::Log1p, compute(Op::Exp, scaled));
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

}  // namespace weft
