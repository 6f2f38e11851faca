// Plans of graph files: which buffer is which, and state.
#include <fmt/format.h>
#include <weft/weft.h>

#include <algorithm>
#include <numeric>
#include <thread>

#include "support/catch.h"

namespace {

using namespace weft;
using Floats = std::vector<float>;
using Texts = std::vector<std::string>;

void run(const Plan& plan, const std::vector<ConstBuffer>& inputs, const std::vector<Buffer>& outputs) {
  std::vector<char> workspace(plan.workspace_bytes(inputs, outputs));
  plan.run(inputs, outputs, {workspace.data(), workspace.size()});
}

std::string input(const char* name, const char* shape, const char* dtype = "float32") {
  return fmt::format(R"("{}": {{"dtype": "{}", "shape": {}}})", name, dtype, shape);
}

GraphFile graph_of(const Texts& inputs, const std::string& nodes, const Texts& outputs) {
  return GraphFile::parse(fmt::format(R"({{"weft": 1, "inputs": {{{}}}, "nodes": [{}], "outputs": {{{}}}}})",
                                      fmt::join(inputs, ","), nodes, fmt::join(outputs, ",")));
}

std::vector<GraphFile> in_every_key_order(Texts inputs, const std::string& nodes, Texts outputs) {
  std::vector<GraphFile> graphs;
  std::ranges::sort(inputs);
  std::ranges::sort(outputs);
  do {
    graphs.push_back(graph_of(inputs, nodes, outputs));
  } while (std::ranges::next_permutation(inputs).found || std::ranges::next_permutation(outputs).found);
  return graphs;
}

const std::string kDifference = R"({"id": "y", "op": "sub", "args": ["%x", "%b"]})";
const std::string kY = R"("y": "%y")";

/// total += table[at], through a view.
GraphFile running_total() {
  return graph_of({input("total", "[1]"), input("table", "[2]"), input("at", "[1]", "int64")},
                  R"({"id": "step", "op": "gather", "args": ["%table", 0, "%at"]},
                     {"id": "alias", "op": "view", "args": ["%total", [1, 1]]},
                     {"op": "add_", "args": ["%alias", "%step"]},
                     {"id": "total", "op": "neg", "args": ["%total"]}, {"id": "y", "op": "neg", "args": ["%total"]})",
                  {kY});
}

float step(const Plan& plan, std::int64_t at = 0) {
  float y = 0;
  run(plan, {{&at, {1}}}, {{&y, {1}}});
  return y;
}

}  // namespace

TEST_CASE("Inputs that look alike need names, whatever the order of the keys", "[plan][binding]") {
  const Floats x{5, 7};
  const Floats b{1, 2};
  for (const GraphFile& graph : in_every_key_order({input("x", "[2]"), input("b", "[2]")}, kDifference, {kY})) {
    Floats y(2);
    CHECK_THROWS_WITH(run(Plan(graph), {{x.data(), {2}}, {b.data(), {2}}}, {{y.data(), {2}}}),
                      ContainsSubstring("'x'") && ContainsSubstring("'b'") && ContainsSubstring("GraphFile::bind"));
    CHECK(y == Floats{0, 0});
    run(Plan(graph.bind({"x", "b"}, {})), {{x.data(), {2}}, {b.data(), {2}}}, {{y.data(), {2}}});
    CHECK(y == Floats{4, 5});
    run(Plan(graph, {{"x", tensor(b)}}, {}), {{x.data(), {2}}}, {{y.data(), {2}}});
    CHECK(y == Floats{-4, -5});
  }
}

TEST_CASE("Outputs that look alike need names, and those that are left out are not computed", "[plan][binding]") {
  const std::string nodes = R"({"id": "y", "op": "neg", "args": ["%x"]})";
  const float x = 3;
  for (const GraphFile& graph : in_every_key_order({input("x", "[]")}, nodes, {kY, R"("same": "%x")"})) {
    Floats out(2);
    const std::vector<Buffer> outputs{{out.data(), {}}, {&out[1], {}}};
    CHECK_THROWS_WITH(run(Plan(graph), {{&x, {}}}, outputs), ContainsSubstring("tells the outputs"));
    run(Plan(graph.bind({}, {"y", "same"})), {{&x, {}}}, outputs);
    CHECK(out == Floats{-3, 3});
    CHECK(Plan(graph.bind({}, {"y"})).outputs().size() == 1);
    CHECK(graph.bind({}, {"y"}).run({{"x", ones({})}}).size() == 1);
  }
}

TEST_CASE("Dtypes, shapes and shared sizes tell buffers apart, whatever the order of the keys", "[plan][binding]") {
  const Texts inputs{input("x", R"(["n", "k"])"), input("w", R"(["k", "m"])"), input("b", "[]")};
  const std::string nodes = R"({"id": "x", "op": "matmul", "args": ["%x", "%w"]},)" + kDifference;
  const Floats x{1, 2};
  const Floats w{1, 2, 3, 4, 5, 6};
  const float b = 1;
  for (const GraphFile& graph : in_every_key_order(inputs, nodes, {kY, R"("b": "%b")"})) {
    const Plan plan(graph, {{kFloat, {1, 2}}, {kFloat, {2, 3}}, {kFloat, {}}}, {.device = Device::reference()});
    Floats out(4);
    run(plan, {{x.data(), {1, 2}}, {w.data(), {2, 3}}, {&b, {}}}, {{out.data(), {1, 3}}, {&out[3], {}}});
    CHECK(out == Floats{8, 11, 14, 1});
    CHECK_THROWS_WITH(Plan(graph, {{kFloat, {3, 2}}, {kFloat, {2, 3}}, {kFloat, {}}}),
                      ContainsSubstring("tells the inputs 'w' and 'x' apart"));
  }
}

TEST_CASE("Many inputs that look alike are refused quickly", "[plan][binding]") {
  Texts inputs{input("z", R"(["z0", "z0"])")};
  std::vector<TensorSpec> specs{{kFloat, {1, 2}}};
  for (int i = 0; i < 20; ++i) {
    inputs.push_back(input(fmt::format("x{}", i).c_str(), fmt::format(R"(["n{}"])", i).c_str()));
    specs.push_back({kFloat, {i + 1}});
  }
  CHECK_THROWS_WITH(Plan(graph_of(inputs, "", {}), specs), ContainsSubstring("GraphFile::bind"));
}

TEST_CASE("A binding names each input or output at most once", "[plan][binding]") {
  const GraphFile graph = graph_of({input("x", "[2]"), input("b", "[2]")}, kDifference, {kY});
  CHECK_THROWS_WITH(graph.bind({"x", "x"}, {}), ContainsSubstring("'x' is named twice"));
  CHECK_THROWS_WITH(graph.bind({}, {"x"}), ContainsSubstring("no output 'x'"));
  CHECK_THROWS_WITH(Plan(graph.bind({"x"}, {})), ContainsSubstring("input 'b' (float32 [2]) is missing"));
}

TEST_CASE("A recording's graph keeps the order of its function", "[plan][binding]") {
  const auto function = [](const Tensor& x, const Tensor& b) { return std::vector<Tensor>{x - b, x * b}; };
  const Plan plan(record(function, {{kFloat, {}}, {kFloat, {}}}, {.input_names = {"x", "b"}}).graph());
  Floats values{5, 2, 0, 0};
  run(plan, {{values.data(), {}}, {&values[1], {}}}, {{&values[2], {}}, {&values[3], {}}});
  CHECK(values == Floats{5, 2, 3, 10});
}

TEST_CASE("A checkpoint's dotted names serve as a graph's", "[plan][binding]") {
  const GraphFile graph = graph_of({input("_0_fc_bias", "[]")}, "", {R"("y": "%_0_fc_bias")"});
  CHECK(graph.run({{"0.fc.bias", ones({})}}).at("y").item<float>() == 1);
  CHECK(Plan(graph, {{"0.fc.bias", ones({})}}, {}).inputs().empty());
  CHECK_THROWS_WITH(graph.run({{"0.fc.bias", ones({})}, {"0.fc_bias", ones({})}}), ContainsSubstring("both '0.fc"));
  CHECK(graph.run({{"0.fc.bias", ones({})}, {"_0_fc_bias", zeros({})}}).at("y").item<float>() == 0);
}

TEST_CASE("A weight that the graph writes to advances from run to run", "[plan][state]") {
  const NamedTensors weights{{"total", zeros({1})}, {"table", tensor({1.0, 10.0})}};
  const Plan plan(running_total(), weights, {}, {.device = GENERATE(Device::cpu(), Device::reference())});
  REQUIRE((plan.inputs().size() == 1 && plan.outputs().size() == 1));
  CHECK(Floats{step(plan), step(plan), step(plan)} == Floats{1, 2, 3});
  CHECK(weights.at("total").item<float>() == 0);

  const NamedTensors saved = plan.state();
  CHECK(saved.size() == 1);
  const Plan branch = plan.with_state();
  CHECK(step(Plan(plan), 1) == 13);
  CHECK(step(plan) == 14);
  CHECK(step(branch) == 4);
  CHECK(saved.at("total").item<float>() == 3);
  CHECK(step(plan.with_state({{"total", ones({1})}})) == 2);

  CHECK_THROWS_WITH(step(plan, 2), ContainsSubstring("index 2"));
  CHECK_THROWS_WITH(run(plan, {}, {}), ContainsSubstring("1 inputs and 1 outputs"));
  CHECK(step(plan) == 15);
  CHECK_THROWS_WITH(plan.with_state(weights), ContainsSubstring("'table' is not in its state, which is [total]"));
  CHECK_THROWS_WITH(plan.with_state({{"total", ones({2})}}), ContainsSubstring("was planned as float32 [1]"));
}

TEST_CASE("Threads that share a plan's state take turns", "[plan][state]") {
  const Plan plan(running_total(), {{"total", zeros({1})}, {"table", ones({2})}}, {});
  Floats seen(2000);
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (std::size_t first = 0; first < 4; ++first) {
      threads.emplace_back([&, first] {
        for (std::size_t i = first; i < seen.size(); i += 4) seen[i] = step(plan);
      });
    }
  }
  std::ranges::sort(seen);
  Floats counting(seen.size());
  std::iota(counting.begin(), counting.end(), 1.0F);
  CHECK(seen == counting);
}
