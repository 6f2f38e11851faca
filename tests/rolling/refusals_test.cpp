// What stays unrolled, what explain says about it, and what finding that out costs.
#include <runtime/compile.h>

#include <bit>
#include <map>
#include <random>

#include "helpers.h"

namespace weft::testing {
namespace {

void check_refused(const Tensor& result, const std::string& reason) {
  const Rolled rolled({result});
  CHECK(rolled.graph.outputs[0].node == rolled.unrolled.outputs[0].node);
  CHECK_THAT(rolled.notes(), ContainsSubstring("not rolled") && ContainsSubstring(reason));
}

}  // namespace

TEST_CASE("A few steps stay as they are") {
  Tensor h = sample({4});
  for (int t = 0; t < 8; ++t) h = tanh(h + 1);
  check_refused(h, "8 steps of 2 ops, since they are too few");
  check_refused(anova(sample({256, 39, 64}), 24), "shapes");
  Tensor field = sample({512, 512});
  for (int t = 0; t < 20; ++t) field = field + field.roll({1}, {0});
  check_refused(field, "few steps over large tensors");
}

TEST_CASE("Layers with weights of their own are not copied together") {
  Tensor h = sample({8, 64});
  for (int layer = 0; layer < 24; ++layer) h = h.matmul(sample({64, 64})).relu();
  check_refused(h, "a large tensor of its own");
}

TEST_CASE("A large state with a small write is left to be written in place") {
  const Tensor moving = sample({64, 256});
  for (int t = 0; t < 40; ++t) moving[t] = moving.sum(0);
  check_refused(moving, "the place of a write moves");

  const Tensor table = sample({4096, 16});
  const Tensor rows = (arange(40) * 7).eval();
  for (int t = 0; t < 40; ++t) table("{}", rows("{}:{}", t, t + 1)) = table("{}", rows("{}:{}", 39 - t, 40 - t)) * 2;
  check_refused(table, "copy much, and change little");
}

TEST_CASE("A shrinking state and a moving read are told") {
  Tensor values = sample({64});
  for (int t = 0; t < 40; ++t) values = 0.5 * (values["1:"] + values[":-1"]);
  check_refused(values, "shapes or dtypes change");
  Tensor state = sample({64});
  for (int t = 0; t < 40; ++t) state = state * state[t];
  check_refused(state, "reads a moving part");
}

TEST_CASE("Rolling adds no fault, and loses none") {
  const Tensor divisors = ones({40, 3}, {.dtype = DType::Int64});
  divisors[30] = 0;
  divisors.eval();
  const auto quotients = [&] {
    Tensors list{full({3}, 7)};
    for (const Tensor& divisor : divisors.unbind()) list.push_back(list.back().floor_divide(divisor) + 1);
    return stack(list);
  };
  CHECK(Rolled({quotients()}).loops.size() == 1);
  CHECK_THROWS_WITH(quotients().eval(), ContainsSubstring("division by zero"));
  CHECK(quotients()["20, 1"].item<int>() == 27);

  // Only the last step is left out of a sum of the quotients that the loop would compute.
  Tensor total = zeros({3}, {.dtype = DType::Int64});
  Tensors totals;
  for (std::int64_t t = 0; t <= 30; ++t) {
    totals.push_back(total * 2);
    total = total + divisors[0].floor_divide(divisors[t]);
  }
  const Tensor stacked = stack(totals);
  CHECK(Rolled({stacked}).loops.size() == 1);
  CHECK(stacked.sum().item<int>() == 3 * 30 * 31);

  Tensors each;
  for (const Tensor& divisor : divisors.unbind()) each.push_back(divisors[0].floor_divide(divisor));
  check_refused(stack(each)[":, :2"].flatten()[":60"], "can fault");
}

TEST_CASE("explain tells what was rolled, and shows the pass") {
  const engine::Graph graph = capture_of({running_product(sample({4, 100}))}).graph;
  const auto text = [&](Device device, runtime::Emit form) { return runtime::explain(graph, {}, device, form); };
  CHECK_THAT(text(Device::cpu(), runtime::Emit::Plan), ContainsSubstring("rolled into a loop: 99 steps of 1 op"));
  CHECK_THAT(text(Device::cpu(), runtime::Emit::Passes), ContainsSubstring("roll_loops, "));
  CHECK_THAT(text(Device::reference(), runtime::Emit::Plan), !ContainsSubstring("loop"));
}

TEST_CASE("A graph with no repetition is not even traced") {
  CHECK(Rolled({anova(sample({4, 10, 16}))}).report.effort == 0);
}

TEST_CASE("Finding loops takes linear time, whatever the graph") {
  const Tensor x = sample({64, 4});
  const auto chain = [&](const std::function<int(int)>& choice) {
    return [&x, choice](int ops) {
      Tensors values(1, x[0]);
      for (int i = 0; i < ops; ++i) {
        const int chosen = choice(i);
        const Tensor& last = values.back();
        const Tensor other = chosen < 2 ? Tensor(x[i % 64]) : values[static_cast<std::size_t>(std::max(i - chosen, 0))];
        values.push_back(chosen == 1 ? last * other : last + other);
      }
      return values.back();
    };
  };
  std::mt19937 random(1);
  const std::map<std::string, std::function<Tensor(int)>> programs{
      {"one loop", chain([](int) { return 0; })},
      {"Thue and Morse's word", chain([](int i) { return std::popcount(static_cast<unsigned>(i)) % 2; })},
      {"loops in loops in loops", chain([](int i) { return (i % 13 == 0) ^ (i % 169 == 0) ^ (i % 2197 == 0); })},
      {"steps that are just too few", chain([&](int i) { return i % 12 == 11 && random() % 2 == 0; })},
      {"like ops with random lags", chain([&](int) { return 2 + static_cast<int>(random() % 50); })},
      {"like ops that read ever further back", chain([](int i) { return 2 + i / 2; })},
      {"a long lag", chain([](int) { return 100; })},
  };
  const runtime::KeepPending whole;
  for (const auto& [name, program] : programs) {
    INFO(name);
    for (const int ops : {2000, 20'000}) {
      const Tensor result = program(ops);
      const std::uint64_t births_before = engine::Node::births;
      const Rolled rolled({result});
      CHECK(rolled.report.effort <= 100 * ops);
      CHECK(engine::Node::births - births_before <= 25U * static_cast<unsigned>(ops));
    }
  }
}

}  // namespace weft::testing
