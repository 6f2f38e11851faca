// Every op on every dtype, and the accuracy of the math functions.
#include <weft/error.h>

#include <cmath>
#include <numeric>

#include "harness.h"

using namespace weft;
using namespace weft::test;
using namespace weft::engine;

namespace {

/// How far from the reference, whose results are correctly rounded.
std::uint64_t allowed_ulps(Op op) {
  if (op == Op::Sin || op == Op::Cos) return 3;
  return traits_of(op).kind == OpTraits::Kind::Function ? 1 : 0;
}

/// Every combination of the special values, without divisors of 0.
NodeList operands_for(Inputs& inputs, Op op, DType dtype) {
  const Elements first = special_values(dtype);
  Elements second = arity(op) == 1 ? Elements{0} : first;
  if (can_fault(op, dtype)) std::erase(second, 0);
  // The reference's powl(-inf, -2^63) is wrong in glibc.
  if (op == Op::Pow && dtype == DType::Float64) std::erase(second, bits_from_double(-0x1p63, dtype));
  std::vector<Elements> columns(2);
  for (const Bits x : first) {
    for (const Bits y : second) {
      columns[0].push_back(x);
      columns[1].push_back(y);
    }
  }
  const Shape shape = {std::ssize(columns[0])};
  NodeList operands;
  if (op == Op::Where) operands.push_back(inputs.whole(DType::Bool, shape, 0, 1));
  for (std::size_t k = 0; operands.size() < arity(op); ++k)
    operands.push_back(inputs.of_bits(dtype, shape, columns[k]));
  return operands;
}

/// Half from all bit patterns, and half from the range where the function is mostly used.
Elements samples(DType dtype, std::uint64_t seed) {
  constexpr std::int64_t kCount = 20'000;
  std::mt19937_64 random(seed);
  Elements elements;
  for (std::int64_t i = 0; i < kCount; i += 2) {
    elements.push_back(random() >> (64 - 8 * size_of(dtype)));
    elements.push_back(
        bits_from_double(std::ldexp(std::normal_distribution()(random), static_cast<int>(i % 23) - 4), dtype));
  }
  return elements;
}

NodePtr vector_of(Inputs& inputs, DType dtype, const Elements& elements) {
  return inputs.of_bits(dtype, {std::ssize(elements)}, elements);
}

/// In units of the last place of a Real near `exact`.
template <class Real>
long double error_of(Real result, long double exact) {
  using Limits = std::numeric_limits<Real>;
  if (result == static_cast<Real>(exact) || (std::isnan(result) && std::isnan(exact))) return 0;
  if (!std::isfinite(result) || !std::isfinite(exact)) return INFINITY;
  return std::ldexp(std::abs(result - exact),
                    Limits::digits - std::max(std::ilogb(exact), Limits::min_exponent - 1) - 1);
}

template <class Real>
void check_error(Op op, double bound, const std::function<long double(long double, long double)>& exact) {
  const DType dtype = sizeof(Real) == 4 ? DType::Float32 : DType::Float64;
  const std::array columns = {samples(dtype, 0), samples(dtype, 1)};
  Inputs inputs;
  NodeList operands;
  while (operands.size() < arity(op)) operands.push_back(vector_of(inputs, dtype, columns.at(operands.size())));
  for_each_target([&] {
    const std::string bytes = inputs.run(elementwise(op, operands));
    std::tuple<long double, double, double> worst;
    for (std::size_t i = 0; i < columns[0].size(); ++i) {
      const double x = double_from_bits(columns[0][i], dtype);
      const double y = double_from_bits(columns[1][i], dtype);
      worst = std::max(worst, {error_of(reinterpret_cast<const Real*>(bytes.data())[i], exact(x, y)), x, y});
    }
    INFO(name_of(op) << " on " << dtype << " at " << std::get<1>(worst) << ", " << std::get<2>(worst));
    CHECK(std::get<0>(worst) <= bound);
  });
}

}  // namespace

TEST_CASE("each op gives the reference's results on special values") {
  for (int number = static_cast<int>(Op::Neg); number <= static_cast<int>(Op::Where); ++number) {
    const auto op = static_cast<Op>(number);
    for (const DType dtype : kRealDTypes) {
      if (!accepts(op, dtype) || op == Op::CheckIndex || op == Op::WrapIndex) continue;
      INFO(name_of(op) << " on " << dtype);
      Inputs inputs;
      inputs.check(elementwise(op, operands_for(inputs, op, dtype)), allowed_ulps(op));
    }
  }
}

TEST_CASE("casts round, wrap and saturate as the reference does") {
  for (const DType from : kRealDTypes) {
    Elements elements = special_values(from);
    if (is_half(from)) {
      elements.resize(1 << 16);
      std::iota(elements.begin(), elements.end(), 0);
    }
    for (const DType to : kRealDTypes) {
      INFO(from << " to " << to);
      Inputs inputs;
      inputs.check(cast(vector_of(inputs, from, elements), to));
    }
  }
  for (const DType half : {DType::Float16, DType::BFloat16}) {
    Inputs inputs;
    inputs.check(cast(vector_of(inputs, DType::Float32, samples(DType::Float32, 1)), half));
  }
}

TEST_CASE("math functions keep to their bounds") {
  const auto check = [](Op op, double bound, auto exact) {
    check_error<float>(op, bound, exact);
    check_error<double>(op, bound, exact);
  };
  check(Op::Floor, 0, [](auto x, auto) { return std::floor(x); });
  check(Op::Ceil, 0, [](auto x, auto) { return std::ceil(x); });
  check(Op::Trunc, 0, [](auto x, auto) { return std::trunc(x); });
  check(Op::Round, 0, [](auto x, auto) { return std::nearbyint(x); });
  check(Op::Rem, 0, [](auto x, auto y) { return std::fmod(x, y); });
  check(Op::Exp, 1, [](auto x, auto) { return std::exp(x); });
  check(Op::Expm1, 1, [](auto x, auto) { return std::expm1(x); });
  check(Op::Log, 1, [](auto x, auto) { return std::log(x); });
  check(Op::Log1p, 1, [](auto x, auto) { return std::log1p(x); });
  check(Op::Sin, 3.5, [](auto x, auto) { return std::sin(x); });
  check(Op::Cos, 3.5, [](auto x, auto) { return std::cos(x); });
  check(Op::Tanh, 1, [](auto x, auto) { return std::tanh(x); });
  check(Op::Erf, 1, [](auto x, auto) { return std::erf(x); });
  check(Op::Exp2, 1, [](auto x, auto) { return std::exp2(x); });
  check(Op::Log2, 1, [](auto x, auto) { return std::log2(x); });
  check(Op::Log10, 1, [](auto x, auto) { return std::log10(x); });
  check(Op::Tan, 1, [](auto x, auto) { return std::tan(x); });
  check(Op::Asin, 1, [](auto x, auto) { return std::asin(x); });
  check(Op::Acos, 1, [](auto x, auto) { return std::acos(x); });
  check(Op::Atan, 1, [](auto x, auto) { return std::atan(x); });
  check(Op::Sinh, 1, [](auto x, auto) { return std::sinh(x); });
  check(Op::Cosh, 1, [](auto x, auto) { return std::cosh(x); });
  check(Op::Asinh, 1, [](auto x, auto) { return std::asinh(x); });
  check(Op::Acosh, 1, [](auto x, auto) { return std::acosh(x); });
  check(Op::Atanh, 1, [](auto x, auto) { return std::atanh(x); });
  check(Op::Erfc, 1, [](auto x, auto) { return std::erfc(x); });
  check(Op::Lgamma, 1, [](auto x, auto) { return std::lgamma(x); });
  check(Op::Pow, 1, [](auto x, auto y) { return std::pow(x, y); });
  check(Op::Atan2, 1, [](auto x, auto y) { return std::atan2(x, y); });
  check(Op::Hypot, 1, [](auto x, auto y) { return std::hypot(x, y); });
}

TEST_CASE("a value that is the same along a row has the bits that it has in a vector") {
  for (const Op op : {Op::Round, Op::Exp, Op::Log, Op::Sin, Op::Erf}) {
    for (const DType dtype : {DType::Float16, DType::Float32, DType::Float64}) {
      Inputs inputs;
      const NodePtr column = inputs.uniform(dtype, {50, 1}, 0.1, 9);
      const NodePtr zeros = inputs.of(dtype, {50, 21}, {0});
      const NodePtr uniform = elementwise(Op::Add, {broadcast(elementwise(op, {column}), {50, 21}), zeros});
      const NodePtr varying = elementwise(op, {elementwise(Op::Add, {broadcast(column, {50, 21}), zeros})});
      for_each_target([&] { CHECK(inputs.run(uniform) == inputs.run(varying)); });
    }
  }
}

TEST_CASE("math functions give the same bits in the long kernels that take several vectors at a time") {
  constexpr std::int64_t kRows = 53;
  for (const Op op : {Op::Exp, Op::Log, Op::Cos, Op::Tanh, Op::Pow, Op::Atan2, Op::Lgamma}) {
    for (const DType dtype : {DType::Float32, DType::Float64}) {
      Inputs inputs;
      const Elements row = samples(dtype, 2);
      Elements rows;
      for (std::int64_t k = 0; k < kRows; ++k) rows.insert(rows.end(), row.begin(), row.end());
      const Shape shape = {kRows, std::ssize(row)};
      const NodeList short_operands(arity(op), vector_of(inputs, dtype, row));
      const NodeList long_operands(arity(op), inputs.of_bits(dtype, shape, rows));
      for_each_target([&] {
        const bool agree =
            inputs.run(elementwise(op, long_operands)) == inputs.run(broadcast(elementwise(op, short_operands), shape));
        CHECK(agree);
      });
    }
  }
}

TEST_CASE("the first fault is reported") {
  constexpr std::int64_t kCount = 300'001;
  std::vector<double> values(kCount, 1);
  values[40'003] = -8;
  values[40'004] = values[200'000] = 7;
  values.back() = 0;
  Inputs inputs;
  const NodePtr x = inputs.of(DType::Int64, {kCount}, values);
  const auto size = [&](Bits n) { return constant(DType::Int64, {kCount}, n); };
  inputs.check(elementwise(Op::WrapIndex, {x, size(8)}));
  for_each_target([&] {
    CHECK_THROWS_WITH(inputs.run(elementwise(Op::WrapIndex, {x, size(7)})),
                      ContainsSubstring("index -8 is out of range for a dimension of size 7"));
    CHECK_THROWS_WITH(inputs.run(elementwise(Op::CheckIndex, {x, size(8)})), ContainsSubstring("index -8 "));
    CHECK_THROWS_WITH(inputs.run(elementwise(Op::Div, {size(1), x})), ContainsSubstring("division by zero"));
  });
}
