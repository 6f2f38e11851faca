// The gradients of scan, against those of the plain loop.
#include <runtime/counters.h>

#include "helpers.h"

namespace weft::testing {
namespace {

using Body = std::function<std::pair<Tensors, Tensors>(Tensors, Tensors)>;
using Loop = std::pair<Tensors, Tensors> (*)(const Body&, const Tensors&, const Tensors&, bool);

std::pair<Tensors, Tensors> scanned(const Body& body, const Tensors& first, const Tensors& sequences, bool reverse) {
  return scan(body, first, sequences, {.reverse = reverse});
}

std::pair<Tensors, Tensors> unrolled(const Body& body, const Tensors& first, const Tensors& sequences, bool reverse) {
  Tensors states = first;
  const std::int64_t steps = sequences[0].size(0);
  std::vector<Tensors> history;
  for (std::int64_t step = 0; step < steps; ++step) {
    const std::int64_t t = reverse ? steps - 1 - step : step;
    Tensors slices;
    Tensors outputs;
    for (const Tensor& sequence : sequences) slices.push_back(sequence[t]);
    std::tie(states, outputs) = body(states, slices);
    history.resize(outputs.size(), Tensors(static_cast<std::size_t>(steps)));
    for (std::size_t i = 0; i < outputs.size(); ++i) history[i][static_cast<std::size_t>(t)] = outputs[i];
  }
  Tensors stacked;
  for (const Tensors& outputs : history) stacked.push_back(stack(outputs));
  return {states, stacked};
}

/// The first and the second derivatives of what `model` makes of a loop.
void check_against_plain_loop(const std::function<Tensor(Loop)>& model, const Tensors& parameters) {
  const auto derivatives = [&](Loop loop) {
    Tensors all = grad({model(loop)}, parameters, {.create_graph = true, .materialize_grads = true});
    Tensor size = zeros({}, {.dtype = DType::Float64});
    for (const Tensor& gradient : all) size = size + gradient.sin().sum();
    for (const Tensor& second : grad({size}, parameters, {.materialize_grads = true})) all.push_back(second);
    for (const Tensor& first : grad({model(loop)}, parameters, {.materialize_grads = true})) all.push_back(first);
    eval(all);
    return all;
  };
  check_close(derivatives(scanned), derivatives(unrolled));
}

}  // namespace

TEST_CASE("A loop's gradient reaches its states, its sequences and what its body reads", "[gradients][loops]") {
  const Device device = GENERATE(Device::reference(), Device::cpu());
  const bool reverse = GENERATE(false, true);
  manual_seed(1);
  const Tensor first = random_parameter({2, 6}, device);
  const Tensor xs = random_parameter({5, 2, 6}, device);
  const Tensor w = random_parameter({6, 6}, device);
  const Tensor table = random_parameter({7, 6}, device);
  const Tensor gains = random_parameter({2}, device);
  const Tensor rows = tensor({{0, 6}, {3, 3}, {1, 0}, {6, 2}, {3, 5}}, {.device = device});
  const Body body = [&](const Tensors& state, const Tensors& at) {
    const Tensor h = (linear(state[0], w) * gains[0].exp() + at[0] + table[at[1]] + state[1].detach()).tanh();
    const Tensor count = state[2] + 1;
    return std::pair(Tensors{h.relu() - state[1] / count, state[0], count}, Tensors{h * gains[1], h > 0, gains * 2});
  };
  const auto model = [&](Loop loop) {
    const Tensors start{first, zeros_like(first), zeros({}, {.dtype = DType::Int64, .device = device})};
    const auto [last, outputs] = loop(body, start, {xs, rows}, reverse);
    return last[1].square().sum() + outputs[0].cumsum(0).sin().sum() + outputs[2].square().sum();
  };
  check_against_plain_loop(model, {first, xs, w, table, gains});
}

TEST_CASE("The gradient of a long logcumsumexp does not drift", "[gradients]") {
  manual_seed(0);
  const Tensor x = randn({1'000'000}).eval();
  const auto gradient_in = [&](DType dtype) {
    const Tensor input = x.to(dtype).detach().requires_grad_();
    return grad({input.logcumsumexp(0).sum()}, {input})[0];
  };
  const Tensor exact = gradient_in(DType::Float64);
  CHECK(((gradient_in(DType::Float32) - exact) / exact).abs().max().item<double>() < 5e-6);
}

TEST_CASE("Loops within loops have gradients", "[gradients][loops]") {
  manual_seed(2);
  const Tensor xs = random_parameter({3, 4, 2});
  const Tensor w = random_parameter({2});
  const auto model = [&](Loop loop) {
    const Body outer = [&](const Tensors& state, const Tensors& row) {
      const Body inner = [&](const Tensors& h, const Tensors& x) {
        return std::pair(Tensors{(h[0] * w + x[0] * state[0]).sin()}, Tensors{});
      };
      const Tensors last = loop(inner, state, row, true).first;
      return std::pair(last, last);
    };
    return loop(outer, {ones_like(w)}, {xs}, false).second[0].sum();
  };
  check_against_plain_loop(model, {xs, w});
}

TEST_CASE("Only the results of a loop that depend on a parameter need a gradient", "[gradients][loops]") {
  const Tensor w = parameter({2});
  const Body body = [&](const Tensors& state, const Tensors& x) {
    return std::pair(Tensors{state[0] * w, state[1] + state[0], state[2] + x[0], (state[3] * w).sqrt()}, Tensors{});
  };
  const Tensor one = ones_like(w);
  const Tensors start{one, one, one, one * 0};
  const Tensor xs = one.repeat({3, 1});
  const Tensors last = scan(body, start, Tensors{xs}).first;
  CHECK((last[0].requires_grad() && last[1].requires_grad() && !last[2].requires_grad()));
  // The last state has an infinite slope, which is no concern of this one.
  CHECK(values(grad({last[1]}, {w})[0]) == Doubles{1 + 2 * 2});
  CHECK_THROWS_WITH(grad({last[0]}, {w}), ContainsSubstring("a second time"));
  const NoGrad guard;
  CHECK(!scan(body, start, Tensors{xs}).first[0].requires_grad());
}

TEST_CASE("A step may take a gradient of its own", "[gradients][loops]") {
  const Tensor stiffness = parameter({0.5, 2});
  const Body body = [&](const Tensors& state, const Tensors& push) {
    const Tensor x = state[0].requires_grad_();
    const Tensor force = -grad({(stiffness * x.cos()).sum()}, {x}, {.create_graph = true})[0];
    return std::pair(Tensors{x + 0.1 * force + push[0]}, Tensors{});
  };
  const auto model = [&](Loop loop) {
    return loop(body, {ones_like(stiffness)}, {ones_like(stiffness).repeat({4, 1})}, false).first[0].sum();
  };
  check_against_plain_loop(model, {stiffness});
}

TEST_CASE("A step is refused a gradient that would miss the steps before it", "[gradients][loops]") {
  const Tensor w = parameter({2});
  const auto run = [&](const std::function<Tensor(const Tensor&)>& step) {
    return scan([&](const Tensor& h, const Tensor&) { return std::pair{step(h), h}; }, ones_like(w), w.repeat({3}))
        .first;
  };
  CHECK_THROWS_WITH(run([&](const Tensor& h) { return grad({h * w}, {w})[0]; }), ContainsSubstring("earlier steps"));
  CHECK(values(run([&](const Tensor& h) { return grad({h.detach() * w * w}, {w})[0]; })) == Doubles{64});
  const auto calls_backward = [](const Tensor& h) {
    h.requires_grad_().backward();
    return h;
  };
  CHECK_THROWS_WITH(run(calls_backward), ContainsSubstring("use grad there"));
}

TEST_CASE("A loop may read a parameter from another device", "[gradients][loops]") {
  const Tensor w = parameter(2, Device::cpu());
  const Tensor xs = ones({3}, {.dtype = DType::Float64, .device = Device::reference()});
  scan([&](const Tensor& h, const Tensor& x) { return std::pair{h * w + x, h}; }, xs[0], xs).first.backward();
  CHECK(values(w.grad()) == Doubles{3 * 4 + 2 * 2 + 1});
}

TEST_CASE("The backward pass of a loop is as many nodes for any length", "[gradients][loops]") {
  const Tensor w = parameter({0.5, 0.25});
  const auto nodes_for = [&](std::int64_t steps) {
    const std::int64_t before = runtime::visited_nodes();
    const auto body = [&](const Tensor& h, const Tensor& x) { return std::pair{(h * w + x).tanh(), h}; };
    grad({scan(body, ones_like(w), ones_like(w).expand({steps, 2})).second.sum()}, {w})[0].eval();
    return runtime::visited_nodes() - before;
  };
  CHECK(nodes_for(10) == nodes_for(1000));
}

TEST_CASE("A loop sums its lookups as it goes, where they are more than their table", "[gradients][loops]") {
  const Tensor table = random_parameter({4}, Device::cpu());
  const Tensor rows = (arange(1024) % 4).eval();
  const auto body = [&](const Tensor& h, const Tensor& shift) { return std::pair{h + table[rows - shift], Tensors{}}; };
  const Tensor last = scan(body, zeros({1024}, {.dtype = DType::Float64}), arange(500) % 3).first;
  const Tensor gradient = grad({last.sum()}, {table})[0];
  const std::int64_t before = runtime::memory_in_use();
  runtime::take_memory_peak();
  CHECK(values(gradient) == Doubles(4, 500 * 256));
  CHECK(runtime::take_memory_peak() - before < 500 * 1024);
}

TEST_CASE("A loop whose states would not fit keeps checkpoints", "[gradients][loops]") {
  constexpr std::int64_t kSteps = 130;
  constexpr std::int64_t kWidth = 1 << 18;
  const bool reverse = GENERATE(false, true);
  manual_seed(3);
  const Tensor first = random_parameter({1}, Device::cpu());
  const Tensor xs = random_parameter({kSteps}, Device::cpu());
  const Tensor w = parameter(0.75, Device::cpu());
  const auto gradients = [&](std::int64_t width) {
    const auto body = [&](const Tensor& h, const Tensor& x) {
      return std::pair{h * w + x / (1 + h * h), h[0].clone()};
    };
    const auto [last, outputs] = scan(body, first.expand({width}), xs, {.reverse = reverse});
    Tensors all = grad({last.mean() + outputs.square().sum()}, {first, xs, w});
    eval(all);
    return all;
  };
  const std::int64_t before = runtime::memory_in_use();
  runtime::take_memory_peak();
  const Tensors wide = gradients(kWidth);
  CHECK(runtime::take_memory_peak() - before < kSteps * kWidth * 8 / 2);
  check_close(wide, gradients(1));
}

}  // namespace weft::testing
