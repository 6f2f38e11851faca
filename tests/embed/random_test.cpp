// Random numbers in work that is built once and run many times.
#include <weft/weft.h>

#include "support/catch.h"

namespace {

using namespace weft;
using Floats = std::vector<float>;

const std::vector<TensorSpec> kSpecs{{DType::Float32, {100}}};

Floats run(const Plan& plan) {
  const Floats x(100, 1);
  Floats y(100);
  std::vector<char> workspace(plan.workspace_bytes());
  plan.run({{x.data(), {100}}}, {{y.data(), {100}}}, {workspace.data(), workspace.size()});
  return y;
}

Tensor noisy(const Tensor& x) { return x * (rand({100}) > 0.5) + randn({100}).cumsum(0); }

}  // namespace

TEST_CASE("Each run of a plan draws what the function would have drawn then", "[random]") {
  const Plan plan(noisy, kSpecs);
  manual_seed(5);
  const Floats first = run(plan);
  const Floats second = run(plan);
  CHECK(first != second);
  manual_seed(5);
  CHECK(noisy(ones({100})).to_vector<float>() == first);
  CHECK(noisy(ones({100})).to_vector<float>() == second);
}

TEST_CASE("A plan keeps what was drawn before it, or after a seed of its own", "[random]") {
  const Tensor weight = randn({100});
  const Plan earlier([&](const Tensor& x) { return x * weight; }, kSpecs);
  CHECK(run(earlier) == weight.to_vector<float>());
  CHECK(run(earlier) == weight.to_vector<float>());
  const Plan seeded(
      [](const Tensor& x) {
        manual_seed(3);
        return noisy(x);
      },
      kSpecs);
  CHECK(run(seeded) == run(seeded));
}

TEST_CASE("A plan refuses to fix a random number", "[random]") {
  CHECK_THROWS_WITH(Plan([](const Tensor& x) { return x * rand({}).item(); }, kSpecs), ContainsSubstring("random"));
  Tensor kept;
  CHECK_THROWS_WITH(Plan([&](const Tensor& x) { return x + (kept = rand({100})); }, kSpecs),
                    ContainsSubstring("its random numbers"));
}

TEST_CASE("A recording draws anew in each run, and a seed repeats it", "[random]") {
  const GraphFile graph = record(noisy, kSpecs).graph();
  const auto draw = [&] { return graph.run({{"input0", ones({100})}}).at("output0").to_vector<float>(); };
  manual_seed(1);
  const Floats first = draw();
  CHECK(draw() != first);
  manual_seed(1);
  CHECK(draw() == first);
  const Plan plan(graph);
  CHECK(run(plan) != run(plan));
}
