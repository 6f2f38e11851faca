// The steps that are not generated code.
#include "harness.h"

using namespace weft;
using namespace weft::test;
using namespace weft::engine;

TEST_CASE("argsort is stable, with one zero and NaN last") {
  for (const DType dtype : kRealDTypes) {
    const Elements values = special_values(dtype);
    for (const std::int64_t length : {2, 9, 64, 65, 300, 2500}) {
      std::mt19937 random(1);
      Elements elements(static_cast<std::size_t>(21 * length));
      for (Bits& bits : elements) bits = values[random() % values.size()];
      Inputs inputs;
      const NodePtr x = permute(inputs.of_bits(dtype, {7, length, 3}, elements), {0, 2, 1});
      for (const bool descending : {false, true}) {
        INFO(dtype << (descending ? " descending" : " ascending"));
        inputs.check(argsort(x, length, descending));
        inputs.check(argsort(x, 2, descending));
        inputs.check(argsort(x, length / 2, descending));
      }
    }
  }
}

TEST_CASE("true positions rise across blocks") {
  Inputs inputs;
  const NodePtr mask = inputs.of(DType::Bool, {100'000}, {0, 1, 1, 0, 0, 0, 1, 0, 0, 1});
  inputs.check(true_positions(mask, 40'000));
  inputs.check(true_positions(slice(mask, 0, 0, 50'000, 2), 20'000));
}

TEST_CASE("scatter writes and combines in order") {
  for (const DType dtype : kRealDTypes) {
    for (const std::size_t axis : {0U, 1U, 2U}) {
      Inputs inputs;
      const NodePtr base = permute(inputs.uniform(dtype, {9, 150, 11}, 0, 9), {0, 2, 1});
      const NodePtr index = inputs.whole(DType::Int64, {8, 11, 150}, 0, 8);
      const NodePtr values = inputs.uniform(dtype, {8, 11, 150}, 0, 9);
      inputs.check(scatter(base, axis, index, values));
      if (dtype == DType::Bool || is_half(dtype)) continue;
      for (const Op op : {Op::Add, Op::Mul, Op::Min, Op::Max}) inputs.check(scatter(base, axis, index, values, op));
      const NodePtr threes = constant(dtype, index->shape, bits_from_integer(3, dtype));
      inputs.check(scatter(base, axis, broadcast(slice(index, 2, 0, 1), index->shape), threes, Op::Add));
    }
  }
}

TEST_CASE("threads that share out the rows of a scatter's result keep the order of its values") {
  for (const std::int64_t rows : {1, 7, 1001}) {
    Inputs inputs;
    const NodePtr base = inputs.uniform(DType::Float32, {rows, 24}, 0, 9);
    const NodePtr values = inputs.uniform(DType::Float32, {5003, 24}, 0, 9);
    const NodePtr index =
        broadcast(inputs.whole(DType::Int64, {5003, 1}, 0, static_cast<int>(rows) - 1), values->shape);
    inputs.check(scatter(base, 0, index, values));
    inputs.check(scatter(base, 0, index, values, Op::Add));
  }
}
