// Every op computes in double or int64, and the store rounds or wraps the result to its dtype.
// For + - * / and sqrt, rounding a double to float32 gives exactly the float32 result.
#include <engine/check.h>

#include <array>
#include <cmath>
#include <functional>

#include "reference/arithmetic.h"
#include "reference/primitives.h"

namespace weft::runtime::reference {
namespace {

using engine::Fault;
using engine::Op;
using Integer = std::int64_t;

/// The operands of one run. Results replace the first.
template <class Wide>
struct Operands {
  std::array<std::array<Wide, Run::kMaxCount>, 3> values;
  std::size_t count = 0;

  template <class Function>
  void map(Function function) {
    auto& [a, b, c] = values;
    for (std::size_t i = 0; i < count; ++i) {
      if constexpr (std::is_invocable_v<Function, Wide>) {
        a[i] = static_cast<Wide>(function(a[i]));
      } else if constexpr (std::is_invocable_v<Function, Wide, Wide>) {
        a[i] = static_cast<Wide>(function(a[i], b[i]));
      } else {
        a[i] = function(a[i], b[i], c[i]);
      }
    }
  }
};

template <class Wide>
void apply_to_any(Op op, Operands<Wide>& x) {
  switch (op) {
    case Op::Min:
      return x.map([](Wide a, Wide b) { return smaller(a, b); });
    case Op::Max:
      return x.map([](Wide a, Wide b) { return larger(a, b); });
    case Op::Add:
      return x.map([](Wide a, Wide b) { return add(a, b); });
    case Op::Mul:
      return x.map([](Wide a, Wide b) { return multiply(a, b); });
    case Op::Equal:
      return x.map(std::equal_to<Wide>());
    case Op::NotEqual:
      return x.map(std::not_equal_to<Wide>());
    case Op::Less:
      return x.map(std::less<Wide>());
    case Op::LessEqual:
      return x.map(std::less_equal<Wide>());
    case Op::Where:
      return x.map([](Wide condition, Wide a, Wide b) { return condition != 0 ? a : b; });
    default:
      throw_internal_error("an elementwise op does not take this dtype");
  }
}

/// std::lgamma writes a global.
long double log_gamma(long double x) {
  int sign = 0;
  return lgammal_r(x, &sign);
}

/// `Real` is wider than the dtype, so that the rounded result is all but exact.
template <class Real>
void apply_function(Op op, Operands<double>& x) {
  switch (op) {
    case Op::Exp:
      return x.map([](Real a) { return std::exp(a); });
    case Op::Expm1:
      return x.map([](Real a) { return std::expm1(a); });
    case Op::Log:
      return x.map([](Real a) { return std::log(a); });
    case Op::Log1p:
      return x.map([](Real a) { return std::log1p(a); });
    case Op::Sin:
      return x.map([](Real a) { return std::sin(a); });
    case Op::Cos:
      return x.map([](Real a) { return std::cos(a); });
    case Op::Tanh:
      return x.map([](Real a) { return std::tanh(a); });
    case Op::Erf:
      return x.map([](Real a) { return std::erf(a); });
    case Op::Exp2:
      return x.map([](Real a) { return std::exp2(a); });
    case Op::Log2:
      return x.map([](Real a) { return std::log2(a); });
    case Op::Log10:
      return x.map([](Real a) { return std::log10(a); });
    case Op::Tan:
      return x.map([](Real a) { return std::tan(a); });
    case Op::Asin:
      return x.map([](Real a) { return std::asin(a); });
    case Op::Acos:
      return x.map([](Real a) { return std::acos(a); });
    case Op::Atan:
      return x.map([](Real a) { return std::atan(a); });
    case Op::Sinh:
      return x.map([](Real a) { return std::sinh(a); });
    case Op::Cosh:
      return x.map([](Real a) { return std::cosh(a); });
    case Op::Asinh:
      return x.map([](Real a) { return std::asinh(a); });
    case Op::Acosh:
      return x.map([](Real a) { return std::acosh(a); });
    case Op::Atanh:
      return x.map([](Real a) { return std::atanh(a); });
    case Op::Erfc:
      return x.map([](Real a) { return std::erfc(a); });
    case Op::Lgamma:
      return x.map([](Real a) { return log_gamma(a); });
    case Op::Pow:
      return x.map([](Real a, Real b) { return std::pow(a, b); });
    case Op::Atan2:
      return x.map([](Real a, Real b) { return std::atan2(a, b); });
    case Op::Hypot:
      return x.map([](Real a, Real b) { return std::hypot(a, b); });
    default:
      return apply_to_any(op, x);
  }
}

void apply(Op op, DType dtype, Operands<double>& x) {
  switch (op) {
    case Op::Neg:
      return x.map(std::negate<double>());
    case Op::Abs:
      return x.map([](double a) { return std::abs(a); });
    case Op::Sqrt:
      return x.map([](double a) { return std::sqrt(a); });
    case Op::Floor:
      return x.map([](double a) { return std::floor(a); });
    case Op::Ceil:
      return x.map([](double a) { return std::ceil(a); });
    case Op::Trunc:
      return x.map([](double a) { return std::trunc(a); });
    case Op::Round:
      return x.map([](double a) { return std::nearbyint(a); });
    case Op::Sub:
      return x.map(std::minus<double>());
    case Op::Div:
      return x.map(std::divides<double>());
    case Op::Rem:
      return x.map([](double a, double b) { return std::fmod(a, b); });
    default:
      return dtype == DType::Float64 ? apply_function<long double>(op, x) : apply_function<double>(op, x);
  }
}

Integer quotient(Integer a, Integer b) {
  if (b == 0) engine::throw_if_set({.kind = Fault::Kind::DivisionByZero});
  return b == -1 ? negate(a) : a / b;
}

Integer power(Integer base, Integer exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  Integer result = 1;
  for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = multiply(result, base);
    base = multiply(base, base);
  }
  return result;
}

Integer checked_index(Integer index, Integer lowest, Integer size) {
  if (index < lowest || index >= size) engine::throw_if_set({Fault::Kind::IndexOutOfRange, index, size});
  return index < 0 ? index + size : index;
}

void apply(Op op, DType dtype, Operands<Integer>& x) {
  switch (op) {
    case Op::Neg:
      return x.map(negate);
    case Op::Abs:
      return x.map([](Integer a) { return a < 0 ? negate(a) : a; });
    case Op::Not:
      return x.map([dtype](Integer a) { return dtype == DType::Bool ? Integer{a == 0} : ~a; });
    case Op::Sub:
      return x.map([](Integer a, Integer b) { return add(a, negate(b)); });
    case Op::Div:
      return x.map(quotient);
    case Op::Rem:
      return x.map([](Integer a, Integer b) { return add(a, negate(multiply(quotient(a, b), b))); });
    case Op::Pow:
      return x.map(power);
    case Op::And:
      return x.map(std::bit_and<Integer>());
    case Op::Or:
      return x.map(std::bit_or<Integer>());
    case Op::Xor:
      return x.map(std::bit_xor<Integer>());
    case Op::ShiftLeft:
      return x.map([](Integer a, Integer count) { return count < 0 || count > 63 ? 0 : a << count; });
    case Op::ShiftRight:
      return x.map([](Integer a, Integer count) { return a >> (count < 0 || count > 63 ? 63 : count); });
    case Op::CheckIndex:
      return x.map([](Integer index, Integer size) { return checked_index(index, 0, size); });
    case Op::WrapIndex:
      return x.map([](Integer index, Integer size) { return checked_index(index, -size, size); });
    default:
      return apply_to_any(op, x);
  }
}

template <class Wide>
void compute_in(Op op, const Arrays& inputs, const Array& result) {
  Arrays arrays = inputs;
  arrays.push_back(result);
  Operands<Wide> operands;
  for_each_run(arrays, [&](std::span<const Run> runs) {
    operands.count = static_cast<std::size_t>(runs[0].count);
    for (std::size_t i = 0; i < inputs.size(); ++i) load(runs[i], operands.values.at(i).data());
    apply(op, inputs.back().dtype, operands);
    store(operands.values[0].data(), runs.back());
  });
}

}  // namespace

void compute(const engine::Elementwise& elementwise, const Arrays& inputs, const Array& result) {
  if (elementwise.op == Op::Cast) return copy(inputs[0], result);
  if (is_floating(inputs.back().dtype)) return compute_in<double>(elementwise.op, inputs, result);
  compute_in<Integer>(elementwise.op, inputs, result);
}

}  // namespace weft::runtime::reference
