// What a process that runs for months needs. Tests with a dot in their tag run only when asked for.
#include "support/process.h"

#include <runtime/counters.h>

#include <atomic>
#include <thread>

#include "helpers.h"
#include "support/catch.h"

#ifdef WEFT_SANITIZED
#define MEMORY_TAG "[.memory]"
#else
#define MEMORY_TAG "[memory]"
#endif

namespace {

using namespace weft;
using testing::anova;
using testing::holds_in_child;
using testing::kMegabyte;
using testing::ProcessMemory;
using testing::sample;
using Floats = std::vector<float>;

/// The digits of `number` choose the ops, so no two numbers share a kernel.
Tensor numbered_chain(Tensor x, const Tensor& y, int number) {
  for (int digit = 0; digit < 7; ++digit, number /= 4) {
    x = number % 4 == 0 ? x + y : number % 4 == 1 ? x * y : number % 4 == 2 ? y - x : x.minimum(y);
  }
  return x;
}

template <class Work>
void on_threads(const Work& work) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) threads.emplace_back(work, thread);
}

}  // namespace

TEST_CASE("Memory stays flat over 100,000 evaluations", MEMORY_TAG) {
  const Tensor x = sample({4, 10, 16});
  Tensor state = zeros({4, 11, 16});
  const auto evaluate = [&](int first, int count) {
    // Every tenth has a new scalar, and so a new plan.
    for (int i = first; i < first + count; ++i) state = (state * 0.5 + anova(x) * (i % 10 == 0 ? i : 2)).eval();
  };
  evaluate(0, 10'000);
  const std::int64_t tensor_bytes = runtime::memory_in_use();
  const ProcessMemory before;
  evaluate(10'000, 100'000);
  CHECK(runtime::memory_in_use() == tensor_bytes);
  CHECK(ProcessMemory().resident - before.resident < kMegabyte);
}

TEST_CASE("Memory is bounded over 5,000 distinct kernels", "[.kernels]") {
  const Tensor x = sample({64});
  const Tensor y = sample({64});
  const auto compile = [&](int first, int count) {
    for (int number = first; number < first + count; ++number) numbered_chain(x, y, number).eval();
    return ProcessMemory().resident;
  };
  const std::int64_t compiled_before = stats().compiled;
  const std::int64_t at_first = compile(0, 100);
  const std::int64_t when_full = compile(100, 4900);
  const std::int64_t at_last = compile(5000, 2500);
  CHECK(stats().compiled - compiled_before >= 7500);
  CHECK(when_full - at_first < 48 * kMegabyte);
  CHECK(at_last - when_full < 2 * kMegabyte);
}

TEST_CASE("Threads build and evaluate graphs over shared inputs", "[threads]") {
  const Tensor x = sample({4, 10, 16});
  const Floats expected = anova(x * 2).to_vector<float>();
  const Tensor log = cat({cat({ones({2, 5000}), ones({2, 1})}, 1).eval(), ones({2, 1})}, 1).eval();
  std::atomic<int> wrong = 0;
  for (int round = 0; round < 30; ++round) {
    const Tensor pending = x * 2;
    const Tensor view = pending["1:3"];
    const Tensor picked = x[x > 0];
    on_threads([&](int thread) {
      wrong += anova(pending).to_vector<float>() != expected;
      wrong += (view == x["1:3"] * 2).all().item<bool>() ? 0 : 1;
      wrong += picked.numel() != (x > 0).sum().item<std::int64_t>();
      // All of them append to one tensor, and only one may have its spare room.
      const Tensor longer = cat({log, full({2, 1}, thread + 0.5)}, 1).eval();
      const Tensor own = log.clone();
      own["0, 0"] = thread;
      wrong += longer["1, -1"].item<double>() != thread + 0.5 || own.eval().sum().item<int>() != 10'003 + thread;
      wrong += numbered_chain(pending, x, round + thread).eval().shape() != x.shape();
    });
  }
  CHECK(wrong == 0);
  CHECK(log.sum().item<int>() == 10'004);
}

TEST_CASE("Threads run one plan, with more layouts than it keeps", "[threads]") {
  const Tensor weight = arange(3, {.dtype = DType::Float32}).eval();
  const Plan plan([&](const Tensor& x) { return (x * weight).cumsum(0); }, {{DType::Float32, {3}}});
  const Floats x(200, 2);
  std::atomic<int> wrong = 0;
  on_threads([&](int thread) {
    for (int round = 0; round < 200; ++round) {
      Floats y(3);
      const std::vector<ConstBuffer> inputs{{x.data(), {3}, {round % 2 == 0 ? 1 : 8 + (round + thread) % 50}}};
      std::vector<char> workspace(plan.workspace_bytes(inputs, {{y.data(), {3}}}));
      plan.run(inputs, {{y.data(), {3}}}, {workspace.data(), workspace.size()});
      wrong += y != Floats{0, 2, 6};
    }
  });
  CHECK(wrong == 0);
}

TEST_CASE("A child that is forked after use still computes", "[fork]") {
  const Tensor large = ones({2000, 2000}).eval();
  REQUIRE(large.cumsum(1).eval()["-1, -1"].item<int>() == 2000);
  const Tensor pending = large.cumsum(0);
  CHECK(holds_in_child([&] {
    const Tensor corner = large[":500, :500"];
    return pending.eval()["-1, 0"].item<int>() == 2000 && corner.matmul(corner).amax().item<int>() == 500 &&
           holds_in_child([&] { return (pending * 3).sqrt().floor().amax().item<int>() == 77; });
  }));
  CHECK(pending.amax().item<int>() == 2000);
}

TEST_CASE("A failed allocation throws, and leaves every tensor usable", MEMORY_TAG) {
  const Tensor x = arange(6).eval();
  const Tensor pending = x * 2;
  const Tensor huge = arange(std::int64_t{1} << 50) + pending.sum();
  CHECK_THROWS_AS(eval({pending, huge}), OutOfMemory);
  CHECK(huge["-1"].item<std::int64_t>() == (std::int64_t{1} << 50) + 29);
  CHECK(pending.to_vector<int>() == std::vector{0, 2, 4, 6, 8, 10});

  // An append that has to move its tensor fails under a limit, and succeeds without it.
  CHECK(holds_in_child([] {
    const Tensor cache = cat({ones({4096, 4096}), ones({1, 4096})}).eval();
    const Tensor longer = cat({cache, zeros({1, 4096})});
    try {
      const testing::AddressLimit limit(16 * kMegabyte);
      longer.eval();
      return false;
    } catch (const OutOfMemory&) {
      return longer.eval().sum().item<int>() == 4097 * 4096 && cache.sum().item<int>() == 4097 * 4096;
    }
  }));
}

TEST_CASE("A scan and a cat over more than 2^32 elements are right", "[.large][elements]") {
  constexpr std::int64_t kCount = (std::int64_t{1} << 32) + 1001;
  const auto differences = [](const Tensor& a, const Tensor& b) { return (a != b).sum().item<std::int64_t>(); };
  const auto at = [](const Tensor& x, std::int64_t position) { return x[position].item<int>(); };
  // The period, 251, divides no power of two, so an offset that wraps shows.
  const Tensor x = (arange(kCount) % 251).to(DType::UInt8).eval();
  CHECK(at(x, kCount - 1) == (kCount - 1) % 251);
  {
    const Tensor joined = cat({x["5:"], x[":5"], x["-3:"]}).eval();
    CHECK(at(joined, kCount - 6) == (kCount - 1) % 251);
    CHECK(at(joined, kCount - 1) == 4);
    CHECK(at(joined, kCount + 2) == (kCount - 1) % 251);
    CHECK(differences(joined[":-8"], x["5:"]) == 0);
  }
  const Tensor sums = x.cumsum(0, {.dtype = DType::UInt8}).eval();
  const std::int64_t rest = kCount % 251;
  CHECK(at(sums, kCount - 1) == (kCount / 251 * (250 * 251 / 2) + rest * (rest - 1) / 2) % 256);
  CHECK(differences(sums.diff(), x["1:"]) == 0);
}
