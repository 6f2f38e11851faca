// Gradients of seeded random programs against central finite differences in float64.
#include <weft/weft.h>

#include <cmath>
#include <functional>

#include "support/catch.h"
#include "support/random_program.h"
#include "support/seeds.h"

namespace weft::testing {
namespace {

using Tensors = std::vector<Tensor>;
using Program = std::function<Tensors(const NamedTensors& inputs, Device device)>;

/// Weights that differ from element to element, and follow from the shape alone.
Tensor weights_like(const Tensor& x, double phase) {
  const Tensor positions = arange(x.numel(), {.dtype = DType::Float64, .device = Device::reference()});
  return (positions * 2.4 + phase).sin().view(x.shape()).to(x.device());
}

/// With the squares of the inputs, so that it depends on each, and its gradient does too.
Tensor loss_of(const Program& program, const NamedTensors& inputs, Device device) {
  Tensors terms = program(inputs, device);
  for (const auto& [name, x] : inputs) {
    if (is_floating(x.dtype())) terms.push_back(x.square());
  }
  Tensor loss = zeros({}, {.dtype = DType::Float64, .device = device});
  for (double phase = 1; const Tensor& x : terms) loss = loss + (x * weights_like(x, phase++)).sum();
  return loss;
}

Program as_program(const RandomProgram& program) {
  return [graph = GraphFile::parse(program.json)](const NamedTensors& inputs, Device device) {
    Tensors results;
    for (const auto& [name, value] : graph.build(inputs, device)) results.push_back(value);
    return results;
  };
}

/// Its results are the gradients of the program's loss, one for each input of floats.
Program gradient_of(const Program& program, bool is_differentiable) {
  return [=](const NamedTensors& inputs, Device device) {
    NamedTensors moved;
    Tensors leaves;
    for (const auto& [name, value] : inputs) {
      const Tensor& x = moved[name] = value.to(device, {.copy = true});
      if (is_floating(x.dtype())) leaves.push_back(x.requires_grad_());
    }
    return grad({loss_of(program, moved, device)}, leaves, {.create_graph = is_differentiable});
  };
}

enum class Form : std::uint8_t { For, Scan, ReversedScan };

/// A loop whose step is the program, with the state as "in0" and a slice of "sequence" as "in1".
Program looped(const Program& program, Form form) {
  return [=](const NamedTensors& inputs, Device device) -> Tensors {
    const auto step = [&](const Tensor& state, const Tensor& slice) {
      NamedTensors given = inputs;
      given["in0"] = state;
      given["in1"] = slice;
      const Tensors results = program(given, device);
      const Tensor flat = results.back().flatten();
      const Tensor fitted = flat.repeat({state.numel() / flat.numel() + 1})(":{}", state.numel()).view(state.shape());
      // Damping keeps the loop from magnifying a small change.
      return std::pair{0.75 * state + (fitted / 8).tanh() / 4, results.front()};
    };
    Tensor state = inputs.at("in0");
    const Tensor& sequence = inputs.at("sequence");
    if (form != Form::For) {
      const auto [last, history] = scan(step, state, sequence, {.reverse = form == Form::ReversedScan});
      return {last, history};
    }
    Tensor history;
    for (std::int64_t t = 0; t < sequence.size(0); ++t) {
      Tensor output;
      std::tie(state, output) = step(state, sequence[t]);
      if (t == 0) history = zeros_like(stack(Tensors(static_cast<std::size_t>(sequence.size(0)), output)));
      history[t] = output;
    }
    return {state, history};
  };
}

/// Moves each input in one direction, in which nearly any wrong element of its gradient shows.
void check_gradients(const Program& program, const NamedTensors& inputs) {
  constexpr double kStep = 1e-6;
  const Program gradient = gradient_of(program, false);
  const std::vector<Tensors> on_devices{gradient(inputs, Device::reference()), gradient(inputs, Device::cpu())};
  for (const Tensors& gradients : on_devices) eval(gradients);
  const auto loss_at = [&](const std::string& name, const Tensor& value) {
    NamedTensors moved = inputs;
    moved[name] = value;
    return loss_of(program, moved, Device::reference()).item<double>();
  };
  std::size_t position = 0;
  for (const auto& [name, x] : inputs) {
    if (!is_floating(x.dtype())) continue;
    const Tensor direction = weights_like(x, 0.5).pow(3) + 0.1;
    const double slope = (loss_at(name, x + kStep * direction) - loss_at(name, x - kStep * direction)) / (2 * kStep);
    for (const Tensors& gradients : on_devices) {
      const Tensor terms = gradients[position].to(Device::reference()) * direction;
      INFO("input " << name << " on " << gradients[position].device().name());
      CHECK(std::abs(terms.sum().item<double>() - slope) <= 1e-6 * (1 + terms.norm().item<double>()));
    }
    ++position;
  }
}

}  // namespace

TEST_CASE("Gradients of random programs agree with finite differences", "[differences]") {
  for (const std::uint64_t seed : seeds(80)) {
    const RandomProgram program = random_program(seed, Repertoire::Differentiable);
    INFO("seed " << seed << ": " << program.json);
    check_gradients(as_program(program), program.inputs);
  }
}

TEST_CASE("Second derivatives of random programs agree with finite differences", "[differences]") {
  for (const std::uint64_t seed : seeds(20)) {
    const RandomProgram program = random_program(seed, Repertoire::Differentiable);
    INFO("seed " << seed << ": " << program.json);
    check_gradients(gradient_of(as_program(program), true), program.inputs);
  }
}

TEST_CASE("Second derivatives that PyTorch gives badly agree with finite differences", "[differences]") {
  const auto check = [](const Tensor& x, const std::function<Tensor(const Tensor&)>& function) {
    const Program program = [&](const NamedTensors& inputs, Device) { return Tensors{function(inputs.at("x"))}; };
    check_gradients(gradient_of(program, true), {{"x", x}});
  };
  const CreateOptions plain{.dtype = DType::Float64, .device = Device::reference()};
  check(tensor({-800, -799, 0, 1, -90}, plain), [](const Tensor& x) { return x.logcumsumexp(0); });
  for (const double p : {0.5, 2.0, 3.0}) {
    // One row is all zeros, and the other has one.
    const Tensor mask = tensor({{0, 0, 0}, {1, 0, 1}}, plain);
    check(tensor({1, 2, -3}, plain),
          [&](const Tensor& x) { return (x * mask.to(x.device())).norm({.p = p, .dim = 1}); });
  }
}

TEST_CASE("Gradients of random loops agree with finite differences", "[differences]") {
  for (const std::uint64_t seed : seeds(18)) {
    RandomProgram program = random_program(seed, Repertoire::Differentiable);
    INFO("seed " << seed << ": " << program.json);
    Tensors slices(seed % 2 == 0 ? 20 : 3);
    for (double phase = 0; Tensor & slice : slices) slice = program.inputs.at("in1") * std::cos(phase++);
    program.inputs["sequence"] = stack(slices).eval();
    const Program loop = looped(as_program(program), static_cast<Form>(seed % 3));
    check_gradients(seed % 5 == 0 ? gradient_of(loop, true) : loop, program.inputs);
  }
}

}  // namespace weft::testing
