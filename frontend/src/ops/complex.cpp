// Ops that make complex numbers, or take them apart.
#include <numbers>

#include "gradient/rules.h"
#include "ops/elementwise.h"

namespace weft {

using namespace frontend;

namespace {

Operands part_operands(const char* op, const Tensor& first, const Tensor& second) {
  const DType dtype = first.dtype();
  if (!is_floating(dtype) || is_half(dtype) || second.dtype() != dtype) {
    fail("{}: the tensors must both be float32 or both float64, but they are {} and {}", op, name_of(dtype),
         name_of(second.dtype()));
  }
  return {op, kFloat, {first, second}};
}

}  // namespace

Tensor complex(const Tensor& real, const Tensor& imag) {
  const Operands x = part_operands("complex", real, imag);
  return x.result(join({x[0], x[1]}), complex_dtype(x.dtype()));
}

Tensor polar(const Tensor& abs, const Tensor& angle) {
  const Operands x = part_operands("polar", abs, angle);
  // PyTorch takes the direction from the result, which has none at 0, and the opposite one for a negative length.
  const auto rule = [](const Expr& g, const Expr& length) {
    return choose(length > 0, g, choose(length < 0, -g, g * 0));
  };
  const Expr given = x[0];
  const Expr length = with_rule(given, rule, given);
  const Expr turn = x[1];
  return x.result(join({length * compute(Op::Cos, turn), length * compute(Op::Sin, turn)}), complex_dtype(x.dtype()));
}

Tensor angle(const Tensor& input) {
  Operands x("angle", kAny, {input});
  x.promote_to_float();
  const Expr value = x[0];
  if (is_complex(x.dtype())) {
    const Parts z = parts_of(value);
    return x.result(compute(Op::Atan2, z.imag, z.real), storage_dtype(x.dtype()));
  }
  const Expr turn = choose(value < 0, like(value, std::numbers::pi), like(value, 0));
  return x.result(with_zero_gradient(choose(is_nan(value), detached(value), turn), value));
}

Tensor conj(const Tensor& input) {
  if (!is_complex(input.dtype())) return input;
  const Operands x("conj", kComplex, {input});
  return x.result(join(conjugate(parts_of(x[0]))));
}

}  // namespace weft
