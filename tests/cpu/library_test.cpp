// The steps that are not generated code.
#include "harness.h"

using namespace weft;
using namespace weft::test;
using namespace weft::engine;

namespace {

/// The same shape in four layouts: row-major, column-major, with gaps, and backwards.
std::vector<NodePtr> matrices(Inputs& inputs, DType dtype, std::int64_t rows, std::int64_t columns) {
  return {inputs.whole(dtype, {2, rows, columns}), permute(inputs.whole(dtype, {2, columns, rows}), {0, 2, 1}),
          broadcast(slice(inputs.whole(dtype, {rows, 2 * columns}), 1, 1, columns, 2), {2, rows, columns}),
          slice(inputs.whole(dtype, {2, rows, columns}), 1, rows - 1, rows, -1)};
}

}  // namespace

// The small ones are generated code.
TEST_CASE("matrix products take any shape and layout") {
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    for (const Shape& sizes : {Shape{3, 4, 2},
                               {1, 4200, 1},
                               {1, 301, 97},
                               {101, 301, 1},
                               {37, 1, 53},
                               {2, 130, 3},
                               {97, 131, 145},
                               {9, 40, 31},
                               {1, 20, 31},
                               {31, 20, 1},
                               {2, 530, 3},
                               {257, 131, 145}}) {
      Inputs inputs;
      const std::vector<NodePtr> rights = matrices(inputs, dtype, sizes[1], sizes[2]);
      for (const NodePtr& left : matrices(inputs, dtype, sizes[0], sizes[1])) {
        for (const NodePtr& right : rights) inputs.check(matmul(left, right));
      }
    }
  }
}

TEST_CASE("argsort is stable, with one zero and NaN last") {
  for (const DType dtype : kRealDTypes) {
    const Elements values = special_values(dtype);
    for (const std::int64_t length : {2, 64, 300, 2500}) {
      std::mt19937 random(1);
      Elements elements(static_cast<std::size_t>(6 * length));
      for (Bits& bits : elements) bits = values[random() % values.size()];
      Inputs inputs;
      const NodePtr x = permute(inputs.of_bits(dtype, {2, length, 3}, elements), {0, 2, 1});
      for (const bool descending : {false, true}) {
        INFO(dtype << (descending ? " descending" : " ascending"));
        inputs.check(argsort(x, length, descending));
        inputs.check(argsort(x, 2, descending));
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
    }
  }
}
