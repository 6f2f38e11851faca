// Plans on the caller's own buffers, and a function saved as a graph file.
#include <weft/weft.h>

#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <vector>

using weft::DType;
using weft::Tensor;
using Floats = std::vector<float>;

namespace {

void expect(bool holds, const char* what) {
  std::cout << what << (holds ? ": right\n" : ": WRONG\n");
  if (!holds) std::exit(1);
}

Tensor distance_walked(const Tensor& points) { return points.diff({.dim = 0}).norm({.dim = 1}).cumsum(0); }

void run_on_own_buffers() {
  const weft::Plan plan(distance_walked, {{DType::Float32, {3, 2}}});
  std::vector<std::byte> workspace(plan.workspace_bytes());

  const std::vector<float> points{0, 0, 3, 4, 3, 6};
  std::vector<float> walked(2);
  plan.run({{points.data(), {3, 2}}}, {{walked.data(), plan.outputs()[0].shape}}, {workspace.data(), workspace.size()});

  expect(walked == Floats{5, 7}, "a plan");
}

void write_to_a_cache() {
  const auto store = [](const Tensor& cache, const Tensor& position, const Tensor& row) {
    cache(":, {}", position) = row;
    return cache;
  };
  const weft::Plan plan(store, {{DType::Float32, {2, 1024}}, {DType::Int64, {1}}, {DType::Float32, {2, 1}}},
                        {.in_place = {{.input = 0, .output = 0}}});

  std::vector<std::byte> workspace(plan.workspace_bytes());
  Floats memory(2048);
  const weft::Buffer cache(memory.data(), {2, 1024});
  const Floats row{1, 2};
  for (std::int64_t t = 0; t < 3; ++t) {
    plan.run({cache, {&t, {1}}, {row.data(), {2, 1}}}, {cache}, {workspace.data(), workspace.size()});
  }
  expect(memory[2] == 1 && memory[3] == 0 && memory[1026] == 2, "a cache in place");
}

void save_and_load() {
  const Tensor weight = weft::ones({100, 3}).eval();
  const auto layer = [&](const Tensor& x) { return x.matmul(weight).relu(); };

  weft::record(layer, {{DType::Float32, {1, 100}}}, {.input_names = {"x"}}).save("layer.json");
  const weft::NamedTensors weights = weft::load_safetensors("layer.weights.safetensors");
  const weft::GraphFile graph = weft::GraphFile::load("layer.json").bind({"x"}, {"output0"});
  const weft::Plan plan(graph, weights, {});

  std::vector<std::byte> workspace(plan.workspace_bytes());
  const Floats x(100, 2);
  Floats y(3);
  plan.run({{x.data(), {1, 100}}}, {{y.data(), {1, 3}}}, {workspace.data(), workspace.size()});
  expect(y == Floats{200, 200, 200}, "a recording");
}

}  // namespace

int main() {
  run_on_own_buffers();
  write_to_a_cache();
  save_and_load();
}
