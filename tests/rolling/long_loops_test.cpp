// Loops with more nodes than pending work may hold, which are evaluated in parts while they are built.
#include <runtime/counters.h>

#include "helpers.h"

namespace weft::testing {
namespace {

std::vector<float> filtered_by_hand(const std::vector<float>& signal, const std::vector<float>& c) {
  std::vector<float> x(2);
  x.insert(x.end(), signal.begin(), signal.end());
  std::vector<float> y(2);
  y.reserve(x.size());
  // Stored, so that no product is fused with its sum.
  const auto times = [](float a, float b) {
    const volatile float product = a * b;
    return product;
  };
  for (std::size_t t = 2; t < x.size(); ++t) {
    y.push_back(times(c[0], x[t]) + times(c[1], x[t - 1]) + times(c[2], x[t - 2]) - times(c[3], y[t - 1]) -
                times(c[4], y[t - 2]));
  }
  return {y.begin() + 2, y.end()};
}

}  // namespace

TEST_CASE("A long loop that is built again is cut at the same places, and plans nothing") {
  const std::int64_t steps = GENERATE(4000, 20'000);
  const Tensor c = tensor({0.2, 0.4, 0.2, -0.6, 0.3}).eval();
  for (int call = 0; call < 3; ++call) {
    const Tensor x = sample({1, steps});
    // Other work shifts the counts by which looks fall due.
    for (int i = 0; i < 1234 * call; ++i) std::ignore = x + 1;
    const std::int64_t planned_before = runtime::planned_graphs();
    const std::uint64_t births_before = engine::Node::births;
    Tensor y;
    const Stats cost = cost_of([&] { y = biquad(x, c).eval(); });
    CHECK(cost.kernels <= 4 + steps / 200);
    if (call > 0) {
      CHECK(runtime::planned_graphs() == planned_before);
      // Capturing a part would build each of its nodes again.
      CHECK(std::cmp_less(engine::Node::births - births_before, 16 * steps));
    }
    CHECK((y.to_vector<float>() == filtered_by_hand(x.to_vector<float>(), c.to_vector<float>())));
  }
}

TEST_CASE("Steps share the broadcasts of their coefficients, until those change") {
  const Tensor c = tensor({2.0, 3.0}).eval();
  Tensor h = ones({4}).eval();
  const std::uint64_t births_before = engine::Node::births;
  for (int t = 0; t < 3; ++t) h = h * c[0] + c[1];
  CHECK(engine::Node::births - births_before == 4 + 3 * 2);
  const Tensor wider = ones({2, 4}) * c[0];
  c[0] = 10;
  h = h * c[0];
  c.eval();
  CHECK((h * c[0]).to_vector<int>() == std::vector(4, 2900));
  CHECK(wider.sum().item<int>() == 16);
}

TEST_CASE("The items of a long list share small buffers, and stay tensors of their own") {
  const std::int64_t bytes_before = runtime::memory_in_use();
  Tensors items{zeros({16})};
  for (int t = 0; t < 40'000; ++t) items.push_back(items.back() + 1);
  for (const std::size_t i : {1, 2, 1025}) {
    items[i][3] = -1;
    items[i].eval();
  }
  const Tensor grown = cat({items[4], items[4]}).eval();
  CHECK(stack(items).sum({.dtype = DType::Float64}).item<double>() == 16.0 * 40'000 * 40'001 / 2 - 1028 - 3);
  CHECK(grown.sum().item<int>() == 128);
  const Tensor kept = items[5000];
  items.clear();
  CHECK(kept[0].item<int>() == 5000);
  CHECK(runtime::memory_in_use() - bytes_before <= 65 << 10);
}

}  // namespace weft::testing
