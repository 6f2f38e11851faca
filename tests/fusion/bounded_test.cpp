// No program needs an eval() to stay alive: memory stays near eager evaluation's, and work grows as the program's does.
#include <engine/node.h>
#include <runtime/counters.h>
#include <runtime/storage.h>

#include <functional>
#include <random>

#include "support/catch.h"
#include "support/workloads.h"

namespace weft::testing {
namespace {

constexpr std::int64_t kBudget = 256 << 20;

struct Counts {
  std::int64_t peak_bytes = 0;
  /// By evaluation and by the planner.
  std::int64_t nodes = 0;
  std::int64_t compiled = 0;
  std::int64_t kernels = 0;
};

Counts counts_of(const std::function<void()>& program) {
  const auto nodes = [] { return runtime::visited_nodes() + static_cast<std::int64_t>(engine::Node::births); };
  const std::int64_t nodes_before = nodes();
  const std::int64_t bytes_before = runtime::memory_in_use();
  runtime::take_memory_peak();
  const Stats cost = cost_of(program);
  return {runtime::take_memory_peak() - bytes_before, nodes() - nodes_before, cost.compiled, cost.kernels};
}

/// Runs the program at its size and at ten times that. `eager_bytes` is its peak without laziness.
void check_within_rule(std::int64_t size, const std::function<void(std::int64_t)>& program,
                       const std::function<std::int64_t(std::int64_t)>& eager_bytes) {
  const Counts small = counts_of([&] { program(size); });
  const Counts large = counts_of([&] { program(10 * size); });
  CHECK(small.peak_bytes <= 3 * eager_bytes(size) + kBudget);
  CHECK(large.peak_bytes <= 3 * eager_bytes(10 * size) + kBudget);
  // Quadratic work would be a hundred times as much. Past the budget, looking and evaluating in parts cost a factor.
  CHECK(large.nodes <= 25 * small.nodes);
  CHECK(small.compiled <= 32);
  CHECK(large.compiled <= 32);
}

constexpr std::int64_t kBatch = 1 << 20;

Tensor batch_of(std::int64_t step) { return full({kBatch}, static_cast<double>(step % 4)).eval(); }
std::int64_t two_batches(std::int64_t /*steps*/) { return 8 * kBatch; }

}  // namespace

TEST_CASE("A running total lets go of its batches", "[bounded]") {
  const auto program = [](std::int64_t steps) {
    const Tensor total = zeros({}, {.dtype = DType::Float64});
    for (std::int64_t step = 0; step < steps; ++step) total += batch_of(step).sum();
    CHECK(total.item<std::int64_t>() == steps / 4 * 6 * kBatch);
  };
  check_within_rule(2000, program, two_batches);
}

TEST_CASE("A list of losses lets go of its batches", "[bounded]") {
  const auto program = [](std::int64_t steps) {
    std::vector<Tensor> losses;
    losses.reserve(static_cast<std::size_t>(steps));
    for (std::int64_t step = 0; step < steps; ++step) losses.push_back((batch_of(step) - 1).square().mean());
    CHECK(stack(losses).sum().item<std::int64_t>() == steps / 4 * 6);
  };
  check_within_rule(2000, program, two_batches);
}

TEST_CASE("A running mean lets go of its batches", "[bounded]") {
  const auto program = [](std::int64_t steps) {
    Tensor mean = zeros({kBatch});
    for (std::int64_t step = 0; step < steps; ++step) mean = mean + (batch_of(step) - mean) / (step + 1);
    CHECK(std::abs(mean["7"].item<double>() - 1.5) < 1e-3);
  };
  check_within_rule(2000, program, two_batches);
}

TEST_CASE("Running sums of large products hold few of them at a time", "[bounded]") {
  const Tensor left = ones({1024, 2}).eval();
  const auto program = [&](std::int64_t steps) {
    Tensor sum = zeros({1024, 1024});
    Tensor squares = sum;
    std::vector<Tensor> corners;
    for (std::int64_t step = 0; step < steps; ++step) {
      const Tensor product = left.matmul((left * step).t());
      sum = product + sum;
      squares = squares + (product > 0);
      corners.push_back(product[":2, :2"].clone());
    }
    const Tensor stacked = stack(corners);
    eval({sum, squares, stacked});
    CHECK(sum["5, 5"].item<std::int64_t>() == steps * (steps - 1));
    CHECK(squares["5, 5"].item<std::int64_t>() == steps - 1);
    CHECK(stacked["-1, 1, 1"].item<std::int64_t>() == 2 * (steps - 1));
  };
  check_within_rule(100, program, [](std::int64_t) { return 20 << 20; });
}

TEST_CASE("Rows that are written and read in turn cost their own size", "[bounded]") {
  const auto program = [](std::int64_t rows) {
    const Tensor out = zeros({rows, 256}).eval();
    const Tensor total = zeros({}, {.dtype = DType::Float64});
    const std::int64_t bytes_before = static_cast<std::int64_t>(runtime::Storage::bytes_made);
    for (std::int64_t t = 1; t < rows; ++t) {
      out("{}", t) = out("{}", t - 1) * 0.5 + 1;
      total += out("{}", t).sum();
      out.eval();
    }
    CHECK(static_cast<std::int64_t>(runtime::Storage::bytes_made) - bytes_before < rows * 1024);
    CHECK(std::abs(total.item<double>() - 512.0 * static_cast<double>(rows - 2)) < 0.01);
  };
  check_within_rule(3000, program, [](std::int64_t rows) { return rows * 1024; });
}

TEST_CASE("A write through an index tensor costs its own size", "[bounded]") {
  const bool evaluates_each = GENERATE(true, false);
  const bool is_in_a_slice = GENERATE(true, false);
  const auto program = [&](std::int64_t rows) {
    const Tensor layers = zeros({2, rows, 256}).eval();
    const Tensor cache = is_in_a_slice ? layers["1"] : layers.view({-1, 256});
    const std::int64_t bytes_before = static_cast<std::int64_t>(runtime::Storage::bytes_made);
    for (std::int64_t t = 0; t < rows; ++t) {
      cache("{}", tensor({t})) = full({256}, static_cast<double>(t % 7));
      if (evaluates_each) layers.eval();
    }
    CHECK(layers.sum().item<std::int64_t>() == 256 * 3 * rows);
    CHECK(static_cast<std::int64_t>(runtime::Storage::bytes_made) - bytes_before < 8 * rows * 2048);
  };
  check_within_rule(700, program, [](std::int64_t rows) { return rows * 2048; });
}

TEST_CASE("Writes out of order plan in step with their number", "[bounded]") {
  const auto program = [](std::int64_t rows) {
    const Tensor x = arange(rows * 16).view({rows, 16}).eval();
    const Tensor out = zeros_like(x);
    for (std::int64_t t = 0; t < rows; ++t) out("{}", t * 7919 % rows) += x("{}", t);
    CHECK((out.index_select(0, arange(rows) * 7919 % rows) == x).all().item<bool>());
  };
  check_within_rule(20'000, program, [](std::int64_t rows) { return rows * 256; });
}

TEST_CASE("Overlapping windows are written in place, by a few kernels", "[bounded]") {
  const auto program = [](std::int64_t windows) {
    std::mt19937 random(1);
    const Tensor out = zeros({512, 512});
    std::vector<float> expected(std::size_t{512} * 512);
    for (std::int64_t i = 0; i < windows; ++i) {
      const std::size_t a = random() % 481;
      const std::size_t b = random() % 481;
      out("{}:{}, {}:{}", a, a + 32, b, b + 32) += 1;
      for (std::size_t k = 0; k < 1024; ++k) ++expected[(a + k / 32) * 512 + b + k % 32];
    }
    CHECK(out.to_vector<float>() == expected);
  };
  check_within_rule(10'000, program, [](std::int64_t) { return 1 << 20; });
}

TEST_CASE("Updates of a shrinking part of a matrix keep no copies of it", "[bounded]") {
  const auto updated = [](Device device) {
    const Tensor weight = (arange(4096 * 128) % 5).to(DType::Float32).view({4096, 128}).to(device).eval();
    const Tensor spread = eye(128).roll({1}, {1}).to(device).eval();
    const Counts counts = counts_of([&] {
      for (int k = 0; k < 128; ++k) {
        weight(":, {}:", k + 1) -= weight(":, {}:{}", k, k + 1).matmul(spread("{}:{}, {}:", k, k + 1, k + 1));
      }
      weight.eval();
    });
    if (device == Device::cpu()) CHECK(counts.peak_bytes <= 4 * weight.numel() * 4);
    return weight.to_vector<float>();
  };
  CHECK(updated(Device::cpu()) == updated(Device::reference()));
}

TEST_CASE("Reading one of two totals stores few of the results that they share", "[bounded]") {
  const Tensor left = ones({1024, 2}).eval();
  const auto program = [&](std::int64_t steps) {
    const Tensor sum = zeros({}, {.dtype = DType::Float64});
    const Tensor largest = zeros({});
    for (std::int64_t step = 0; step < steps; ++step) {
      const Tensor product = left.matmul((left * (step % 2)).t());
      sum += product.sum();
      largest += product.max();
    }
    CHECK(sum.item<std::int64_t>() == steps << 20);
    CHECK(largest.item<std::int64_t>() == steps);
  };
  check_within_rule(100, program, [](std::int64_t) { return 8 << 20; });
}

TEST_CASE("The versions of a tensor that a total reads are not stored", "[bounded]") {
  const Tensor half = (eye(256) * 0.5).eval();
  const auto program = [&](std::int64_t rows) {
    const Tensor out = zeros({rows, 256});
    const Tensor total = zeros({});
    for (std::int64_t t = 1; t < rows; ++t) {
      out("{}", t) = out("{}", t - 1).matmul(half) + 1;
      total += out("{}", t).max();
    }
    CHECK(out.eval()["-1, 0"].item<int>() == 2);
    CHECK(std::abs(total.item<double>() - 2.0 * static_cast<double>(rows - 2)) < 0.01);
  };
  check_within_rule(300, program, [](std::int64_t rows) { return rows * 1024; });
}

TEST_CASE("Small parts of batches keep no batch alive", "[bounded]") {
  std::vector<Tensor> kept;
  const Counts counts = counts_of([&] {
    for (int step = 0; step < 100; ++step) {
      const Tensor batch = batch_of(step);
      kept.push_back(batch[batch > 5]);
      kept.push_back(batch[":4"].view(DType::Int32).clone());
    }
  });
  CHECK(counts.peak_bytes <= kBudget);
  CHECK(kept[6].numel() == 0);
  CHECK(kept[7].view(DType::Float32).to_vector<int>() == std::vector(4, 3));
}

TEST_CASE("A small write stores none of the large work under it that can fault", "[bounded]") {
  const Tensor table = ones({4096}).eval();
  const Tensor picks = (arange(1 << 20) % 2048).eval();
  const Tensor out = zeros({4096, 1024}).eval();
  const Counts counts = counts_of([&] {
    for (int t = 0; t < 60; ++t) out("{}", t) = table("{}", picks + t).mean();
    CHECK(out.sum().item<int>() == 60 * 1024);
  });
  CHECK(counts.peak_bytes <= kBudget);
}

TEST_CASE("Small writes stay in place, whatever else is pending", "[bounded]") {
  constexpr std::int64_t kRows = 12'000;
  const Tensor a = zeros({kRows, 1024}).eval();
  const Tensor b = zeros({1024, kRows}).t().clone().eval();
  Tensor clock = zeros({});
  std::vector<Tensor> sums;
  const std::uint64_t bytes_before = runtime::Storage::bytes_made;
  for (std::int64_t t = 1; t < 200; ++t) {
    const Tensor next_a = b("{}", t - 1) + 1;
    const Tensor next_b = a("{}", t - 1) + 1;
    a("{}", t) = next_a;
    b("{}", tensor({t})) = next_b;
    sums.push_back((a("{}", t) + b("{}", t) - b("{}", t - 1)).sum());
    for (int i = 0; i < 100; ++i) clock = clock + 1;
    eval({a, b});
  }
  for (std::int64_t row = 0; row < 600; ++row) a("{}, 0", 1000 + row) = 1;
  a.eval();
  CHECK(runtime::Storage::bytes_made - bytes_before < kRows * 4096);
  CHECK(b["199, 5"].item<int>() == 199);
  CHECK(stack(sums).sum({.dtype = DType::Float64}).item<int>() == 1024 * (199 * 100 + 199));
  CHECK(clock.item<int>() == 199 * 100);
}

TEST_CASE("A very long list is joined in parts", "[bounded]") {
  const Tensor x = arange(100'000).eval();
  std::vector<Tensor> doubled;
  doubled.reserve(100'000);
  for (std::int64_t i = 0; i < 100'000; ++i) doubled.push_back(x("{}", i) * 2);
  Tensor joined;
  CHECK(cost_of([&] { joined = stack(doubled); }).kernels > 0);
  CHECK((joined == x * 2).all().item<bool>());
}

TEST_CASE("Evaluating by itself breaks up no chain", "[bounded]") {
  const Tensor total = zeros({});
  const auto steps = [&](int count) {
    return counts_of([&] {
      for (int step = 0; step < count; ++step) total += anova(zeros({64, 64, 256}).eval()).sum() + 1;
      total.eval();
    });
  };
  const Counts one = steps(1);
  const Counts many = steps(100);
  CHECK(many.kernels <= 100 * one.kernels);
  CHECK(many.peak_bytes <= kBudget);
  CHECK(total.item<int>() == 101);
}

TEST_CASE("Evaluating by itself raises no fault, and goes on past one", "[bounded]") {
  const Tensor bad = tensor({1, 2}).floor_divide(0);
  const Tensor total = zeros({});
  const Counts counts = counts_of([&] {
    for (int step = 0; step < 100; ++step) total += batch_of(step).max();
  });
  CHECK(counts.peak_bytes <= kBudget);
  CHECK(total.item<int>() == 150);
  CHECK_THROWS_WITH(bad.eval(), ContainsSubstring("division by zero"));
}

TEST_CASE("One input that is larger than the budget keeps its chain whole", "[bounded]") {
  Tensor x = zeros({64, 1 << 20}).eval();
  const Stats cost = cost_of([&] {
    x = x + 1;
    const Tensor largest = x.amax(1, {.keepdim = true});
    for (int i = 0; i < 3; ++i) zeros({8 << 20}).eval();
    x = x - largest;
  });
  CHECK(cost.kernels == 3);
}

}  // namespace weft::testing
