// The ways in which people write loops: what each is rolled into, what that costs, and that no bit changes.
#include <engine/plan.h>

#include <map>

#include "helpers.h"

namespace weft::testing {
namespace {

using Loops = std::vector<std::string>;
using Step = const std::function<void(const Tensors&)>&;

struct Form {
  std::string name;
  /// Of `x`, which is [steps, 6, 5]. It shows `step` the values of each step.
  std::function<Tensors(const Tensor& x, Step step)> program;
  /// For 40 steps.
  Loops loops;
  /// What is left outside the loops, as Rolled counts it.
  std::int64_t ops = 0;
  std::int64_t widest = 0;
  /// At most, as Costs counts them.
  std::int64_t kernels = 1;
};

Tensors recurrence(const Tensors& slices, Step step) {
  Tensors values;
  for (const Tensor& slice : slices) {
    values.push_back(tanh((values.empty() ? zeros_like(slice) : values.back()) + slice));
    step({values.back()});
  }
  return values;
}

Tensors reversed(Tensors values) {
  std::ranges::reverse(values);
  return values;
}

const std::string kPlain = "40: 1 states, 1 in, 1 out";

std::vector<Form> ways_to_collect() {
  return {
      {"stack", [](const Tensor& x, Step step) { return Tensors{stack(recurrence(x.unbind(), step))}; }, {kPlain}},
      {"stack last",
       [](const Tensor& x, Step step) { return Tensors{stack(recurrence(x.unbind(), step), 2)}; },
       {kPlain}},
      {"cat of rows", [](const Tensor& x, Step step) { return Tensors{cat(recurrence(x.split(1), step))}; }, {kPlain}},
      {"cat of blocks",
       [](const Tensor& x, Step step) { return Tensors{cat(recurrence(x.unbind(), step), 1)}; },
       {kPlain}},
      {"a flipped list",
       [](const Tensor& x, Step step) { return Tensors{stack(reversed(recurrence(x.unbind(), step)))}; },
       {kPlain}},
      {"part of a list",
       [](const Tensor& x, Step step) {
         const Tensors all = recurrence(x.unbind(), step);
         Tensors some;
         for (std::size_t t = 5; t < all.size(); t += 2) some.push_back(all[t]);
         return Tensors{stack(some)};
       },
       {kPlain}},
      {"the last value",
       [](const Tensor& x, Step step) { return Tensors{recurrence(x.unbind(), step).back()}; },
       {"40: 1 states, 1 in, 0 out"}},
      {"the last row of a stack",
       [](const Tensor& x, Step step) { return Tensors{stack(recurrence(x.unbind(), step))[-1]}; },
       {"40: 1 states, 1 in, 0 out"}},
      {"slice assignment",
       [](const Tensor& x, Step step) {
         const Tensor out = zeros_like(x);
         out[0] = x[0];
         for (std::int64_t t = 1; t < x.size(0); ++t) {
           out[t] = out[t - 1] * x[t];
           step({out});
         }
         return Tensors{out};
       },
       {"39: 1 states, 1 in, 1 out"},
       0,
       3},
      {"two planes of one tensor",
       [](const Tensor& x, Step step) {
         const Tensor out = zeros({x.size(0), 2, 6, 5});
         Tensor speed = zeros_like(x[0]);
         Tensor place = speed;
         for (std::int64_t t = 0; t < x.size(0); ++t) {
           speed = speed - place * x[t];
           place = place + speed;
           out("{}, 0", t) = place;
           out("{}, 1", t) = speed + 1;
           step({speed, place});
         }
         return Tensors{out};
       },
       {"40: 2 states, 1 in, 2 out"},
       0,
       3},
      {"rows that are read across their pieces",
       [](const Tensor& x, Step step) {
         const Tensor table = x.clone();
         for (std::int64_t t = 1; t < x.size(0); ++t) {
           table("{}, 1:", t) = minimum(table("{}, 1:", t - 1), table("{}, :-1", t - 1)) + x("{}, 1:", t);
           step({table});
         }
         return Tensors{table};
       },
       {"39: 1 states, 2 in, 1 out"},
       1,
       2},
      {"growth by cat",
       [](const Tensor& x, Step step) {
         Tensor out = zeros({1, 6, 5});
         for (const Tensor& slice : x.split(1)) step({out = cat({out, tanh(out["-1:"] + slice)})});
         return Tensors{out};
       },
       {kPlain},
       0,
       2},
      {"growth at the front",
       [](const Tensor& x, Step step) {
         Tensor out = zeros({1, 6, 5});
         for (const Tensor& slice : reversed(x.split(1))) step({out = cat({tanh(out[":1"] + slice), out})});
         return Tensors{out};
       },
       {"40 reversed: 1 states, 1 in, 1 out"},
       0,
       2},
      {"a probe of a state",
       [](const Tensor& x, Step step) {
         Tensors probes;
         for (const Tensor& value : recurrence(x.unbind(), step)) probes.push_back(value["2, 3"]);
         return Tensors{stack(probes)};
       },
       {kPlain}},
  };
}

std::vector<Form> ways_to_step() {
  return {
      {"in place",
       [](const Tensor& x, Step step) {
         const Tensor u = x[0].clone();
         for (const Tensor& slice : x.unbind()) {
           u[":, 1:-1"] += 0.25 * u.diff({.n = 2, .dim = 1});
           u[":, 0"] = slice[":, 0"];
           step({u});
         }
         return Tensors{u};
       },
       {"40: 1 states, 1 in, 0 out"}},
      {"several lags",
       [](const Tensor& x, Step step) {
         Tensors y(3, zeros_like(x[0]));
         for (const Tensor& slice : x.unbind()) step({y.emplace_back(slice + 0.5 * y.end()[-1] - 0.25 * y.end()[-3])});
         return Tensors{stack(Tensors(y.begin() + 3, y.end()))};
       },
       {"40: 3 states, 1 in, 1 out"}},
      {"numbers that change, repeat, and are zero",
       [](const Tensor& x, Step step) {
         Tensor h = x[0];
         for (std::int64_t t = 0; t < x.size(0); ++t) step({h = h * 0.5 + static_cast<double>(t % 3) / 2});
         return Tensors{h};
       },
       {"40: 1 states, 1 in, 0 out"},
       0,
       -1},
      {"strides",
       [](const Tensor& x, Step step) { return Tensors{stack(recurrence(x["::2"].unbind(), step))}; },
       {"20: 1 states, 1 in, 1 out"}},
      {"backwards",
       [](const Tensor& x, Step step) { return Tensors{stack(reversed(recurrence(reversed(x.unbind()), step)))}; },
       {"40 reversed: 1 states, 1 in, 1 out"}},
      {"a computed sequence",
       [](const Tensor& x, Step step) { return Tensors{stack(recurrence(x.exp().unbind(), step))}; },
       {kPlain},
       1},
      {"a sequence that each step computes again",
       [](const Tensor& x, Step step) {
         Tensor h = zeros({30});
         for (std::int64_t t = 0; t < x.size(0); ++t) step({h = tanh(h + x.exp().view({-1, 30})[t])});
         return Tensors{h};
       },
       {"40: 1 states, 1 in, 0 out"},
       1},
      {"first and last steps that differ",
       [](const Tensor& x, Step step) {
         Tensors y{x[0].sin()};
         for (std::int64_t t = 1; t < x.size(0) - 1; ++t) step({y.emplace_back(y.back() * x[t] + 1)});
         y.push_back(y.back() - x[-1]);
         return Tensors{stack(y)};
       },
       {"38: 1 states, 1 in, 1 out"},
       2,
       3},
      {"a last step whose state nobody reads",
       [](const Tensor& x, Step step) {
         Tensor h = x[0];
         Tensors out;
         for (const Tensor& slice : x.unbind()) {
           const Tensor sum = h + slice;
           h = sum * 0.5;
           step({h, out.emplace_back(sum > 0)});
         }
         return Tensors{stack(out)};
       },
       {kPlain}},
      {"a first state that is read in parts",
       [](const Tensor& x, Step step) {
         Tensor row = x["0, 1"];
         for (const Tensor& slice : x.unbind()) step({row = cat({slice["0, :1"], row["1:"] + row[":-1"]})});
         return Tensors{row};
       },
       {"40: 1 states, 1 in, 0 out"}},
      {"layers",
       [](const Tensor& x, Step step) {
         Tensors h(3, zeros_like(x[0]));
         for (Tensor below : x.unbind()) {
           for (std::size_t layer = 0; layer < h.size(); ++layer) {
             below = h[layer] = tanh(below + h[layer].matmul(x("{}, :5", layer)));
           }
           step(h);
         }
         return h;
       },
       {"40: 3 states, 1 in, 0 out"}},
      {"a scan in each step",
       [](const Tensor& x, Step step) {
         Tensor h = x["0, 0"];
         const auto inner = [](const Tensor& sum, const Tensor& row) { return std::pair{tanh(sum + row), sum}; };
         for (const Tensor& slice : x.unbind()) step({h = scan(inner, h, slice).first});
         return Tensors{h};
       },
       {"40: 1 states, 1 in, 0 out"},
       0,
       0,
       3},
      {"a sort, a gather and a reduction",
       [](const Tensor& x, Step step) {
         Tensor h = x[0];
         for (const Tensor& slice : x.unbind()) {
           const auto [values, order] = h.sort();
           step({h = slice.gather(1, order) + values.softmax(1)});
         }
         return Tensors{h};
       },
       {"40: 1 states, 1 in, 0 out"},
       0,
       0,
       4},
  };
}

std::vector<Form> loops_in_a_row() {
  return {
      {"the same order",
       [](const Tensor& x, Step step) { return Tensors{stack(recurrence(recurrence(x.unbind(), step), step))}; },
       {kPlain, kPlain}},
      {"the opposite order",
       [](const Tensor& x, Step step) {
         return Tensors{stack(reversed(recurrence(reversed(recurrence(x.unbind(), step)), step)))};
       },
       {kPlain, "40 reversed: 1 states, 1 in, 1 out"}},
      {"cheap values are computed again from the states",
       [](const Tensor& x, Step step) {
         Tensor h = x[0];
         std::vector<Tensors> kept;
         for (const Tensor& slice : x.unbind()) {
           const Tensor gate = sigmoid(h + slice);
           const Tensor update = tanh(h - slice);
           step(kept.emplace_back(Tensors{gate, update, h = gate * update}));
         }
         Tensor total = zeros_like(h);
         for (std::size_t t = kept.size(); t-- > 1;) step({total = total * kept[t][0] + kept[t][1]});
         return Tensors{total, h};
       },
       {kPlain, "39 reversed: 1 states, 2 in, 0 out"}},
      {"a list of slices that a loop computes first",
       [](const Tensor& x, Step step) {
         Tensors drives;
         for (const Tensor& slice : x.unbind()) drives.push_back(slice.exp());
         return Tensors{stack(recurrence(drives, step))};
       },
       {kPlain}},
      {"elimination and substitution in one tensor",
       [](const Tensor& x, Step step) {
         const Tensor d = x.clone();
         for (std::int64_t t = 1; t < x.size(0); ++t) {
           d[t] -= 0.5 * d[t - 1];
           step({d});
         }
         for (std::int64_t t = x.size(0) - 2; t >= 0; --t) {
           d[t] = tanh(d[t] + d[t + 1]);
           step({d});
         }
         return Tensors{d};
       },
       {"39: 1 states, 1 in, 1 out", "38 reversed: 1 states, 1 in, 1 out"},
       2,
       4},
  };
}

struct Costs {
  std::int64_t kernels = 0;
  std::int64_t nests = 0;
  std::int64_t bytes = 0;
};

/// A body's kernels and nests count once.
void add_costs(const engine::KernelPlan& plan, Costs& costs) {
  for (const engine::Step& step : plan.steps) {
    if (const auto* repetition = std::get_if<engine::Repetition>(&step)) {
      add_costs(*repetition->body, costs);
      continue;
    }
    ++costs.kernels;
    if (const auto* kernel = std::get_if<engine::Kernel>(&step)) costs.nests += std::ssize(kernel->nests);
  }
}

Costs costs_of(const engine::Graph& graph) {
  const engine::KernelPlan plan = make_plan(graph, {});
  Costs costs{.bytes = plan.workspace_bytes};
  add_costs(plan, costs);
  return costs;
}

void check_forms(const std::vector<Form>& forms) {
  const auto nothing = [](const Tensors&) {};
  const Tensor x = sample({40, 6, 5});
  const Tensor longer = sample({160, 6, 5});
  for (const Form& form : forms) {
    INFO(form.name);
    const Tensors results = form.program(x, nothing);
    const Rolled rolled(results);
    INFO(rolled.notes());
    CHECK(rolled.loops == form.loops);
    CHECK(rolled.ops == form.ops);
    if (form.widest >= 0) CHECK(rolled.widest == form.widest);

    const Tensors stepped = form.program(x, [](const Tensors& values) { eval(values); });
    eval(results);
    for (std::size_t i = 0; i < results.size(); ++i) {
      CHECK((results[i].to_vector<float>() == stepped[i].to_vector<float>()));
    }
    const Costs costs = costs_of(rolled.graph);
    CHECK(costs.kernels <= form.kernels);
    CHECK(costs.nests <= form.kernels + 2);
    CHECK(costs.bytes <= (form.kernels == 1 ? 0 : x.numel() * 4));
    const Costs more = costs_of(Rolled(form.program(longer, nothing)).graph);
    CHECK(more.kernels == costs.kernels);
    CHECK(more.nests == costs.nests);
  }
}

}  // namespace

TEST_CASE("Each way to collect the steps' values is one view of a loop's result", "[bits]") {
  check_forms(ways_to_collect());
}
TEST_CASE("Each way to step is one loop", "[bits]") { check_forms(ways_to_step()); }
TEST_CASE("A second loop reads the stacks of the first", "[bits]") { check_forms(loops_in_a_row()); }

TEST_CASE("The recurrences of the benchmark leave no step outside their loops") {
  const std::map<std::string, std::string> expected{
      {"running_product", "511: 1 states, 1 in, 1 out"}, {"biquad", "4000: 2 states, 3 in, 1 out"},
      {"spiking_neurons", "400: 1 states, 1 in, 1 out"}, {"rwkv_wkv", "512: 3 states, 2 in, 1 out"},
      {"crf_partition", "255: 1 states, 1 in, 0 out"},   {"heston_call", "252: 2 states, 2 in, 0 out"},
      {"heated_rods", "1000: 1 states, 1 in, 0 out"},    {"gru", "400: 1 states, 3 in, 1 out"}};
  const runtime::KeepPending whole;
  for (const Recurrence& recurrence : recurrences()) {
    INFO(recurrence.name);
    const Rolled rolled({recurrence.function(recurrence.inputs())});
    CHECK(rolled.loops == Loops{expected.at(recurrence.name)});
    CHECK(rolled.widest <= 3);
  }
}

TEST_CASE("Loops over the cells of a table become a loop in a loop") {
  const Tensor cost = sample({40, 40, 3});
  const Tensor table = full({41, 41, 3}, 1e9);
  table["0, 0"] = 0;
  for (int i = 1; i <= 40; ++i) {
    for (int j = 1; j <= 40; ++j) {
      const Tensor best =
          minimum(minimum(table("{}, {}", i - 1, j), table("{}, {}", i, j - 1)), table("{}, {}", i - 1, j - 1));
      table("{}, {}", i, j) = cost("{}, {}", i - 1, j - 1) + best;
    }
  }
  const Rolled rolled({table["-1, -1"]});
  CHECK(rolled.loops.size() <= 4);
  CHECK(rolled.ops <= 12);
}

TEST_CASE("A loop that writes some rows of a large tensor does so in its buffer") {
  const Tensor table = sample({65'536, 64});
  const Tensor expected = table.clone();
  const auto run = [](const Tensor& rows, bool evaluates_each) {
    for (int t = 100; t < 140; ++t) {
      rows[t] = 0.5 * rows[t - 1] + rows[t + 1] - rows[t];
      if (evaluates_each) rows.eval();
    }
  };
  run(expected, true);
  run(table, false);
  CHECK(Rolled({table}).loops.size() == 1);
  const std::uint64_t bytes_before = runtime::Storage::bytes_made;
  CHECK(cost_of([&] { table.eval(); }).kernels <= 3);
  CHECK(runtime::Storage::bytes_made == bytes_before);
  CHECK((table.to_vector<float>() == expected.to_vector<float>()));
}

TEST_CASE("A large state is stacked only as far as it is read") {
  const Tensor start = sample({512, 256});
  const auto stacked_bytes = [&](const std::function<void(int, const Tensor&, Tensors&)>& keep) {
    Tensor u = start;
    Tensors kept;
    for (int t = 0; t < 200; ++t) keep(t, u = u + u.roll({1}, {0}), kept);
    const Rolled rolled({stack(kept)});
    CHECK(rolled.ops == 0);
    std::int64_t bytes = 0;
    for (const engine::NodePtr& loop : loops_of(rolled.graph)) {
      for (const auto& [dtype, shape] : result_types(*loop)) bytes += element_count(shape) * size_of(dtype);
    }
    return bytes;
  };
  constexpr std::int64_t kState = 512 * 256 * 4;
  CHECK(stacked_bytes([](int, const Tensor& u, Tensors& kept) { kept.push_back(u[7]); }) == kState + 200 * 256 * 4);
  CHECK(stacked_bytes([](int t, const Tensor& u, Tensors& kept) {
          if (t % 50 == 49) kept.push_back(u);
        }) == 4 * kState);
  CHECK(stacked_bytes([](int t, const Tensor& u, Tensors& kept) {
          if (t % 4 == 3) kept.push_back(u);
        }) == 51 * kState);
}

}  // namespace weft::testing
