// What PyTorch's stored answers cannot show: how random numbers are distributed, writes through views, and the sign of
// 0.
#include <weft/weft.h>

#include <cmath>
#include <limits>

#include "support/catch.h"

namespace {

using namespace weft;
using Ints = std::vector<std::int64_t>;

Ints ints(const Tensor& x) { return x.to_vector<std::int64_t>(); }

/// Each value from 0 on must occur as often as its probability says, within five standard deviations.
void check_shares(const Tensor& draws, const std::vector<double>& probabilities) {
  std::vector<double> counts(probabilities.size());
  for (const std::int64_t value : ints(draws)) ++counts.at(static_cast<std::size_t>(value));
  for (std::size_t value = 0; value < counts.size(); ++value) {
    const double expected = probabilities[value] * static_cast<double>(draws.numel());
    INFO(value << " occurs " << counts[value] << " times, not " << expected);
    CHECK(std::abs(counts[value] - expected) <= 5 * std::sqrt(expected * (1 - probabilities[value])));
  }
}

constexpr std::int64_t kDraws = 20'000;

/// Every random op once, in a result of the input's shape, which is 8.
Tensor noisy(const Tensor& x) {
  const CreateOptions there{.device = x.device()};
  return rand_like(x) + randn_like(x) + randint(-5, 5, {8}, there) + randperm(8, there) + bernoulli(x.sigmoid()) +
         x.clone().bernoulli_(0.3) + multinomial(x.sigmoid(), 8) + multinomial(x.sigmoid(), 8, {.replacement = true});
}

}  // namespace

TEST_CASE("randint is uniform over any range, and stays inside it", "[random]") {
  manual_seed(1);
  check_shares(randint(-2, 3, {kDraws}) + 2, {0.2, 0.2, 0.2, 0.2, 0.2});
  // A remainder of 64 bits would favour the first two thirds.
  constexpr std::int64_t kThird = std::int64_t{1} << 61;
  const Tensor wide = randint(3 * kThird, {kDraws});
  check_shares(wide >> 61, {1.0 / 3, 1.0 / 3, 1.0 / 3});
  check_shares(wide & 1, {0.5, 0.5});
  using Limits = std::numeric_limits<std::int64_t>;
  check_shares(randint(Limits::min(), Limits::max(), {kDraws}) < 0, {0.5, 0.5});
  const Tensor rounded = randint(-4999, 5000, {kDraws * 5}, {.dtype = DType::Float16});
  CHECK(rounded.min().item<int>() == -4996);
  CHECK(rounded.max().item<int>() == 4996);
}

TEST_CASE("randperm gives each position once, in any order", "[random]") {
  manual_seed(2);
  CHECK(equal(randperm(1000).sort().values, arange(1000)));
  std::vector<Tensor> firsts(600);
  for (Tensor& first : firsts) first = randperm(3, {.device = Device::reference()})[0];
  check_shares(stack(firsts), {1.0 / 3, 1.0 / 3, 1.0 / 3});
}

TEST_CASE("bernoulli and multinomial follow their probabilities", "[random]") {
  manual_seed(3);
  check_shares(bernoulli(zeros({kDraws}), 0.1), {0.9, 0.1});
  check_shares(bernoulli(full({kDraws}, 0.75, {.dtype = DType::BFloat16})), {0.25, 0.75});
  const Tensor weights = tensor({0.0, 1.0, 0.0, 3.0, 4.0, 0.0});
  const std::vector<double> shares{0, 0.125, 0, 0.375, 0.5, 0};
  check_shares(multinomial(weights, kDraws, {.replacement = true}), shares);
  check_shares(multinomial(weights.expand({kDraws, 6}), 1), shares);
  const Tensor pairs = multinomial(weights.expand({kDraws, 6}), 2);
  check_shares(pairs[":, 0"], shares);
  const auto second = [&](double own, double a, double b) { return own * (a / (1 - a) + b / (1 - b)); };
  check_shares(pairs[":, 1"],
               {0, second(0.125, 0.375, 0.5), 0, second(0.375, 0.125, 0.5), second(0.5, 0.125, 0.375), 0});
}

TEST_CASE("Bad probabilities are a fault that names its cause", "[random]") {
  const Tensor pending = bernoulli(tensor({0.5, 1.5}));
  CHECK_THROWS_WITH(pending.eval(), ContainsSubstring("a probability is below 0, above 1 or NaN"));
  CHECK_THROWS_WITH(multinomial(zeros({3}), 1).eval(), ContainsSubstring("some in each row must be positive"));
  const GraphFile graph = record([](const Tensor& p) { return bernoulli(p); }, {{DType::Float32, {2}}}).graph();
  CHECK_THROWS_WITH(graph.run({{"input0", tensor({0.5, -1.0})}}).at("output0").eval(),
                    ContainsSubstring("probability"));
}

TEST_CASE("A seed repeats every random op, on each device, in a plan and in a scan", "[random]") {
  const auto twice = [](const Tensor& x) {
    manual_seed(4);
    const Tensor first = noisy(x);
    return stack({first, noisy(x)});
  };
  const Tensor expected = twice(zeros({8}));
  CHECK(!equal(expected[0], expected[1]));
  CHECK(allclose(twice(zeros({8}, {.device = Device::reference()})).to(Device::cpu()), expected, {.atol = 1e-5}));

  manual_seed(4);
  const auto step = [](const Tensor& state, const Tensor& x) { return std::pair{state, noisy(x)}; };
  const auto [last, steps] = scan(step, zeros({}), zeros({2, 8}));
  CHECK(equal(steps, expected));

  const Plan plan(noisy, {{DType::Float32, {8}}});
  const std::vector<float> x(8);
  std::vector<float> y(8);
  std::vector<char> workspace(plan.workspace_bytes());
  manual_seed(4);
  for (const Tensor& row : expected.unbind()) {
    plan.run({{x.data(), {8}}}, {{y.data(), {8}}}, {workspace.data(), workspace.size()});
    CHECK(y == row.to_vector<float>());
  }
}

TEST_CASE("Diagonals, moved dims and split ones write through to their base", "[views]") {
  const Tensor x = zeros({3, 4}, {.dtype = DType::Int64, .device = GENERATE(Device::cpu(), Device::reference())});
  const Tensor above = x.diagonal(1);
  x.diagonal(1) = arange(1, 4, {.device = x.device()});
  x.t().diagonal(1) += 7;
  x.diagonal(1)["1:"] *= 10;
  CHECK(ints(x) == Ints{0, 1, 0, 0, 7, 0, 20, 0, 0, 7, 0, 30});
  CHECK(ints(above) == Ints{1, 20, 30});
  x.unflatten(1, {2, 2}).movedim(0, -1).diagonal() = 5;
  x.tensor_split(3, 1)[1] = 9;
  CHECK(ints(x) == Ints{5, 1, 9, 5, 5, 0, 9, 5, 5, 7, 9, 5});
  // As many elements as the matrix has, and yet no box of it.
  const Tensor square = x[":2, :2"].clone();
  square.diagonal().expand({2, 2}).view({2, 2, 1}).unflatten(0, {2, 1})[0] = 8;
  CHECK(ints(square) == Ints{8, 1, 5, 8});
  CHECK_THROWS_WITH(x.clone().diagonal() = 1, ContainsSubstring("would be lost"));
}

TEST_CASE("A write to a diagonal has its gradient, and can be recorded", "[views]") {
  const auto shifted = [](const Tensor& x) {
    const Tensor y = x * 2;
    y.diagonal() = x.diagonal(-1).hypot(x[0]).trunc().fmod(7) + x[0];
    return y;
  };
  const Tensor x = tensor({{3.0, 5.0}, {4.0, 1.0}, {2.0, 12.0}}, {.requires_grad = true});
  CHECK(ints(grad({shifted(x).sum()}, {x})[0]) == Ints{1, 3, 2, 0, 2, 2});
  const GraphFile graph = record(shifted, {{DType::Float32, {3, 2}}}).graph();
  CHECK(ints(graph.run({{"input0", x.detach()}}).at("output0")) == Ints{8, 10, 8, 11, 4, 24});
}

TEST_CASE("Zeros have PyTorch's signs") {
  const Tensor x = tensor({-0.0, 0.0, -2.0}, {.device = GENERATE(Device::cpu(), Device::reference())});
  const auto signs = [](const Tensor& zeros) { return ints(zeros.reciprocal().sign()); };
  CHECK(signs(frac(x)) == Ints{1, 1, 1});
  CHECK(signs(trunc(x / 4)) == Ints{-1, 1, -1});
  CHECK(signs(fmod(x, 2)) == Ints{-1, 1, -1});
  CHECK(signs(copysign(zeros_like(x), x)) == Ints{-1, 1, -1});
}
