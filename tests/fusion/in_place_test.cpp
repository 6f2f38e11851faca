// Writes that happen in place, against the reference evaluator, which makes a new tensor for each.
#include <functional>
#include <random>
#include <thread>

#include "support/catch.h"
#include "support/seeds.h"
#include "support/workloads.h"

namespace weft::testing {
namespace {

using Integers = std::vector<std::int64_t>;

/// Writes to `x` in many ways, keeps some of what it reads, and calls `pause` between lines.
std::vector<Tensor> scribble(const Tensor& x, std::uint64_t seed, const std::function<void(const Tensor&)>& pause) {
  std::mt19937_64 random(seed);
  const auto below = [&](std::int64_t end) {
    return static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(end));
  };
  const std::int64_t side = x.size(0);
  const std::int64_t width = 1 + below(4);
  const auto window = [&]() -> Tensor {
    const std::int64_t step = 1 + below(2);
    const std::int64_t row = below(8);
    const std::int64_t column = below(8);
    return x("{}:{}:{}, {}:{}", row, row + width * step, step, column, column + width);
  };
  const auto rows = [&] { return tensor(Integers{below(8), below(8), -1 - below(8)}).to(x.device()); };
  const Tensor flat = (x.is_contiguous() ? x : Tensor(x.t())).view({-1});
  std::vector<Tensor> results{x};
  Tensor total = zeros({}, {.dtype = DType::Int64, .device = x.device()});
  for (std::int64_t line = 0, lines = 1 + below(seed % 2 == 0 ? 6 : 80); line < lines; ++line) {
    const Tensor a = window();
    const Tensor b = window();
    const Tensor picked = rows();
    switch (below(12)) {
      case 0:
        a += line;
        break;
      case 1:
        a.copy_(b * 3 % 1000);
        break;
      case 2:
        a.copy_(b.t());
        break;
      case 3: {
        const Tensor kept = a.clone();
        a.copy_(b);
        b.copy_(kept);
        break;
      }
      case 4:
        total = total + a.sum();
        break;
      case 5:
        results.push_back(below(8) == 0 ? x.clone() : below(2) == 0 ? a.clone() : a.cumsum(0) + b);
        break;
      case 6:
        x("{}", picked) = x("{}", rows()) + 1;
        break;
      case 7:
        x("{}, {}", below(8), picked) = line;
        break;
      case 8:
        flat.narrow(0, below(4 * side), 5) -= 2;
        break;
      case 9:
        x.scatter_add_(0, picked.abs().view({3, 1}), x[":3, :1"].clone() % 7);
        break;
      case 10:
        a.copy_(b.sort(1).values + b.sort(1).indices);
        break;
      default:
        a.fill_(line);
        break;
    }
    const std::int64_t choice = below(std::ssize(results) + 1);
    if (below(4) == 0) pause(choice == std::ssize(results) ? total : results[static_cast<std::size_t>(choice)]);
  }
  results.push_back(total);
  return results;
}

Tensor counting(std::int64_t side, Device device, bool is_transposed = false) {
  const Tensor rows = arange(side * side, {.device = device}).view({side, side});
  return (is_transposed ? Tensor(rows.t()) : rows).clone().eval();
}

std::vector<Integers> values_of(const std::vector<Tensor>& tensors) {
  std::vector<Integers> values;
  values.reserve(tensors.size());
  for (const Tensor& tensor : tensors) values.push_back(tensor.to_vector<std::int64_t>());
  return values;
}

}  // namespace

TEST_CASE("Random writes and reads are right, whenever they are evaluated", "[in place]") {
  for (const std::uint64_t seed : seeds(60)) {
    INFO("seed " << seed);
    const std::int64_t side = seed % 3 == 0 ? 16 : 256;
    const bool is_transposed = seed % 5 < 2;
    const auto go_on = [](const Tensor&) {};
    const std::vector<Tensor> reference = scribble(counting(side, Device::reference(), is_transposed), seed, go_on);
    eval(reference);
    const std::vector<Integers> expected = values_of(reference);

    const std::vector<Tensor> at_the_end = scribble(counting(side, Device::cpu(), is_transposed), seed, go_on);
    eval(at_the_end);
    REQUIRE((values_of(at_the_end) == expected));
    const Tensor x = counting(side, Device::cpu(), is_transposed);
    REQUIRE((values_of(scribble(x, seed, [&](const Tensor& some) { (seed % 4 < 2 ? x : some).eval(); })) == expected));
  }
}

TEST_CASE("Random writes and reads are right in a donated buffer", "[in place]") {
  for (const std::uint64_t seed : seeds(300)) {
    INFO("seed " << seed);
    const Device device = seed % 7 == 0 ? Device::cpu() : Device::reference();
    const auto function = [&](const Tensor& x) { return scribble(x, seed, [](const Tensor&) {}); };
    const std::vector<Tensor> reference = function(counting(16, Device::reference()));
    eval(reference);

    const Plan plan(function, {{DType::Int64, {16, 16}}}, {.device = device, .in_place = {{}}});
    std::vector<Integers> memory;
    std::vector<Buffer> outputs;
    for (const Tensor& tensor : reference) {
      memory.push_back(memory.empty() ? values_of({counting(16, device)})[0] : Integers(tensor.numel()));
      outputs.emplace_back(memory.back().data(), tensor.shape());
    }
    std::vector<char> workspace(plan.workspace_bytes());
    plan.run({outputs[0]}, outputs, {workspace.data(), workspace.size()});
    REQUIRE((memory == values_of(reference)));
  }
}

TEST_CASE("A fault that later writes hide is gone, however large the tensor", "[in place]") {
  const std::int64_t rows = GENERATE(100, 10'000);
  const int writes_between = GENERATE(0, 3, 60);
  const bool hides_in_parts = GENERATE(false, true);
  const Tensor x = zeros({rows, 64}, {.dtype = DType::Int64}).eval();
  x["2"] += 1;
  x["3"] = arange(64).floor_divide(0);
  CHECK_THROWS_WITH(x.eval(), ContainsSubstring("division by zero"));
  for (int i = 0; i < writes_between; ++i) x("{}", 10 + i) = 1;
  if (hides_in_parts) x["3, :20"] = 7;
  x("3, {}:", hides_in_parts ? 20 : 0) = 7;
  CHECK(x.eval().sum().item<int>() == 64 * (1 + 7 + writes_between));
}

TEST_CASE("A fault in one part of a tensor never spoils reads of another", "[in place]") {
  const Tensor x = tensor({6, 6, 6, 6}).floor_divide(tensor({1, 2, 3, 0}));
  for (int round = 0; round < 3; ++round) CHECK(x[":3"].sum().item<int>() == 11);
  CHECK_THROWS_WITH(x.eval(), ContainsSubstring("division by zero"));
}

TEST_CASE("Threads that read one pending write see it once", "[in place]") {
  const Tensor x = zeros({64, 1 << 14}).eval();
  for (int round = 1; round <= 200; ++round) {
    x["5"] += 1;
    std::vector<float> seen(3);
    {
      std::vector<std::jthread> threads;
      threads.reserve(seen.size());
      for (float& value : seen) threads.emplace_back([&] { value = x["5"].mean().item<float>(); });
    }
    REQUIRE(seen == std::vector<float>(3, static_cast<float>(round)));
  }
}

}  // namespace weft::testing
