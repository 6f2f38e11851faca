// Printing computes what it shows.
#include <runtime/counters.h>

#include <functional>

#include "helpers.h"

namespace {

using Builder = std::function<Tensor(const Tensor&)>;

const std::vector<Builder> kResults{
    [](const Tensor& x) { return x; },
    [](const Tensor& x) { return (x * x + 1).t(); },
    [](const Tensor& x) { return x.reshape({-1}); },
    [](const Tensor& x) { return x.t().reshape({8, -1, 10}).flip({1}) - 3; },
    [](const Tensor& x) { return weft::cat({x, x + 1}, 1); },
    [](const Tensor& x) { return x.repeat({1, 2}).roll({2, 1}, {0, 1}); },
    [](const Tensor& x) {
      const Tensor y = x.clone();
      y["1::2, 1::3"] = -x["::2, :2"];
      y["-2"] = 9;
      return Tensor(y.flatten());
    },
};

/// Rows that differ, and that take no memory.
Tensor table(std::int64_t rows) {
  const Tensor column = weft::arange(rows).view({-1, 1}).to(DType::Int8);
  return column + weft::tensor({0, 10, 20, 30, 40}, {.dtype = DType::Int8});
}

}  // namespace

TEST_CASE("A huge lazy tensor prints in little memory", "[print]") {
  CHECK(weft::to_string(weft::arange(5.).expand({1'000'000'000, 5}).flatten()) ==
        "tensor([0., 1., 2.,  ..., 2., 3., 4.])");
  CHECK((weft::cat({table(1'000'000'000), table(2)}, 0) + 1).flatten()["-2"].item<int>() == 32);
  for (const Builder& result : kResults) {
    const std::int64_t before = weft::runtime::memory_in_use();
    weft::runtime::take_memory_peak();
    CHECK_THAT(weft::to_string(result(table(10'000'000'000))), ContainsSubstring("..."));
    CHECK(weft::runtime::take_memory_peak() - before < 1 << 20);
  }
}

TEST_CASE("A lazy tensor prints as it does once it is evaluated", "[print]") {
  for (const Builder& result : kResults) {
    CHECK(weft::to_string(result(table(4'000'000))) == weft::to_string(result(table(4'000'000)).clone().eval()));
  }
}
