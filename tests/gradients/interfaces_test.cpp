// Gradients in plans, graph files and the C API.
#include <weft/c_api.h>

#include <array>

#include "helpers.h"

namespace weft::testing {
namespace {

Tensors sgd_step(const Tensor& w, const Tensor& x) {
  const Tensor loss = ((w.requires_grad_() * x).sum() - 1).square();
  loss.backward();
  const NoGrad guard;
  w -= 0.125 * w.grad();
  return {w, loss};
}

constexpr const char* kTrainingGraph = R"({"weft": 1,
  "inputs": {"w": {"dtype": "float64", "shape": [2]}, "x": {"dtype": "float64", "shape": [2]}},
  "nodes": [
    {"op": "requires_grad_", "args": ["%w"]},
    {"id": "spare", "op": "ones", "args": [[1]], "kwargs": {"requires_grad": true}},
    {"id": "y", "op": "dot", "args": ["%w", "%x"]},
    {"id": "error", "op": "sub", "args": ["%y", 1]},
    {"id": "loss", "op": "square", "args": ["%error"]},
    {"id": ["g", "none"], "op": "grad", "args": ["%loss", ["%w", "%spare"], [null]], "kwargs": {"allow_unused": true}},
    {"id": "data", "op": "detach", "args": ["%w"]},
    {"op": "sub_", "args": ["%data", "%g"], "kwargs": {"alpha": 0.125}}],
  "outputs": {"loss": "%loss"}})";

}  // namespace

TEST_CASE("A plan runs a training step, with its update in place", "[gradients]") {
  const TensorSpec vector{DType::Float64, {2}};
  Doubles w{1, 2};
  const Doubles x{1, 1};
  Doubles loss(1);
  const bool is_recorded = GENERATE(false, true);
  const PlanOptions options{.in_place = {{}}};
  const Plan plan = is_recorded ? Plan(record(sgd_step, {vector, vector}).graph(), {}, options)
                                : Plan(sgd_step, {vector, vector}, options);
  std::vector<char> workspace(plan.workspace_bytes());
  for (const double expected : {4.0, 1.0, 0.25}) {
    plan.run({{w.data(), {2}}, {x.data(), {2}}}, {{w.data(), {2}}, {loss.data(), {}}},
             {workspace.data(), workspace.size()});
    CHECK(loss[0] == expected);
  }
  CHECK(w == Doubles{0.125, 1.125});
}

TEST_CASE("A traced function may take the gradient of a parameter from outside, but not add to it", "[gradients]") {
  const Tensor w = parameter({1, 2}, Device::cpu());
  const auto adds = [&](const Tensor& x) {
    (w * x).sum().backward();
    return x;
  };
  CHECK_THROWS_WITH(Plan(adds, {{DType::Float64, {2}}}), ContainsSubstring("backward: the function writes"));
  CHECK(!w.grad().defined());

  const Plan plan([&](const Tensor& x) { return grad({(w * w * x).sum()}, {w}); }, {{DType::Float64, {2}}});
  const Doubles x{3, 5};
  Doubles gradient(2);
  plan.run({{x.data(), {2}}}, {{gradient.data(), {2}}});
  CHECK(gradient == Doubles{6, 20});
}

TEST_CASE("A graph file trains the weights that it writes to", "[gradients]") {
  const Plan plan(GraphFile::parse(kTrainingGraph), {{"w", tensor(Doubles{1, 2})}}, {});
  const Doubles x{1, 1};
  Doubles loss(1);
  std::vector<char> workspace(plan.workspace_bytes());
  for (const double expected : {4.0, 1.0, 0.25}) {
    plan.run({{x.data(), {2}}}, {{loss.data(), {}}}, {workspace.data(), workspace.size()});
    CHECK(loss[0] == expected);
  }
  CHECK(values(plan.state().at("w")) == Doubles{0.125, 1.125});
}

TEST_CASE("The C API takes gradients", "[gradients]") {
  using Handle = std::unique_ptr<weft_tensor, decltype(&weft_tensor_free)>;
  std::vector<Handle> handles;
  const auto call = [&](const char* op, const std::vector<weft_value>& arguments) {
    weft_tensor* result = nullptr;
    REQUIRE(weft_call(op, arguments.data(), arguments.size(), &result) == WEFT_OK);
    return handles.emplace_back(result, weft_tensor_free).get();
  };
  const auto gradient_of = [&](const weft_tensor* x) {
    weft_tensor* result = nullptr;
    REQUIRE(weft_tensor_grad(x, &result) == WEFT_OK);
    return handles.emplace_back(result, weft_tensor_free).get();
  };
  const auto item = [](const weft_tensor* x) {
    float value = 0;
    REQUIRE(weft_tensor_read(x, &value, sizeof value) == WEFT_OK);
    return value;
  };
  weft_tensor* const w = call("tensor", {weft_float(3), weft_keyword("requires_grad", weft_bool(1))});
  weft_tensor* const spare = call("requires_grad_", {weft_arg(call("tensor", {weft_float(5)}))});
  weft_tensor* const loss = call("square", {weft_arg(w)});
  std::int32_t needs_one = 0;
  CHECK((weft_tensor_requires_grad(loss, &needs_one) == WEFT_OK && needs_one == 1));
  CHECK(gradient_of(w) == nullptr);
  REQUIRE(weft_backward(loss, spare, 1, 0) == WEFT_OK);
  CHECK(item(gradient_of(w)) == 30);

  const std::array inputs{weft_arg(spare), weft_arg(w)};
  const std::array arguments{weft_arg(loss), weft_list(inputs.data(), 2), weft_keyword("allow_unused", weft_bool(1))};
  std::array<weft_tensor*, 2> results{};
  std::size_t count = 0;
  REQUIRE(weft_call_many("grad", arguments.data(), 3, results.data(), 2, &count) == WEFT_OK);
  CHECK((count == 2 && results[0] == nullptr && item(handles.emplace_back(results[1], weft_tensor_free).get()) == 6));
  CHECK(weft_backward(loss, nullptr, 0, 0) == WEFT_INVALID);
  CHECK(weft_backward(nullptr, nullptr, 0, 0) == WEFT_INVALID);

  const std::array update{weft_arg(w), weft_arg(gradient_of(w))};
  CHECK(weft_call("sub_", update.data(), 2, nullptr) == WEFT_INVALID);
  CHECK(weft_set_grad_enabled(0) == 1);
  CHECK(weft_call("sub_", update.data(), 2, nullptr) == WEFT_OK);
  CHECK(weft_set_grad_enabled(1) == 0);
  CHECK(item(w) == -27);
  CHECK((weft_zero_grad(w) == WEFT_OK && gradient_of(w) == nullptr));
}

}  // namespace weft::testing
