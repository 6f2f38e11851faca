// The functions of a math library.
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

}  // namespace

Tensor sqrt(const Tensor& input) { return function("sqrt", Op::Sqrt, input); }
Tensor expm1(const Tensor& input) { return function("expm1", Op::Expm1, input); }
Tensor log(const Tensor& input) { return function("log", Op::Log, input); }
Tensor log1p(const Tensor& input) { return function("log1p", Op::Log1p, input); }
Tensor sin(const Tensor& input) { return function("sin", Op::Sin, input); }
Tensor cos(const Tensor& input) { return function("cos", Op::Cos, input); }
Tensor tanh(const Tensor& input) { return function("tanh", Op::Tanh, input); }
Tensor erf(const Tensor& input) { return function("erf", Op::Erf, input); }
Tensor tan(const Tensor& input) { return function("tan", Op::Tan, input); }
Tensor asin(const Tensor& input) { return function("asin", Op::Asin, input); }
Tensor acos(const Tensor& input) { return function("acos", Op::Acos, input); }
Tensor atan(const Tensor& input) { return function("atan", Op::Atan, input); }
Tensor sinh(const Tensor& input) { return function("sinh", Op::Sinh, input); }
Tensor cosh(const Tensor& input) { return function("cosh", Op::Cosh, input); }
Tensor asinh(const Tensor& input) { return function("asinh", Op::Asinh, input); }
Tensor acosh(const Tensor& input) { return function("acosh", Op::Acosh, input); }
Tensor atanh(const Tensor& input) { return function("atanh", Op::Atanh, input); }
Tensor exp2(const Tensor& input) { return function("exp2", Op::Exp2, input); }
Tensor log2(const Tensor& input) { return function("log2", Op::Log2, input); }
Tensor log10(const Tensor& input) { return function("log10", Op::Log10, input); }
Tensor erfc(const Tensor& input) { return function("erfc", Op::Erfc, input); }
Tensor lgamma(const Tensor& input) { return function("lgamma", Op::Lgamma, input); }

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

Tensor hypot(const Tensor& input, const Tensor& other) {
  const Operands x("hypot", kFloat, {input, other});
  const Expr a = x.wide(0);
  const Expr b = x.wide(1);
  // Unlike that of a complex number's abs, the gradient is NaN at the origin.
  const auto rule = [](const Expr& g, const Expr& a, const Expr& b, const Expr& y) {
    return std::array{g * a / y, g * b / y};
  };
  return x.result(with_rule(compute(Op::Hypot, a, b), rule, a, b));
}

}  // namespace weft
