// Comparisons, and ops on truth values and bits.
#include <engine/float_mode.h>
#include <weft/functions.h>

#include <cmath>

#include "ops/elementwise.h"

namespace weft {

using namespace frontend;

namespace {

/// For a complex number, one truth value from those of its parts.
Tensor truth_result(const Operands& x, const Expr& truths, Op merge) {
  if (!is_complex(x.dtype())) return x.result(truths, DType::Bool);
  const Parts parts = parts_of(truths);
  return x.result(compute(merge, parts.real, parts.imag), DType::Bool);
}

Tensor ordering(const char* op, const Operand& a, const Operand& b, Expr (*compare)(Expr, Expr)) {
  const Operands x(op, kReal, {a, b});
  return x.result(compare(x[0], x[1]), DType::Bool);
}

Tensor logical(const char* op, Op kind, const Tensor& a, const Tensor& b) {
  const Operands x(op, kAny, {a, b});
  const auto truth = [&](std::size_t position) { return convert(x[position], x.dtype(), DType::Bool); };
  return x.result(compute(kind, truth(0), truth(1)), DType::Bool);
}

Tensor bitwise(const char* op, Op kind, unsigned kinds, const Operand& a, const Operand& b) {
  const Operands x(op, kinds, {a, b});
  return x.result(compute(kind, x[0], x[1]));
}

/// Each step rounds to the dtype, as in PyTorch.
Tensor closeness(const char* op, const Tensor& input, const Tensor& other, const CloseOptions& options) {
  const DefaultFloatMode mode;
  check_same_dtype(op, "other", other, input);
  broadcast_shapes(op, input.shape(), other.shape());
  if (std::isunordered(options.rtol, options.atol) || options.rtol < 0 || options.atol < 0) {
    fail("{}: rtol and atol must not be negative, but are {} and {}", op, options.rtol, options.atol);
  }
  Tensor is_same = input == other;
  if (options.equal_nan) is_same = is_same | (isnan(input) & isnan(other));
  if (options.rtol == 0 && options.atol == 0) return is_same;
  const DType dtype = float_if_integral(input.dtype());
  const Tensor wanted = other.detach().to(dtype);
  const Tensor distance = abs(input.detach().to(dtype) - wanted);
  return is_same | (isfinite(distance) & (distance <= abs(wanted * options.rtol) + options.atol));
}

}  // namespace

Tensor eq(const Operand& input, const Operand& other) {
  const Operands x("eq", kAny, {input, other});
  return truth_result(x, x[0] == x[1], Op::And);
}

Tensor ne(const Operand& input, const Operand& other) {
  const Operands x("ne", kAny, {input, other});
  return truth_result(x, x[0] != x[1], Op::Or);
}

Tensor lt(const Operand& input, const Operand& other) { return ordering("lt", input, other, frontend::operator<); }
Tensor le(const Operand& input, const Operand& other) { return ordering("le", input, other, frontend::operator<=); }
Tensor gt(const Operand& input, const Operand& other) { return ordering("gt", input, other, frontend::operator>); }
Tensor ge(const Operand& input, const Operand& other) { return ordering("ge", input, other, frontend::operator>=); }

Tensor isnan(const Tensor& input) {
  const Operands x("isnan", kAny, {input});
  return truth_result(x, is_nan(x[0]), Op::Or);
}

Tensor isinf(const Tensor& input) {
  if (is_integral(input.dtype())) return zeros_like(input, {.dtype = DType::Bool});
  const Operands x("isinf", kAny, {input});
  return truth_result(x, compute(Op::Abs, x[0]) == INFINITY, Op::Or);
}

Tensor isfinite(const Tensor& input) {
  if (is_integral(input.dtype())) return ones_like(input, {.dtype = DType::Bool});
  const Operands x("isfinite", kAny, {input});
  return truth_result(x, compute(Op::Abs, x[0]) < INFINITY, Op::And);
}

Tensor isclose(const Tensor& input, const Tensor& other, const CloseOptions& options) {
  return closeness("isclose", input, other, options);
}

bool allclose(const Tensor& input, const Tensor& other, const CloseOptions& options) {
  return closeness("allclose", input, other, options).all().item<bool>();
}

bool equal(const Tensor& input, const Tensor& other) {
  check_same_device("equal", input, other);
  return input.shape() == other.shape() && eq(input, other).all().item<bool>();
}

Tensor logical_and(const Tensor& input, const Tensor& other) { return logical("logical_and", Op::And, input, other); }
Tensor logical_or(const Tensor& input, const Tensor& other) { return logical("logical_or", Op::Or, input, other); }
Tensor logical_xor(const Tensor& input, const Tensor& other) { return logical("logical_xor", Op::Xor, input, other); }

Tensor logical_not(const Tensor& input) {
  const Operands x("logical_not", kAny, {input});
  return x.result(~x.as(0, DType::Bool), DType::Bool);
}

Tensor bitwise_and(const Operand& input, const Operand& other) {
  return bitwise("bitwise_and", Op::And, kBool | kInteger, input, other);
}
Tensor bitwise_or(const Operand& input, const Operand& other) {
  return bitwise("bitwise_or", Op::Or, kBool | kInteger, input, other);
}
Tensor bitwise_xor(const Operand& input, const Operand& other) {
  return bitwise("bitwise_xor", Op::Xor, kBool | kInteger, input, other);
}
Tensor bitwise_left_shift(const Operand& input, const Operand& other) {
  return bitwise("bitwise_left_shift", Op::ShiftLeft, kInteger, input, other);
}
Tensor bitwise_right_shift(const Operand& input, const Operand& other) {
  return bitwise("bitwise_right_shift", Op::ShiftRight, kInteger, input, other);
}

Tensor bitwise_not(const Tensor& input) {
  const Operands x("bitwise_not", kBool | kInteger, {input});
  return x.result(~x[0]);
}

}  // namespace weft
