#include <engine/node.h>

#include <tuple>

#include "helpers.h"

namespace {

using weft::Device;
using weft::scan;
using Tensors = std::vector<Tensor>;

bool same(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && (a == b).all().item<bool>();
}

std::pair<Tensor, Tensor> running_sum(const Tensor& sum, const Tensor& x) { return {sum + x, sum + x}; }

Device each_device() { return GENERATE(Device::reference(), Device::cpu()); }

}  // namespace

TEST_CASE("scan gives the bits of the plain loop, along any dim and in either direction", "[scan]") {
  const Device device = each_device();
  const std::int64_t dim = GENERATE(0, 1, -1);
  const bool reverse = GENERATE(false, true);
  const DType dtype = GENERATE(DType::Float32, DType::Complex64);
  const Tensor xs = weft::randn({4, 5, 6}, {.dtype = dtype, .device = device}).eval();
  const Tensor initial = xs.select(dim, 0);
  const Tensor w = weft::randn({initial.size(1)}, {.device = device}).tanh();
  const auto step = [&](Tensor h, const Tensor& x) {
    h = w * h + x;
    return std::pair{h, h.abs()};
  };
  const auto [last, history] = scan(step, initial, xs, {.dim = dim, .reverse = reverse});

  Tensor h = initial;
  Tensors outputs(static_cast<std::size_t>(xs.size(dim)));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::size_t t = reverse ? outputs.size() - 1 - i : i;
    std::tie(h, outputs[t]) = step(h, xs.select(dim, t));
  }
  CHECK(same(last, h));
  CHECK(same(history, weft::stack(outputs, dim)));
  CHECK(history.is_contiguous());
}

TEST_CASE("scan takes tensors, views and vectors, of mixed ranks", "[scan]") {
  const Device device = each_device();
  const Tensor xs = ramp({2, 3}, device);
  const auto [last, outputs] = scan(
      [](const Tensors& state, const Tensors& x) {
        return std::tuple{Tensors{state[0] + x[0].sum(), state[1] * 2 + x[1]}, x[0].unbind()};
      },
      {xs["0, 1"], xs[":, 0"]}, {xs, xs[0]}, {.dim = -1});
  CHECK(ints(last[0]) == Ints{16});
  CHECK(ints(last[1]) == Ints{4, 28});
  CHECK(ints(outputs[1]) == Ints{3, 4, 5});

  const auto [parts, firsts] =
      scan([](const auto& state, const auto& x) { return std::pair{Tensors{state[1], state[0]}, x[0]}; }, xs.unbind(),
           xs.t());
  CHECK(ints(parts[0]) == Ints{3, 4, 5});
  CHECK(ints(firsts) == Ints{0, 1, 2});
}

TEST_CASE("scan needs no state, no sequence, no output, no step and no element", "[scan]") {
  const Device device = each_device();
  const Tensor xs = ramp({4}, device);
  const auto squares = [](const Tensors& none, const Tensor& x) { return std::pair{none, x * x}; };
  CHECK(ints(scan(squares, {}, xs).second) == Ints{0, 1, 4, 9});
  const auto doubles = [](const Tensor& x, const Tensors& none) { return std::pair{x * 2, none}; };
  CHECK(ints(scan(doubles, xs, {}, {.length = 3}).first) == Ints{0, 8, 16, 24});
  const auto repeats = [&](const Tensors& none, const Tensors&) { return std::pair{none, xs[2]}; };
  CHECK(ints(scan(repeats, {}, {}, {.length = 2}).second) == Ints{2, 2});

  const auto [unchanged, nothing] = scan(running_sum, xs, ramp({4, 0}, device), {.dim = 1});
  CHECK(nothing.shape() == Shape{4, 0});
  unchanged += 1;
  CHECK(ints(unchanged) == Ints{1, 2, 3, 4});
  CHECK(ints(xs) == Ints{0, 1, 2, 3});

  const auto beside = [](const Tensors& h, const Tensors& x) {
    return std::pair{Tensors{h[0] + x[0], h[1] + x[1]}, h};
  };
  const auto [last, outputs] = scan(beside, {xs[":0"], xs[0]}, {ramp({4, 0}, device), xs});
  CHECK(outputs[0].shape() == Shape{4, 0});
  CHECK(ints(outputs[1]) == Ints{0, 0, 1, 3});
  CHECK(ints(last[1]) == Ints{6});
}

TEST_CASE("A body's writes to its arguments do not reach the caller's tensors", "[scan]") {
  const Device device = each_device();
  const Tensor initial = ramp({2}, device);
  const Tensor xs = ramp({3, 2}, device);
  const auto [last, outputs] = scan(
      [](Tensor& h, const Tensor& x) {
        x[0] = 10;
        h += x;
        return std::pair{h, x};
      },
      initial, xs);
  CHECK(ints(last) == Ints{30, 10});
  CHECK(ints(outputs) == Ints{10, 1, 10, 3, 10, 5});
  CHECK(ints(initial) == Ints{0, 1});
  CHECK(ints(xs) == Ints{0, 1, 2, 3, 4, 5});
}

TEST_CASE("Scans nest, and an inner body reads the outer one's tensors", "[scan]") {
  const Tensor xs = ramp({2, 3}, each_device());
  const auto [total, rows] = scan(
      [](const Tensor& before, const Tensor& row) {
        return scan([&](const Tensor& sum, const Tensor& x) { return running_sum(sum, x * before); }, before, row);
      },
      xs["0, 1"], xs);
  CHECK(ints(rows) == Ints{1, 2, 4, 16, 32, 52});
  CHECK(ints(total) == Ints{52});
}

TEST_CASE("A lazy tensor that the body reads is computed once", "[scan]") {
  const auto kernels = [](std::int64_t steps, bool is_lazy) {
    const Tensor w = ramp({3}).eval().cumsum(0);
    if (!is_lazy) w.eval();
    const Tensor initial = ramp({3}).eval();
    const auto step = [&](const Tensor& h, const Tensors& none) { return std::pair{h + w, none}; };
    const std::int64_t before = weft::stats().kernels;
    scan(step, initial, {}, {.length = steps}).first.eval();
    return weft::stats().kernels - before;
  };
  CHECK(kernels(50, true) == kernels(50, false) + 1);
}

TEST_CASE("A body draws the random numbers of a plain loop", "[scan]") {
  const Device device = each_device();
  const bool reverse = GENERATE(false, true);
  const auto noise = [&](const Tensor& h, const Tensors&) {
    return std::pair{h * 0.5 + weft::rand({3}, {.device = device}), weft::randn({2}, {.device = device})};
  };
  const Tensor zeros = weft::zeros({3}, {.device = device});
  const auto nested = [&](const Tensor& first) {
    const auto outer = [&](const Tensor& h, const Tensors&) { return scan(noise, h, {}, {.length = 4}); };
    const auto [last, outputs] = scan(outer, first, {}, {.reverse = reverse, .length = 3});
    return Tensors{last, outputs, weft::rand({2}, {.device = device})};
  };
  weft::manual_seed(7);
  const Tensors rolled = nested(zeros);

  weft::manual_seed(7);
  Tensor h = zeros;
  Tensors draws(12);
  for (Tensor& draw : draws) std::tie(h, draw) = noise(h, {});
  const Tensor expected = weft::stack(draws).view({3, 4, 2});
  CHECK(same(rolled[0], h));
  CHECK(same(rolled[1], reverse ? expected.flip(0) : expected));
  CHECK(same(rolled[2], weft::rand({2}, {.device = device})));

  const weft::Plan plan([&](const Tensor& first) { return nested(first)[0]; }, {{DType::Float32, {3}}},
                        {.device = device});
  const std::vector<float> first(3);
  std::vector<float> last(3);
  std::vector<std::byte> workspace(plan.workspace_bytes());
  weft::manual_seed(7);
  plan.run({{first.data(), {3}}}, {{last.data(), {3}}}, {workspace.data(), workspace.size()});
  CHECK(last == h.to_vector<float>());
  plan.run({{first.data(), {3}}}, {{last.data(), {3}}}, {workspace.data(), workspace.size()});
  CHECK(last != h.to_vector<float>());
}

TEST_CASE("A scan's errors name the culprit", "[scan]") {
  const Tensor xs = ramp({4, 2});
  const Tensor h0 = ramp({2});
  const auto with_next = [&](const std::function<Tensors(const Tensor&)>& next) {
    scan([&](const Tensors& h, const Tensor&) { return std::pair{next(h[1]), Tensors{}}; }, {h0, h0}, xs);
  };
  const auto refuses = [&](const char* reason, const std::function<Tensor(const Tensor&)>& next) {
    CHECK_THROWS_WITH(with_next([&](const Tensor& h) { return Tensors{h, next(h)}; }), ContainsSubstring(reason));
  };
  refuses("state 1 begins as int64 [2], but the body makes it int64 []", [](const Tensor& h) { return h.sum(); });
  refuses("state 1 begins as int64 [2], but the body makes it float32 [2]", [](const Tensor& h) { return h / 2; });
  refuses("state 1 is on cpu, but the loop runs on reference", [](const Tensor&) { return ramp({2}, Device::cpu()); });
  refuses("state 1: the tensor is undefined", [](const Tensor&) { return Tensor(); });
  refuses("writes to a tensor from outside it, with add_", [&](const Tensor& h) { return h0.add_(h); });
  refuses("needs the values of a tensor", [](const Tensor& h) { return h * h[0].item(); });
  refuses("needs the values of a tensor", [](const Tensor& h) { return h * to_string(h).size(); });
  refuses("needs the values of a tensor", [](const Tensor& h) { return h + h[h > 0].sum(); });
  refuses("cannot set a seed", [](const Tensor& h) { return weft::manual_seed(1), h; });
  Tensor kept;
  refuses("outlives it", [&](const Tensor& h) { return kept = h + 1; });
  CHECK_NOTHROW(with_next([&](const Tensor& h) { return Tensors{h, h + (kept = h0 * 2)}; }));
  CHECK(ints(kept) == Ints{0, 2});
  CHECK_THROWS_WITH(with_next([](const Tensor& h) { return Tensors{h}; }),
                    ContainsSubstring("takes 2 states, but returns 1"));
  CHECK(ints(h0) == Ints{0, 1});

  const auto idle = [](const Tensor& h, const Tensors&) { return std::pair{h, h.sum()}; };
  CHECK_THROWS_WITH(scan(idle, h0, {xs, h0}), ContainsSubstring("sequence 1 has 2 steps along dim 0, but sequence 0"));
  CHECK_THROWS_WITH(scan(idle, h0, {xs}, {.length = 3}), ContainsSubstring("has 4 steps along dim 0, but length is 3"));
  CHECK_THROWS_WITH(scan(idle, h0, {}), ContainsSubstring("length is required"));
  CHECK_THROWS_WITH(scan(idle, h0, {}, {.length = -1}), ContainsSubstring("must not be negative"));
  CHECK_THROWS_WITH(scan(idle, h0, {xs, h0}, {.dim = 1}), ContainsSubstring("sequence 1 has 1 dims, so it has no dim"));
  CHECK_THROWS_WITH(scan(idle, h0, {xs}, {.dim = 1}), ContainsSubstring("output 0 has 1 dims, so it has no dim 1"));
}

TEST_CASE("A scan of another length compiles nothing, and launches no more", "[scan]") {
  const auto cost = [](std::int64_t steps) {
    const Tensor xs = weft::ones({steps, 4}).eval();
    const Tensor initial = weft::zeros({4}).eval();
    const weft::Stats before = weft::stats();
    const auto [last, sums] = scan(running_sum, initial, xs);
    weft::eval({last, sums});
    const weft::Stats after = weft::stats();
    CHECK(last.to_vector<std::int64_t>() == Ints(4, steps));
    return std::pair{after.kernels - before.kernels, after.compiled - before.compiled};
  };
  const std::int64_t kernels = cost(10).first;
  CHECK(cost(1'000'003) == std::pair{kernels, std::int64_t{0}});
}

TEST_CASE("A scan of ten million steps has the nodes of one of ten", "[scan]") {
  const auto nodes = [](std::int64_t steps) {
    const Tensor xs = weft::arange(steps, {.device = Device::cpu()});
    const Tensor initial = xs[0];
    const std::uint64_t before = weft::engine::Node::births;
    const auto result = scan(running_sum, initial, xs);
    return weft::engine::Node::births - before;
  };
  CHECK(nodes(10'000'000) == nodes(10));
}
