// What the planner makes of loops, and that each form of their kernels gives the bits of the steps run one by one.
#include <weft/weft.h>

#include <cstring>

#include "planning.h"

namespace weft::testing {
namespace {

using Tensors = std::vector<Tensor>;
using Step = std::function<Tensor(const Tensor& state, const Tensor& slice)>;

std::pair<Tensor, Tensor> run(const Step& step, const Tensor& first, const Tensor& x, const ScanOptions& options = {}) {
  return scan(
      [&](const Tensor& state, const Tensor& slice) {
        const Tensor next = step(state, slice);
        return std::pair{next, next};
      },
      first, x, options);
}

Tensor decay(const Tensor& h, const Tensor& x) { return 0.75 * h + x; }

std::vector<std::byte> bits_of(const Tensor& tensor) {
  std::vector<std::byte> bytes(static_cast<std::size_t>(tensor.numel() * size_of(tensor.dtype())));
  tensor.copy_to_host(bytes.data());
  return bytes;
}

void check_against_single_steps(const Step& step, const Tensor& first, const Tensor& x, std::int64_t dim = 0,
                                bool reverse = false) {
  eval({first, x});
  Tensor state = first;
  Tensors history(static_cast<std::size_t>(x.size(dim)));
  for (std::size_t k = 0; k < history.size(); ++k) {
    const std::size_t t = reverse ? history.size() - 1 - k : k;
    history[t] = state = step(state, x.select(dim, t).clone().eval()).eval();
  }
  const ScanOptions options{.dim = dim, .reverse = reverse};
  // Each is read alone, so that each is a plan of its own.
  const Tensor all = run(step, first, x, options).second;
  const Tensor last = run(step, first, x, options).first;
  CHECK((bits_of(all) == bits_of(stack(history, dim))));
  CHECK((bits_of(last) == bits_of(state)));
}

engine::Repetition only_repetition(const Tensors& results) {
  const engine::KernelPlan plan = plan_of(results);
  INFO(engine::describe_plan(plan));
  const auto is_loop = [](const engine::Step& step) { return std::holds_alternative<engine::Repetition>(step); };
  REQUIRE(std::ranges::count_if(plan.steps, is_loop) == 1);
  return std::get<engine::Repetition>(*std::ranges::find_if(plan.steps, is_loop));
}

}  // namespace

TEST_CASE("A pointwise loop is one nest with the work before and after it, along any dim") {
  const std::int64_t dim = GENERATE(0, 1);
  const Tensor x = given({1000, 1000});
  const Tensor gate = given({1000, 1000});
  const Tensor history = run(decay, zeros({1000}), x.exp(), {.dim = dim, .reverse = GENERATE(false, true)}).second;
  const engine::Kernel kernel = only_kernel({history.tanh() * gate});
  CHECK(kernel.nests.size() == 1);
  CHECK(kernel.bytes_read == 8'000'000);
  CHECK(kernel.bytes_written == 4'000'000);
}

TEST_CASE("Two pointwise loops in a row are one nest") {
  const Tensor once = run(decay, zeros({64}), given({5000, 64})).second;
  CHECK(only_kernel({run(decay, ones({64}), once).second}).nests.size() == 1);
}

TEST_CASE("A loop stores only the results that are read, each where its output lies") {
  const auto [last, history] = run(decay, zeros({512}), given({512, 1000}), {.dim = 1});
  CHECK(only_kernel({last}).bytes_written == 2048);
  CHECK(only_kernel({last, history}).bytes_written == 2048 + 2'048'000);

  const auto peak = [](const Tensor& h, const Tensor& x) { return h + x - h.amax(1, {.keepdim = true}); };
  const auto [end, unread] = run(peak, zeros({64, 32}), given({1000, 64, 32}));
  CHECK(only_repetition({end}).outputs.size() == 1);
  CHECK(plan_of({end}).workspace_bytes < 32'000);
}

TEST_CASE("A loop that is stored writes straight into an output that has a first step too") {
  const std::int64_t dim = GENERATE(0, 1);
  const auto step = GENERATE(Step(decay), Step([](const Tensor& h, const Tensor& x) { return h / h.sum() + x; }));
  const Tensor first = given({512});
  const auto [last, history] = run(step, first, given({512, 512}), {.dim = dim});
  CHECK(plan_of({last, cat({first.unsqueeze(dim), history}, dim)}).workspace_bytes < 10'000);
}

TEST_CASE("A loop needs no memory for each step where little is read, or its channels are spelt out") {
  constexpr std::int64_t kSteps = 10'000'000;
  const auto step = GENERATE(Step(decay), Step([](const Tensor& h, const Tensor& x) { return h.roll({1}) + x; }));
  const Tensor history = run(step, zeros({32}), given({kSteps, 1}) * arange(32)).second;
  CHECK(plan_of({history[-1]}).workspace_bytes < 10'000);
  CHECK(plan_of({history[":, 3"]}).workspace_bytes < 10'000);
  CHECK(plan_of({run(step, zeros({2}), given({2, kSteps}), {.dim = 1}).second}).workspace_bytes < 10'000);
  CHECK(plan_of({run(step, zeros({2}), given({kSteps, 2})).second}).workspace_bytes < 10'000);
}

TEST_CASE("A small output is not stacked at the width of the state") {
  const auto body = [](const Tensor& h, const Tensor& x) { return std::pair{decay(h, x), Tensors{h[0], x.sin()}}; };
  const auto [last, outputs] = scan(body, given({65536}), given({1600}));
  CHECK(plan_of({last, outputs[0], outputs[1]}).workspace_bytes < 100'000);
}

TEST_CASE("Small matrices become scalars in registers, with the lanes across their batch") {
  const Tensor transition = given({3, 3});
  const auto step = [&](const Tensor& p, const Tensor& x) { return matmul(matmul(transition, p), transition.t()) + x; };
  const engine::KernelPlan plan = plan_of({run(step, given({256, 3, 3}), given({100, 256, 3, 3})).first});
  CHECK(std::ranges::all_of(plan.steps, [](const auto& x) { return std::holds_alternative<engine::Kernel>(x); }));
  CHECK(std::ranges::any_of(plan.codes, &engine::Code::recurs));
}

TEST_CASE("A small grid is not spelt out where each element would get math functions of its own") {
  const auto step = [](const Tensor& h, const Tensor& x) {
    return (h.roll({1}, {0}) - h).sin() + h.roll({1}, {1}).sin() + x;
  };
  CHECK(only_repetition({run(step, zeros({8, 8}), given({100, 8, 8})).first}).is_within_tiles());
}

TEST_CASE("A loop of one channel leaves its math functions to nests that have lanes") {
  const auto body = [](const Tensor& level, const Tensor& x) {
    const Tensor next = decay(level, x.abs().log());
    return std::pair{next, x * next.exp()};
  };
  const engine::KernelPlan plan = plan_of({scan(body, zeros({}), given({48000})).second});
  for (const engine::Code& code : plan.codes) {
    const auto is_function = [](const auto& x) { return cost_of(x) >= engine::kVerySlow; };
    CHECK_FALSE((code.recurs() && std::ranges::any_of(code.instructions, is_function)));
  }
  CHECK(std::ranges::any_of(plan.codes, &engine::Code::recurs));
}

TEST_CASE("A body that reduces, reads neighbours or multiplies small matrices runs all its steps within a tile") {
  const Tensor w = given({64, 64});
  const auto step =
      GENERATE_COPY(Step([=](const Tensor& h, const Tensor& x) { return (h.unsqueeze(2) + w).logsumexp(1) + x; }),
                    Step([](const Tensor& h, const Tensor& x) { return h.roll({1}, {1}) - h + x; }),
                    Step([](const Tensor& h, const Tensor& x) {
                      return (h.view({-1, 4, 16}) * matmul(h.view({-1, 4, 16}), x[":, :16, None"])).flatten(1);
                    }),
                    Step([=](const Tensor& h, const Tensor& x) { return (linear(h, w) + x).tanh(); }));
  const Tensor x = given({500, 256, 64});
  const Tensor result = run(step, zeros({256, 64}), x.sin()).second.exp() * x;
  const engine::Repetition loop = only_repetition({result});
  REQUIRE(loop.is_within_tiles());
  CHECK(element_count(std::get<engine::Kernel>(loop.body->steps.at(0)).tile_counts) >= 8);
  // The two halves of the state and a copy of w, but neither the sines nor the history.
  CHECK(plan_of({result}).workspace_bytes < 200'000);
}

TEST_CASE("A state that is a transposed product reaches other tiles at each step") {
  const Tensor w = (randn({256, 256}) / 16).eval();
  const auto step = [&](const Tensor& h, const Tensor&) { return matmul(h, w).t(); };
  check_against_single_steps(step, randn({256, 256}), zeros({5, 1}));
}

TEST_CASE("A body whose parts need each other ends each step everywhere, and says so") {
  const auto step = [](const Tensor& h, const Tensor& x) { return h.roll({1}) + x; };
  const Tensor last = run(step, zeros({1 << 20}), given({100, 1 << 20})).first;
  CHECK_FALSE(only_repetition({last}).is_within_tiles());
  CHECK_THAT(engine::describe_plan(plan_of({last})), Catch::Contains("needs other parts of the step before"));
}

TEST_CASE("Another length of a loop compiles nothing") {
  const std::int64_t dim = GENERATE(0, 1);
  const std::int64_t channels = GENERATE(1, 24, 700);
  const auto step = GENERATE(Step(decay), Step([](const Tensor& h, const Tensor& x) { return h / h.sum() + x; }));
  const auto compiles_for = [&](std::int64_t steps) {
    const Tensor x = rand(dim == 0 ? Shape{steps, channels} : Shape{channels, steps}).eval();
    const std::int64_t before = stats().compiled;
    const auto [last, history] = run(step, ones({channels}), x, {.dim = dim});
    eval({last, history});
    return stats().compiled - before;
  };
  compiles_for(10);
  CHECK(compiles_for(11) == 0);
  CHECK(compiles_for(20'000) == 0);
}

TEST_CASE("Nor does it for the work that a loop of one channel leaves to other nests") {
  const auto step = [](const Tensor& h, const Tensor& x) {
    const Tensor next = 0.5 * h + x.sin();
    return std::pair{next, next.tanh()};
  };
  const auto compiles_for = [&](std::int64_t steps) {
    const std::int64_t before = stats().compiled;
    const Plan plan([&](const Tensor& x) { return scan(step, zeros({}), x).second; }, {{DType::Float32, {steps}}});
    return stats().compiled - before;
  };
  compiles_for(10);
  CHECK(compiles_for(10'000'000) == 0);
}

TEST_CASE("A loop whose steps lie side by side gives the bits of single steps", "[one-value]") {
  const DType dtype = GENERATE(DType::Float32, DType::Float64, DType::BFloat16, DType::Int8);
  const bool reverse = GENERATE(false, true);
  const auto step = [](const Tensor& h, const Tensor& x) { return minimum(h, x) * x + x; };
  for (const Shape& shape : {Shape{1, 70}, {2, 9}, {5, 131}, {77, 64}, {77, 67}}) {
    INFO(name_of(dtype) << " " << to_string(shape));
    const Tensor x = (3 * randn(shape)).to(dtype);
    check_against_single_steps(step, x[":, 1"].clone(), x, 1, reverse);
  }
  const Tensor planes = (3 * randn({37, 41, 3})).to(dtype);
  const auto turn = [&](const Tensor& h, const Tensor& x) { return step(h.roll({1}, {1}), x); };
  check_against_single_steps(turn, planes[":, 1"].clone(), planes, 1, reverse);
}

TEST_CASE("A loop with a plan for its body gives the bits of single steps", "[one-value]") {
  const std::int64_t rows = GENERATE(1, 6, 70);
  const std::int64_t width = GENERATE(17, 72);
  const DType dtype = GENERATE(DType::Float32, DType::Float64);
  const Tensor w = (randn({width, width}, {.dtype = dtype}) / 8).eval();
  const Tensor x = randn({5, rows, width}, {.dtype = dtype});
  for (const Step& step : std::vector<Step>{
           [&](const Tensor& h, const Tensor& v) { return (h.unsqueeze(2) + w).logsumexp(1) + v; },
           [&](const Tensor& h, const Tensor& v) { return (linear(h, w) + v).tanh(); },
           [](const Tensor& h, const Tensor& v) { return cat({v[":, :1"], h.diff({.n = 2}), h[":, -1:"]}, 1) / 4 + v; },
           [](const Tensor& h, const Tensor& v) { return (h + v).sort().values.cumsum(1) / 9; }}) {
    check_against_single_steps(step, x[0].clone(), x, 0, rows == 6);
  }
}

}  // namespace weft::testing
