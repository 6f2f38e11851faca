// The code of the manual's page on gradients, as it stands there.
#include <weft/weft.h>

#include "support/catch.h"

using weft::Tensor;
using Floats = std::vector<float>;

TEST_CASE("The training loop of the manual finds its weights") {
  const Tensor x = weft::eye(3) * 2;
  const Tensor y = weft::tensor({2.0, -4.0, 6.0});

  const Tensor w = weft::zeros({3}, {.requires_grad = true});
  for (int step = 0; step < 200; ++step) {
    const Tensor loss = (x.matmul(w) - y).square().mean();
    loss.backward();
    const weft::NoGrad guard;
    w -= 0.1 * w.grad();
    w.zero_grad();
  }

  CHECK((w - y / 2).abs().max().item<float>() < 1e-5F);
}

TEST_CASE("The manual's second derivative and its own rule are right") {
  const Tensor w = weft::tensor({0.75, -2.0}, {.requires_grad = true});

  const Tensor slope = weft::grad({w.pow(3).sum()}, {w}, {.create_graph = true})[0];
  const Tensor curvature = weft::grad({slope.sum()}, {w})[0];

  CHECK(curvature.to_vector<float>() == Floats{4.5, -12});

  const auto rule = [](const weft::RuleArguments& at) {
    return std::vector{at.grad_outputs[0] * (at.inputs[0].abs() <= 1)};
  };
  const Tensor rounded = weft::custom_gradient([](const Tensor& x) { return x.round(); }, rule, {w})[0];

  rounded.sum().backward();
  CHECK(rounded.to_vector<float>() == Floats{1, -2});
  CHECK(w.grad().to_vector<float>() == Floats{1, 0});
}

TEST_CASE("The manual's graph file trains its weight") {
  const weft::Plan plan(weft::GraphFile::load("examples/graphs/sgd_step.json").bind({"x", "y"}, {"loss"}),
                        {{"w", weft::zeros({2})}}, {{.shape = {1, 2}}, {.shape = {1}}});
  const Floats x{1, 2};
  const Floats y{5};
  float loss = 0;
  std::vector<std::byte> workspace(plan.workspace_bytes());
  for (const float expected : {25.0F, 0.0F}) {
    plan.run({{x.data(), {1, 2}}, {y.data(), {1}}}, {{&loss, {}}}, {workspace.data(), workspace.size()});
    CHECK(loss == expected);
  }
}

TEST_CASE("The manual's plan trains its buffer") {
  const std::vector<weft::TensorSpec> specs{{.shape = {2}}, {.shape = {1, 2}}, {.shape = {1}}};

  const auto step = [](const Tensor& w, const Tensor& x, const Tensor& y) {
    const Tensor loss = (x.matmul(w.requires_grad_()) - y).square().mean();
    return std::vector{w - 0.1 * weft::grad({loss}, {w})[0], loss};
  };
  const weft::Plan plan(step, specs, {.in_place = {{.input = 0, .output = 0}}});

  Floats w{0, 0};
  const Floats x{1, 2};
  const Floats y{5};
  float loss = 0;
  std::vector<std::byte> workspace(plan.workspace_bytes());
  plan.run({{w.data(), {2}}, {x.data(), {1, 2}}, {y.data(), {1}}}, {{w.data(), {2}}, {&loss, {}}},
           {workspace.data(), workspace.size()});
  CHECK(loss == 25);
  CHECK(w == Floats{1, 2});
}
