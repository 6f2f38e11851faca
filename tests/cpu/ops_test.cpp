// Every op on every dtype, and the accuracy of the math functions.
#include <weft/error.h>

#include <cmath>
#include <numeric>

#include "harness.h"

using namespace weft;
using namespace weft::test;
using namespace weft::engine;

namespace {

/// The reference rounds correctly, so a bound of 1 ULP means neighbours at most, and one of 3.5 at most 4 apart.
std::uint64_t allowed_ulps(Op op) {
  if (op == Op::Sin || op == Op::Cos) return 3;
  return (op >= Op::Exp && op <= Op::Erf) || (op >= Op::Pow && op <= Op::Hypot) ? 1 : 0;
}

/// Every combination of the special values, without divisors of 0.
std::vector<NodePtr> operands_for(Inputs& inputs, Op op, DType dtype) {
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
  std::vector<NodePtr> operands;
  if (op == Op::Where) operands.push_back(inputs.whole(DType::Bool, shape, 0, 1));
  for (std::size_t k = 0; operands.size() < arity(op); ++k)
    operands.push_back(inputs.of_bits(dtype, shape, columns[k]));
  return operands;
}

/// Half from all bit patterns, and half from the range where the function is mostly used.
NodePtr samples(Inputs& inputs, DType dtype, std::uint64_t seed) {
  constexpr std::int64_t kCount = 20'000;
  std::mt19937_64 random(seed);
  Elements elements;
  for (std::int64_t i = 0; i < kCount; i += 2) {
    elements.push_back(random() >> (64 - 8 * size_of(dtype)));
    elements.push_back(
        bits_from_double(std::ldexp(std::normal_distribution()(random), static_cast<int>(i % 23) - 4), dtype));
  }
  return inputs.of_bits(dtype, {kCount}, elements);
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
      inputs.check(cast(inputs.of_bits(from, {std::ssize(elements)}, elements), to));
    }
  }
  for (const DType half : {DType::Float16, DType::BFloat16}) {
    Inputs inputs;
    inputs.check(cast(samples(inputs, DType::Float32, 1), half));
  }
}

TEST_CASE("math functions keep to their bounds") {
  for (const Op op : {Op::Floor, Op::Ceil, Op::Trunc, Op::Round, Op::Exp, Op::Expm1, Op::Log, Op::Log1p, Op::Sin,
                      Op::Cos, Op::Tanh, Op::Erf, Op::Rem, Op::Pow, Op::Atan2, Op::Hypot}) {
    for (const DType dtype : {DType::Float32, DType::Float64}) {
      INFO(name_of(op) << " on " << dtype);
      Inputs inputs;
      std::vector<NodePtr> operands;
      while (operands.size() < arity(op)) operands.push_back(samples(inputs, dtype, operands.size()));
      inputs.check(elementwise(op, operands), allowed_ulps(op));
    }
  }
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

TEST_CASE("the first fault is reported") {
  constexpr std::int64_t kCount = 300'001;
  std::vector<double> values(kCount, 1);
  values[40'003] = -8;
  values[40'004] = values[200'000] = 7;
  values.back() = 0;
  Inputs inputs;
  const NodePtr x = inputs.of(DType::Int64, {kCount}, values);
  const auto size = [](Bits n) { return constant(DType::Int64, {kCount}, n); };
  inputs.check(elementwise(Op::WrapIndex, {x, size(8)}));
  for_each_target([&] {
    CHECK_THROWS_WITH(inputs.run(elementwise(Op::WrapIndex, {x, size(7)})),
                      ContainsSubstring("index -8 is out of range for a dimension of size 7"));
    CHECK_THROWS_WITH(inputs.run(elementwise(Op::CheckIndex, {x, size(8)})), ContainsSubstring("index -8 "));
    CHECK_THROWS_WITH(inputs.run(elementwise(Op::Div, {size(1), x})), ContainsSubstring("division by zero"));
  });
}
