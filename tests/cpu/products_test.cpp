#include <cstring>
#include <set>

#include "harness.h"

using namespace weft;
using namespace weft::test;
using namespace weft::engine;

namespace {

/// The same shape in four layouts: row-major, column-major, with gaps, and backwards.
std::vector<NodePtr> matrices(Inputs& inputs, DType dtype, std::int64_t rows, std::int64_t columns) {
  const auto make = [&](const Shape& shape) { return inputs.whole(dtype, shape, dtype == DType::UInt8 ? 0 : -3); };
  return {make({2, rows, columns}), permute(make({2, columns, rows}), {0, 2, 1}),
          broadcast(slice(make({rows, 2 * columns}), 1, 1, columns, 2), {2, rows, columns}),
          slice(make({2, rows, columns}), 1, rows - 1, rows, -1)};
}

NodePtr transposed(const NodePtr& x) { return permute(x, {1, 0}); }

/// The windows of an image [channels, height, width], as [channels * side * side, pixels].
NodePtr windows(const NodePtr& image, std::int64_t side, std::int64_t stride) {
  const Shape shape{image->shape[0], side, side, (image->shape[1] - side) / stride + 1,
                    (image->shape[2] - side) / stride + 1};
  const NodePtr all = view(image, shape, {{0, {1, 0, 0, 0, 0}}, {0, {0, 1, 0, stride, 0}}, {0, {0, 0, 1, 0, stride}}});
  return reshape(all, {shape[0] * side * side, shape[3] * shape[4]});
}

}  // namespace

TEST_CASE("matrix products take any shape and layout", "[products]") {
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    for (const Shape& sizes : {Shape{3, 4, 2},
                               {1, 4200, 1},
                               {1, 301, 97},
                               {101, 301, 1},
                               {37, 1, 53},
                               {2, 130, 3},
                               {97, 31, 145},
                               {9, 40, 31},
                               {8, 8, 8},
                               {11, 9, 10},
                               {1, 20, 31},
                               {31, 20, 1},
                               {2, 530, 3},
                               {4, 275, 301},
                               {7, 270, 277},
                               {211, 19, 67}}) {
      Inputs inputs;
      const std::vector<NodePtr> rights = matrices(inputs, dtype, sizes[1], sizes[2]);
      for (const NodePtr& left : matrices(inputs, dtype, sizes[0], sizes[1])) {
        for (const NodePtr& right : rights) inputs.check(matmul(left, right));
      }
    }
  }
}

TEST_CASE("a product with a small result shares its depth among tiles", "[products]") {
  Inputs inputs;
  const NodePtr x = inputs.whole(DType::Float32, {9000, 17});
  inputs.check(matmul(transposed(x), inputs.whole(DType::Float32, {9000, 19})));
}

TEST_CASE("matrix products widen and scale their factors", "[products]") {
  for (const DType dtype : {DType::BFloat16, DType::Float16, DType::Int8, DType::UInt8}) {
    for (const Shape& sizes : {Shape{1, 301, 75}, {3, 45, 5}, {4, 64, 128}, {53, 37, 71}}) {
      Inputs inputs;
      const std::vector<NodePtr> lefts = matrices(inputs, dtype, sizes[0], sizes[1]);
      const NodePtr plain = inputs.whole(DType::Float32, lefts[0]->shape);
      const NodePtr scale = broadcast(inputs.whole(DType::Float32, {2, 1, sizes[2]}), {2, sizes[1], sizes[2]});
      std::size_t turn = 0;
      for (const NodePtr& narrow : matrices(inputs, dtype, sizes[1], sizes[2])) {
        const NodePtr right = cast(narrow, DType::Float32);
        const NodePtr scaled = elementwise(Op::Mul, {scale, right});
        inputs.check(matmul(cast(lefts[turn++], DType::Float32), right));
        if (size_of(dtype) > 1) continue;
        inputs.check(matmul(plain, scaled));
        inputs.check(matmul(permute(scaled, {0, 2, 1}), permute(plain, {0, 2, 1})));
      }
    }
  }
}

TEST_CASE("a product widens every value as a cast does", "[products]") {
  for (const DType dtype : {DType::BFloat16, DType::Float16, DType::Int8, DType::UInt8}) {
    // Each column has one such value, and zeros.
    const Elements values = special_values(dtype);
    constexpr std::int64_t kDepth = 48;
    constexpr std::int64_t kColumns = 128;
    Elements by_rows(kDepth * kColumns);
    Elements by_columns(kDepth * kColumns);
    for (std::size_t j = 0; j < kColumns; ++j) {
      by_rows[j % kDepth * kColumns + j] = by_columns[j * kDepth + j % kDepth] = values[j % values.size()];
    }
    Inputs inputs;
    const NodePtr ones = inputs.of(DType::Float32, {1, kDepth}, {1});
    inputs.check(matmul(ones, cast(inputs.of_bits(dtype, {kDepth, kColumns}, by_rows), DType::Float32)));
    inputs.check(matmul(ones, cast(transposed(inputs.of_bits(dtype, {kColumns, kDepth}, by_columns)), DType::Float32)));
  }
}

TEST_CASE("matrix products read windows in place", "[products]") {
  for (const Shape& sizes : {Shape{32, 30, 9, 1}, {5, 3, 40, 1}, {2, 4, 41, 2}, {24, 3, 23, 2}, {70, 2, 4, 1}}) {
    for (const DType dtype : {DType::Float32, DType::BFloat16}) {
      Inputs inputs;
      const NodePtr image = cast(inputs.whole(dtype, {sizes[1], sizes[2], sizes[2]}), DType::Float32);
      const NodePtr patches = windows(image, 3, sizes[3]);
      inputs.check(matmul(inputs.whole(DType::Float32, {sizes[0], patches->shape[0]}), patches));
      inputs.check(matmul(inputs.whole(DType::Float32, {sizes[0], patches->shape[1]}), transposed(patches)));
    }
  }
}

TEST_CASE("a row of a product has the same bits in any layout, and beside any other rows", "[products]") {
  Inputs inputs;
  constexpr std::int64_t kDepth = 700;
  constexpr std::int64_t kColumns = 200;
  const NodePtr x = inputs.uniform(DType::Float32, {60, kDepth}, -1, 1);
  const NodePtr w = inputs.uniform(DType::Float32, {kDepth, kColumns}, -1, 1);
  for_each_target([&] {
    const std::string bytes = inputs.run(transposed(w));
    Elements elements(kDepth * kColumns);
    for (std::size_t i = 0; i < elements.size(); ++i)
      std::memcpy(&elements[i], &bytes[i * sizeof(float)], sizeof(float));
    std::set<std::string> first_rows;
    for (const NodePtr& right : {w, transposed(inputs.of_bits(DType::Float32, {kColumns, kDepth}, elements))}) {
      for (const std::int64_t rows : {1, 3, 7, 60}) {
        const NodePtr left = slice(x, 0, 0, rows);
        first_rows.insert(inputs.run(matmul(left, right)).substr(0, kColumns * sizeof(float)));
        first_rows.insert(
            inputs.run(transposed(matmul(transposed(right), transposed(left)))).substr(0, kColumns * sizeof(float)));
      }
    }
    CHECK(first_rows.size() == 1);
    const std::string few_columns = inputs.run(matmul(slice(x, 0, 0, 9), slice(w, 1, 0, 9)));
    CHECK(first_rows.begin()->starts_with(few_columns.substr(0, 9 * sizeof(float))));
  });
  inputs.check_near(matmul(x, w), 1e-6);
}
