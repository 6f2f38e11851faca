// The C++ of the manual, as it stands there. quotes_test.py checks that it does.
#include <weft/weft.h>

#include <iostream>
#include <sstream>

#include "support/catch.h"

using weft::Tensor;

TEST_CASE("The README's filter has the gradient of a geometric series") {
  const Tensor x = weft::ones({4096, 512});
  const Tensor decay = weft::full({}, 0.5, {.requires_grad = true});
  Tensor y = x.clone();
  for (int t = 1; t < 512; ++t) y(":, {}", t) = decay * y(":, {}", t - 1) + x(":, {}", t);
  y[":, -1"].mean().backward();

  CHECK(decay.grad().item<float>() == 4);
}

TEST_CASE("The README's loop sums the products of three distinct fields") {
  const std::int64_t batch = 1;
  const std::int64_t fields = 4;
  const std::int64_t width = 1;
  const Tensor x = weft::arange(1., 5.).view({batch, fields, width});

  Tensor previous = weft::ones({batch, fields + 1, width});
  for (int t = 0; t < 3; ++t) {
    Tensor a = weft::zeros_like(previous);
    a(":, {}:, :", t + 1) += x(":, {}:, :", t) * previous(":, {}:-1, :", t);
    previous = a.cumsum(1);
  }

  CHECK(previous["0, -1, 0"].item<float>() == 1 * 2 * 3 + 1 * 2 * 4 + 1 * 3 * 4 + 2 * 3 * 4);
}

TEST_CASE("The lines of the C++ page run") {
  std::ostringstream printed;
  std::streambuf* const terminal = std::cout.rdbuf(printed.rdbuf());

  weft::Tensor x = weft::randn({8, 39, 16});
  weft::Tensor a = weft::zeros({8, 40, 16});
  a[":, 1:"] += x * 2;
  std::cout << a.cumsum(1)[":, -1"].sum(-1) << '\n';

  std::cout.rdbuf(terminal);
  CHECK(printed.str().starts_with("tensor(["));

  x.sum({0, 1});
  x.sum(1, {.keepdim = true});
  x.diff({.n = 2, .dim = 1, .prepend = x[":, :1"]});
  auto [values, indices] = x.sort({.descending = true});
  x.clamp_({.min = 0});

  CHECK((values.clamp({.min = 0}) == x.gather(-1, indices)).all().item<bool>());
}

TEST_CASE("The lines that stand beside PyTorch's run") {
  using weft::DType;
  using weft::Shape;
  const std::int64_t b = 2;
  const std::int64_t n = 3;
  const Tensor x = weft::arange(1., 9.).view({2, 4});
  const Tensor p = x / 40;
  CHECK(weft::zeros({b, n + 1}, {.dtype = DType::Int32}).shape() == x.shape());
  CHECK(weft::ones({b, 1}, {.dtype = x.dtype(), .device = x.device()}).numel() == 2);
  CHECK(weft::tensor({{1, 2}, {3, 4}}).dtype() == DType::Int64);
  CHECK(x.to(DType::Float32).view({-1, 4}).t()["None"].permute({2, 0, 1}).shape() == Shape{2, 1, 4});
  p[p < 0.1] = 0;
  CHECK(p.nonzero_tuple().at(1).numel() == 5);
  CHECK(weft::diff(x, {.n = 2, .prepend = p}).size(1) == 6);
  CHECK(x.sum(-1, {.keepdim = true}).to_vector<float>() == std::vector<float>{10, 26});
  auto [values, indices] = x.max(1);
  CHECK(values.floor_divide(2).pow(2).matmul(indices.to(DType::Float32)).item<float>() == 60);
  auto parts = x.chunk(2, -1);
  const Tensor q = parts[0], k = parts[1];
  CHECK(weft::cat({q, k}, 1).eq(x).all().item<bool>());
  CHECK(weft::pad(x, {1, 0}, {.value = 1.0})["1, 0"].item<float>() == 1);
  CHECK(weft::layer_norm(x, {4}, {.weight = x[0] * 0, .bias = x[1]})["0, 0"].item<float>() == 5);
  CHECK(std::abs(weft::nuclear_norm(weft::eye(3) * 2).item<float>() - 6) < 1e-5F);
}

TEST_CASE("The loops of the page on loops agree") {
  const std::int64_t channels = 2;
  const Tensor x = weft::randn({channels, 20});

  Tensor y = weft::zeros_like(x);
  y[":, 0"] = x[":, 0"];
  for (std::int64_t t = 1; t < x.size(1); ++t) y(":, {}", t) = 0.5 * y(":, {}", t - 1) + x(":, {}", t);

  const auto step = [&](const Tensor& h, const Tensor& sample) {
    const Tensor next = 0.5 * h + sample;
    return std::pair{next, next};
  };
  const auto [last, history] = weft::scan(step, weft::zeros({channels}), x, {.dim = 1});

  CHECK(history.to_vector<float>() == y.to_vector<float>());
  CHECK(last.to_vector<float>() == y[":, -1"].to_vector<float>());

  const auto fibonacci = [](const std::vector<Tensor>& pair, const std::vector<Tensor>&) {
    return std::pair{std::vector{pair[1], pair[0] + pair[1]}, pair[0]};
  };
  const Tensor numbers = weft::scan(fibonacci, {weft::tensor(0), weft::tensor(1)}, {}, {.length = 8}).second;

  CHECK(numbers.to_vector<int>() == std::vector{0, 1, 1, 2, 3, 5, 8, 13});
}
