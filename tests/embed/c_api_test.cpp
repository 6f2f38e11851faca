#include <dlpack/dlpack.h>
#include <weft/c_api.h>

#include <array>
#include <memory>
#include <thread>
#include <vector>

#include "support/catch.h"

namespace {

using Floats = std::vector<float>;
using Values = std::vector<weft_value>;
using Handle = std::shared_ptr<weft_tensor>;

constexpr const char* kGraph = R"({"weft": 1,
  "inputs": {"w": {"dtype": "float32", "shape": [2]}, "x": {"dtype": "float32", "shape": ["n", 2]}},
  "nodes": [{"id": "y", "op": "mul", "args": ["%x", "%w"]}], "outputs": {"z": "%y", "a": "%w"}})";

void ok(weft_status status) {
  INFO(weft_last_error());
  REQUIRE(status == WEFT_OK);
}

void fails(weft_status status, const char* reason, weft_status expected = WEFT_INVALID) {
  CHECK(status == expected);
  CHECK_THAT(weft_last_error(), ContainsSubstring(reason));
}

Handle create(const Floats& values, const std::vector<std::int64_t>& shape) {
  weft_tensor* result = nullptr;
  ok(weft_tensor_create(values.data(), WEFT_FLOAT32, shape.data(), shape.size(), WEFT_CPU, &result));
  return {result, weft_tensor_free};
}

Handle call(const char* op, const Values& arguments) {
  weft_tensor* result = nullptr;
  ok(weft_call(op, arguments.data(), arguments.size(), &result));
  return {result, weft_tensor_free};
}

Floats read(const weft_tensor* tensor) {
  weft_spec spec;
  ok(weft_tensor_spec(tensor, &spec));
  REQUIRE(spec.dtype == WEFT_FLOAT32);
  std::size_t count = 1;
  for (std::size_t axis = 0; axis < spec.rank; ++axis) count *= static_cast<std::size_t>(spec.shape[axis]);
  Floats values(count);
  ok(weft_tensor_read(tensor, values.data(), count * sizeof(float)));
  return values;
}

Floats read_and_free(weft_tensor* tensor) { return read(Handle(tensor, weft_tensor_free).get()); }

}  // namespace

TEST_CASE("C calls ops with every kind of argument", "[c]") {
  const Handle x = create({3, 1, 2}, {1, 3});
  const Values sizes{weft_int(1), weft_int(1)};
  const Handle padded = call("pad", {weft_arg(x.get()), weft_list(sizes.data(), 2), weft_text("replicate")});
  CHECK(read(padded.get()) == Floats{3, 3, 1, 2, 2});
  CHECK(read(call("clamp", {weft_arg(x.get()), weft_none(), weft_float(1.5)}).get()) == Floats{1.5, 1, 1.5});
  const Handle steps = call("arange", {weft_int(2), weft_keyword("dtype", weft_text("float32")),
                                       weft_keyword("device", weft_text("reference"))});
  weft_device device = WEFT_CPU;
  ok(weft_tensor_device(steps.get(), &device));
  CHECK(device == WEFT_REFERENCE);
  CHECK(read(steps.get()) == Floats{0, 1});

  const Values sorting{weft_arg(x.get()), weft_keyword("descending", weft_bool(1))};
  std::array<weft_tensor*, 2> results{};
  std::size_t count = 0;
  fails(weft_call("sort", sorting.data(), 2, results.data()), "use weft_call_many");
  fails(weft_call_many("sort", sorting.data(), 2, results.data(), 1, &count), "room for 1");
  CHECK(results[0] == nullptr);
  ok(weft_call_many("sort", sorting.data(), 2, results.data(), 2, &count));
  CHECK(count == 2);
  ok(weft_eval(results.data(), 2));
  CHECK(read_and_free(results[0]) == Floats{3, 2, 1});
  weft_tensor_free(results[1]);
}

TEST_CASE("In C, an index gives a view, and writes go through it", "[c]") {
  const Handle x = create({1, 2, 3, 4}, {2, 2});
  const weft_value one = weft_int(1);
  weft_tensor* column = nullptr;
  ok(weft_getitem(x.get(), ":, {}", &one, 1, &column));
  const Values unchanged{weft_arg(x.get()), weft_text(":, 1"), weft_arg(column)};
  ok(weft_call("setitem", unchanged.data(), 3, nullptr));
  const Values times_ten{weft_arg(column), weft_int(10)};
  ok(weft_call("mul_", times_ten.data(), 2, nullptr));
  const Handle mask = call("gt", {weft_arg(x.get()), weft_int(30)});
  const weft_value where = weft_arg(mask.get());
  ok(weft_setitem(x.get(), "{}", &where, 1, &one));
  CHECK(read(x.get()) == Floats{1, 20, 3, 1});
  CHECK(read_and_free(column) == Floats{20, 1});
}

TEST_CASE("In C, each failure has a status and a message for its thread", "[c]") {
  const Handle x = create({1, 2, 3, 4}, {4});
  weft_tensor* result = nullptr;
  float room[3];
  weft_value loop{};
  loop = weft_list(&loop, 1);
  const weft_value unknown = weft_make_value(99, 0, 0, nullptr);
  fails(weft_call("cumsun", nullptr, 0, &result), "did you mean 'cumsum'");
  fails(weft_call(nullptr, nullptr, 0, &result), "NULL");
  fails(weft_call("neg", nullptr, 1, &result), "NULL");
  fails(weft_call("tensor", &loop, 1, &result), "nested");
  fails(weft_call("neg", &unknown, 1, &result), "kind of value 99");
  fails(weft_getitem(x.get(), "1:[", nullptr, 0, &result), "column");
  fails(weft_getitem(x.get(), "{}", nullptr, 0, &result), "one argument");
  fails(weft_getitem(nullptr, "0", nullptr, 0, &result), "the tensor is NULL");
  fails(weft_getitem(x.get(), "0", nullptr, 0, nullptr), "NULL");
  fails(weft_tensor_create(room, 12, nullptr, 0, WEFT_CPU, &result), "no dtype 12");
  fails(weft_tensor_create(nullptr, WEFT_BOOL, nullptr, 0, WEFT_CPU, &result), "NULL");
  fails(weft_tensor_load("no/such.npy", nullptr, WEFT_CPU, &result), "no/such.npy");
  fails(weft_synchronize(-1), "no device -1");
  fails(weft_tensor_read(x.get(), room, sizeof room), "takes 16 bytes, but there is room for 12");
  CHECK(result == nullptr);

  ok(weft_getitem(x.get(), "[0, 9]", nullptr, 0, &result));
  fails(weft_eval(&result, 1), "9", WEFT_FAULT);
  weft_tensor_free(result);
  const Handle huge = call("arange", {weft_int(std::int64_t{1} << 50)});
  result = huge.get();
  fails(weft_eval(&result, 1), "out of memory", WEFT_OUT_OF_MEMORY);

  std::string elsewhere = "unset";
  std::thread([&] { elsewhere = weft_last_error(); }).join();
  CHECK(elsewhere.empty());
}

TEST_CASE("C runs a graph file, and plans it for DLPack tensors", "[c]") {
  weft_graph* graph = nullptr;
  fails(weft_graph_parse("{}", &graph), "'weft' is missing");
  ok(weft_graph_parse(kGraph, &graph));
  CHECK(std::string(weft_graph_input_name(graph, 1)) == "x");
  CHECK(std::string(weft_graph_output_name(graph, 0)) == "z");
  CHECK(weft_graph_output_name(graph, 2) == nullptr);
  const Handle w = create({10, 100}, {2});
  const Handle x = create({1, 2}, {1, 2});
  std::array inputs{w.get(), x.get()};
  std::array<weft_tensor*, 2> outputs{};
  fails(weft_graph_run(graph, inputs.data(), 2, WEFT_CPU, outputs.data(), 1), "2 outputs");
  fails(weft_graph_run(graph, inputs.data(), 2, WEFT_CPU, outputs.data(), 2), "tells the outputs 'z' and 'a' apart");
  const std::array output_names{"z", "a"};
  weft_graph* bound = nullptr;
  ok(weft_graph_bind(graph, nullptr, 0, output_names.data(), 2, &bound));
  ok(weft_graph_run(bound, inputs.data(), 2, WEFT_CPU, outputs.data(), 2));
  weft_graph_free(bound);
  CHECK(read_and_free(outputs[0]) == Floats{10, 200});
  CHECK(read_and_free(outputs[1]) == Floats{10, 100});

  std::array<std::int64_t, 2> shape{2, 2};
  std::array<std::int64_t, 2> by_columns{1, 2};
  const weft_spec spec{WEFT_FLOAT32, 2, shape.data(), by_columns.data()};
  const weft_in_place first_in_place{0, 0};
  const weft_plan_options options{WEFT_CPU, nullptr, 0, &first_in_place, 1};
  weft_plan* plan = nullptr;
  inputs[1] = nullptr;
  ok(weft_plan_graph(graph, inputs.data(), &spec, 1, &options, &plan));
  weft_graph_free(graph);
  weft_plan_info info;
  ok(weft_plan_describe(plan, &info));
  REQUIRE((info.input_count == 1 && info.output_count == 2));
  CHECK(info.outputs[0].strides[1] == 2);

  Floats values{1, 2, 3, 4};
  Floats copy(2);
  const DLTensor foreign{values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), by_columns.data(), 0};
  std::array<weft_buffer, 2> buffers{{{}, {copy.data(), info.outputs[1], WEFT_CPU}}};
  ok(weft_buffer_from_dlpack(&foreign, buffers.data()));
  std::vector<char> workspace(info.workspace_bytes);
  fails(weft_plan_run(plan, &buffers[1], 1, buffers.data(), 2, nullptr, 0, nullptr), "input 0 is float32 [2]");
  ok(weft_plan_run(plan, buffers.data(), 1, buffers.data(), 2, workspace.data(), workspace.size(), nullptr));
  CHECK(values == Floats{10, 20, 300, 400});
  CHECK(copy == Floats{10, 100});
  weft_plan_free(plan);
}

TEST_CASE("C binds a graph's inputs by name, and a plan's state advances", "[c][binding]") {
  weft_graph* graph = nullptr;
  ok(weft_graph_parse(R"({"weft": 1,
    "inputs": {"total": {"dtype": "float32", "shape": [1]}, "x": {"dtype": "float32", "shape": [1]}},
    "nodes": [{"op": "sub_", "args": ["%total", "%x"]}], "outputs": {"y": "%total"}})",
                      &graph));
  const Handle x = create({1}, {1});
  const Handle total = create({10}, {1});
  std::array tensors{x.get(), total.get()};
  weft_tensor* result = nullptr;
  fails(weft_graph_run(graph, tensors.data(), 2, WEFT_CPU, &result, 1), "weft_graph_bind");
  const std::array names{"x", "total"};
  weft_graph* bound = nullptr;
  ok(weft_graph_bind(graph, names.data(), 2, nullptr, 0, &bound));
  CHECK(std::string(weft_graph_input_name(bound, 0)) == "x");
  ok(weft_graph_run(bound, tensors.data(), 2, WEFT_CPU, &result, 1));
  CHECK(read_and_free(result) == Floats{9});

  tensors[0] = nullptr;
  weft_plan* plan = nullptr;
  fails(weft_plan_graph(graph, tensors.data(), nullptr, 0, nullptr, &plan), "weft_graph_bind");
  ok(weft_plan_graph(bound, tensors.data(), nullptr, 0, nullptr, &plan));
  weft_plan_info info;
  ok(weft_plan_describe(plan, &info));
  Floats values{2, 0};
  const weft_buffer input{values.data(), info.inputs[0], WEFT_CPU};
  const weft_buffer output{&values[1], info.outputs[0], WEFT_CPU};
  std::vector<char> workspace(info.workspace_bytes);
  for (const float expected : {8.0F, 6.0F}) {
    ok(weft_plan_run(plan, &input, 1, &output, 1, workspace.data(), workspace.size(), nullptr));
    CHECK(values[1] == expected);
  }
  weft_plan* fresh = nullptr;
  ok(weft_plan_with_state(plan, &names[1], &tensors[1], 1, &fresh));
  ok(weft_plan_state(plan, "total", &result));
  CHECK(read_and_free(result) == Floats{6});
  ok(weft_plan_state(fresh, "total", &result));
  CHECK(read_and_free(result) == Floats{10});
  fails(weft_plan_state(plan, "x", &result), "'x' is not in its state");
  weft_plan_free(fresh);
  weft_plan_free(plan);
  weft_graph_free(bound);
  weft_graph_free(graph);
}

TEST_CASE("A C function for a plan may return its input, or fail", "[c]") {
  const weft_spec scalar{WEFT_FLOAT32, 0, nullptr, nullptr};
  const auto same = [](void*, weft_tensor* const* inputs, weft_tensor** outputs) -> weft_status {
    outputs[0] = outputs[1] = inputs[0];
    return WEFT_OK;
  };
  const auto failing = [](void*, weft_tensor* const* inputs, weft_tensor** outputs) {
    return weft_getitem(inputs[0], "0, 0", nullptr, 0, outputs);
  };
  weft_plan* plan = nullptr;
  fails(weft_plan_function(failing, nullptr, &scalar, 1, 1, nullptr, &plan), "the index names 2 dims");
  fails(weft_plan_function(same, nullptr, &scalar, 1, 3, nullptr, &plan), "did not set output 2");
  ok(weft_plan_function(same, nullptr, &scalar, 1, 2, nullptr, &plan));
  weft_plan_free(plan);
}

TEST_CASE("C scans with a function of its own", "[c]") {
  const weft_function add = [](void*, weft_tensor* const* inputs, weft_tensor** outputs) {
    const Values operands{weft_arg(inputs[0]), weft_arg(inputs[1])};
    outputs[1] = inputs[0];
    return weft_call("add", operands.data(), 2, outputs);
  };
  const Handle initial = create({10}, {1});
  const Handle xs = create({1, 2, 3}, {1, 3});
  const std::array tensors{initial.get(), xs.get()};
  std::array<weft_tensor*, 2> results{};
  const auto scan = [&](weft_function body, std::size_t outputs, const weft_scan_options& options) {
    return weft_scan(body, nullptr, tensors.data(), 1, &tensors[1], 1, outputs, &options, results.data());
  };
  ok(scan(add, 1, {1, 1, 0}));
  CHECK(read_and_free(results[0]) == Floats{16});
  CHECK(read_and_free(results[1]) == Floats{15, 13, 10});
  fails(scan(add, 1, {1, 0, 2}), "but length is 2");
  fails(scan(add, 1, {}), "state 0 begins as float32 [1]");
  fails(scan(add, 2, {1, 0, 0}), "did not set output 2");
  fails(scan(nullptr, 1, {}), "the body is NULL");
}
