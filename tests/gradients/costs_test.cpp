// What gradients cost, in nodes, kernels and bytes.
#include <engine/history.h>
#include <engine/indexed_graph.h>
#include <frontend/tensor_access.h>
#include <runtime/counters.h>
#include <runtime/evaluate.h>
#include <runtime/storage.h>

#include <cstring>

#include "helpers.h"
#include "support/recurrences.h"
#include "support/workloads.h"

namespace weft::testing {
namespace {

std::int64_t bytes_made_by(const std::function<void()>& work) {
  const std::uint64_t before = runtime::Storage::bytes_made;
  work();
  return static_cast<std::int64_t>(runtime::Storage::bytes_made - before);
}

std::size_t count_of(std::string_view word, const std::string& text) {
  std::size_t count = 0;
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

/// The graph behind a tensor, one node a line.
std::string nodes_of(const Tensor& x) {
  const engine::Output root{frontend::node_of(x)};
  return to_string(engine::IndexedGraph(runtime::capture({&root, 1}).graph));
}

bool have_same_bits(const Tensor& a, const Tensor& b) {
  const std::vector<float> x = a.to_vector<float>();
  return std::memcmp(x.data(), b.to_vector<float>().data(), x.size() * sizeof(float)) == 0;
}

}  // namespace

TEST_CASE("Recording changes no graph, and leaves nothing behind", "[gradients][costs]") {
  REQUIRE(!engine::may_be_tracked());
  {
    const Tensor x = sample({4, 5, 6});
    const std::string plain = explain(anova(x).softmax(1), "loops");
    CHECK(explain(anova(x.requires_grad_()).softmax(1), "loops") == plain);
    anova(x).square().sum().backward({.create_graph = true});
  }
  CHECK(!engine::may_be_tracked());
}

TEST_CASE("A history holds only what its adjoints read, and only while it can be used", "[gradients][costs]") {
  constexpr std::int64_t kSize = 1 << 16;
  const Tensor w = sample({kSize}).requires_grad_();
  const auto held_by = [](const std::function<Tensor()>& make) {
    const std::int64_t before = runtime::memory_in_use();
    const Tensor result = make();
    return (runtime::memory_in_use() - before) / (4 * kSize);
  };
  const auto product = [&] { return (w * sample({kSize})).sum().eval(); };
  CHECK(held_by([&] { return (w + sample({kSize})).eval().cumsum(0).eval().mean().eval(); }) == 0);
  CHECK(held_by([&] { return (w.sin() * w.exp()).sum().eval(); }) == 0);
  CHECK(held_by(product) == 1);
  CHECK(held_by([&] { return product().detach(); }) == 0);
  CHECK(held_by([&] {
          Tensor loss = product();
          grad({loss}, {w});
          return loss;
        }) == 0);
}

TEST_CASE("A forward pass that is evaluated early keeps its matrix products", "[gradients][costs]") {
  const Tensor x = sample({64, 32});
  const Tensor w = sample({32, 32}).requires_grad_();
  const Tensor loss = matmul(matmul(x, w).tanh(), w).square().sum().eval();
  CHECK(count_of("matmul", nodes_of(grad({loss}, {w})[0])) == 3);
}

TEST_CASE("The gradients of many slices make one piecewise node", "[gradients][costs]") {
  constexpr std::int64_t kSteps = 50;
  const Tensor x = sample({kSteps * 8}).requires_grad_();
  const Tensor w = sample({1}).requires_grad_();
  Tensor h = zeros({8});
  for (std::int64_t t = 1; t < kSteps; ++t) h = h.sin() * w + x.view({kSteps, 8})[t] * x.view({kSteps, 8})[t - 1];
  const Tensors gradients = grad({h}, {x, w}, {.grad_outputs = {h}});
  CHECK(count_of("pieces", nodes_of(gradients[0])) == 1);
  CHECK(count_of("reduce", nodes_of(gradients[1])) == 1);
}

TEST_CASE("The gradients of many lookups and small products are one call each", "[gradients][costs]") {
  const Tensor table = sample({100, 16}).requires_grad_();
  const Tensor w = sample({16, 16}).requires_grad_();
  Tensor loss = zeros({});
  for (std::int64_t t = 0; t < 10; ++t) loss = loss + linear(table[tensor({t, 3 * t})], w).sum();
  const Tensors gradients = grad({loss}, {table, w});
  CHECK(count_of("scatter add", nodes_of(gradients[0])) == 1);
  CHECK(count_of("matmul", nodes_of(gradients[1])) == 1);
}

TEST_CASE("A weight's gradient over a long batch is summed in parts", "[gradients][costs]") {
  const Tensor x = random_parameter({GENERATE(2048, 2053), 6}, Device::cpu());
  const Tensor w = random_parameter({6, 5}, Device::cpu());
  const Tensor y = matmul(x, w);
  const Tensor gradient = grad({y}, {w}, {.grad_outputs = {y}})[0];
  CHECK_THAT(nodes_of(gradient), ContainsSubstring("[8, 6, 5]"));
  check_close({gradient}, {matmul(x.t(), y)});
}

TEST_CASE("A linear scan along many short rows takes its terms in order", "[gradients][costs]") {
  const Tensor a = sample({3, 200, 37});
  const Tensor b = sample({3, 200, 37});
  const LinearScanOptions options{.reverse = GENERATE(false, true)};
  const Tensor in_order = linear_scan(a.to(Device::reference()), b.to(Device::reference()), 2, options);
  CHECK(have_same_bits(linear_scan(a, b, 2, options), in_order));
  CHECK(have_same_bits(linear_scan(a, b, 2, options)["1, 5:9, 3::4"], in_order["1, 5:9, 3::4"]));
}

TEST_CASE("The backward pass of many writes takes memory in step with their number", "[gradients][costs]") {
  const auto peak_for = [](std::int64_t steps) {
    const Tensor x = ones({steps, 256}).eval().requires_grad_();
    const Tensor out = x.clone();
    for (std::int64_t t = 1; t < steps; ++t) out[t] *= out[t - 1].clone();
    const Tensor gradient = grad({out.sum()}, {x})[0];
    const std::int64_t before = runtime::memory_in_use();
    runtime::take_memory_peak();
    const Stats cost = cost_of([&] { gradient.eval(); });
    CHECK(gradient["0, 0"].item<std::int64_t>() == steps);
    return std::pair(runtime::take_memory_peak() - before, cost.kernels);
  };
  const auto [bytes, kernels] = peak_for(400);
  CHECK(bytes <= 6 * 400 * 256 * 4);
  CHECK(kernels <= 100);
}

TEST_CASE("SGD on an embedding table costs its rows, and has the dense update's bits", "[gradients][costs]") {
  constexpr std::int64_t kRows = 1 << 15;
  const int form = GENERATE(0, 1, 2);
  const Tensor table = sample({kRows, 16});
  table[7] = -0.0;
  const Tensor dense = (table * 1).eval().requires_grad_();
  const Tensor w = sample({16}).requires_grad_();
  table.eval().requires_grad_();
  const auto train = [&](const Tensor& trained, std::int64_t step, bool stores_gradient) {
    const Tensor rows = tensor(std::vector<std::int64_t>{step, 5, -1, 5, 3 * step, 5}, {2, 3});
    const Tensor loss = (trained[rows] * w).sum(-1).sin().sum();
    trained.zero_grad();
    loss.backward();
    w.zero_grad();
    if (stores_gradient) trained.grad().eval();
    const NoGrad guard;
    if (form == 0) trained -= 0.1 * trained.grad();
    if (form == 1) trained.add_(trained.grad(), {.alpha = -0.1});
    if (form == 2) trained.detach().sub_(trained.grad() / 3);
    if (step % 2 == 0) loss.eval();
  };
  for (std::int64_t step = 8; step < 14; ++step) train(dense, step, true);
  dense.eval();
  const std::int64_t before = runtime::memory_in_use();
  runtime::take_memory_peak();
  const auto train_table = [&] {
    for (std::int64_t step = 8; step < 14; ++step) train(table, step, false);
    table.eval();
  };
  CHECK(bytes_made_by(train_table) < kRows);
  CHECK(runtime::take_memory_peak() - before < kRows * 4);
  CHECK(have_same_bits(table, dense));
}

TEST_CASE("Adding a positive zero to a table stays a dense update", "[gradients][costs]") {
  const Tensor table = full({1 << 15, 16}, -0.0).eval().requires_grad_();
  table[tensor({1, 2})].sum().backward();
  table.detach().add_(table.grad());
  CHECK(!std::signbit(table["0, 0"].item<float>()));
}

TEST_CASE("A steady training loop compiles nothing, plans nothing and does not grow", "[gradients][costs]") {
  enum class Looks : std::uint8_t { Never, BeforeBackward, AfterBackward, AfterUpdate };
  const Looks looks = GENERATE(Looks::Never, Looks::BeforeBackward, Looks::AfterBackward, Looks::AfterUpdate);
  const bool rebinds = GENERATE(false, true);
  INFO("case " << static_cast<int>(looks) << ", " << rebinds);
  manual_seed(4);
  Tensors parameters{sample({8, 16}).requires_grad_(), sample({16}).requires_grad_()};
  Tensors momenta{zeros({8, 16}), zeros({16})};
  Tensor total = zeros({});
  const Tensor average = zeros({8});
  const auto train = [&](int first, int last) {
    for (int step = first; step < last; ++step) {
      const Tensor x = tensor(std::vector<float>(256, 0.5F), {32, 8});
      const Tensor loss = (matmul(matmul(x, parameters[0]).tanh(), parameters[1]) - 1).square().mean();
      average.lerp_(loss.detach() + x.mean(0), 0.1);
      if (looks == Looks::BeforeBackward) loss.eval();
      loss.backward();
      if (looks == Looks::AfterBackward) loss.eval();
      for (std::size_t i = 0; i < parameters.size(); ++i) {
        const NoGrad guard;
        Tensor& w = parameters[i];
        momenta[i] = 0.5 * momenta[i] + w.grad();
        const Tensor change = 0.01 / (2 + std::log(step + 2)) * momenta[i];
        w = rebinds ? (w - change).requires_grad_() : w.sub_(change);
        w.zero_grad();
      }
      if (looks == Looks::AfterUpdate) loss.eval();
      total = 0.5 * total + loss.detach();
    }
  };
  train(0, 4);
  const std::int64_t planned = runtime::planned_graphs();
  const std::int64_t bytes = runtime::memory_in_use();
  const std::int64_t visited = runtime::visited_nodes();
  const Stats one = cost_of([&] { train(4, 5); });
  const std::int64_t visited_in_one = runtime::visited_nodes() - visited;
  const Stats many = cost_of([&] { train(5, 205); });
  CHECK(one.kernels > 0);
  CHECK(many.kernels == 200 * one.kernels);
  CHECK(many.compiled == 0);
  CHECK(runtime::planned_graphs() == planned);
  CHECK(runtime::memory_in_use() == bytes);
  CHECK(runtime::visited_nodes() - visited <= 2 * 200 * visited_in_one);
  CHECK(total.item<double>() < 1e-4);
}

TEST_CASE("An update through a detached alias ends a step, also if it reads the parameter", "[gradients][costs]") {
  const Tensor w = sample({8}).requires_grad_();
  const auto train = [&] {
    w.sin().sum().backward();
    w.detach().sub_(0.1 * (w.grad() + 0.01 * w));
    w.zero_grad();
  };
  train();
  CHECK(cost_of(train).kernels == 1);
}

TEST_CASE("A training step that is too long to stay pending is cut at the same places each time",
          "[gradients][costs]") {
  const Tensor x = sample({2, 4000});
  const Tensor w = tensor({0.2, 0.4, 0.2, -0.6, 0.3}, {.requires_grad = true});
  const auto train = [&] {
    biquad(x, w).square().mean().backward();
    w.detach().sub_(1e-6 * w.grad());
    w.zero_grad();
  };
  for (int step = 0; step < 3; ++step) train();
  const std::int64_t planned = runtime::planned_graphs();
  for (int step = 0; step < 2; ++step) train();
  CHECK(runtime::planned_graphs() == planned);
}

}  // namespace weft::testing
