#include "measure.h"

#include <frontend/tensor_access.h>
#include <runtime/compile.h>
#include <runtime/counters.h>
#include <runtime/evaluate.h>
#include <runtime/variable.h>

#include <algorithm>
#include <chrono>

namespace weft::cli {
namespace {

/// Evaluation may leave a result as a strided view of an input, and a run is not over until that is copied.
std::vector<Tensor> in_row_major_memory(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    const engine::NodePtr node = frontend::node_of(tensor);
    const engine::NodePtr stored = runtime::adopt(
        node->dtype, node->shape, runtime::row_major_memory(node, tensor.device()), runtime::Storage::Access::Borrowed);
    tensor = frontend::make_tensor(stored, tensor.dtype(), tensor.device());
  }
  return tensors;
}

runtime::Capture capture(const std::vector<Tensor>& tensors) {
  std::vector<engine::Output> roots;
  for (const Tensor& tensor : tensors) {
    engine::NodePtr root = frontend::node_of(tensor);
    if (tensor.numel() == 0 || std::ranges::count(roots, root, &engine::Output::node) > 0) continue;
    roots.push_back({std::move(root), frontend::wished_strides(tensor)});
  }
  return runtime::capture(roots);
}

Stats stats_since(const Stats& before) {
  const Stats now = stats();
  return {now.kernels - before.kernels, now.compiled - before.compiled, now.compile_ms - before.compile_ms};
}

/// The memory of one run.
struct Allocations {
  void* add(std::int64_t bytes) { return bytes > 0 ? blocks.emplace_back(backend.allocate(bytes)).get() : nullptr; }

  runtime::Backend& backend;
  std::vector<std::shared_ptr<void>> blocks = {};
};

/// A run of a graph that is planned and compiled once.
std::function<void()> compiled_run(runtime::Capture captured, Device device) {
  runtime::Backend& backend = runtime::backend_of(device);
  std::shared_ptr<const runtime::Executable> executable = runtime::compile(captured.graph, {}, device);
  std::vector<const void*> inputs;
  inputs.reserve(captured.arguments.inputs.size());
  for (const runtime::StoragePtr& storage : captured.arguments.inputs) inputs.push_back(storage->address());
  return [&backend, captured = std::move(captured), executable = std::move(executable), inputs = std::move(inputs)] {
    Allocations allocations{backend};
    std::vector<void*> outputs;
    outputs.reserve(captured.graph.outputs.size());
    for (const engine::Output& output : captured.graph.outputs) {
      outputs.push_back(allocations.add(output.node->bytes()));
    }
    executable->run(
        {inputs, outputs, allocations.add(executable->workspace_bytes()), nullptr, captured.arguments.scalars});
    backend.synchronize();
  };
}

std::function<void()> whole_run(const Builder& build, Device device) {
  const runtime::KeepPending whole;
  const std::int64_t kernels_before = stats().kernels;
  const std::vector<Tensor> outputs = build();
  if (stats().kernels == kernels_before) return compiled_run(capture(outputs), device);
  // Some shape or number depends on data, so building the graph is part of every run.
  return [&build, device] {
    const std::vector<Tensor> results = build();
    frontend::eval_row_major(results);
    in_row_major_memory(results);
    synchronize(device);
  };
}

}  // namespace

frontend::JsonObject Counts::json() const {
  return {{"kernels", stats.kernels},
          {"compiled", stats.compiled},
          {"compile_ms", stats.compile_ms},
          {"workspace_bytes", workspace_bytes}};
}

CountedRun counted_run(const Builder& build, const std::function<void(const std::vector<Tensor>&)>& evaluate) {
  const Stats before = stats();
  runtime::take_memory_peak();
  const std::int64_t with_inputs = runtime::memory_in_use();
  std::vector<Tensor> outputs = build();
  const std::int64_t peak_while_building = runtime::take_memory_peak();
  evaluate(outputs);
  outputs = in_row_major_memory(std::move(outputs));
  const std::int64_t with_outputs = runtime::memory_in_use();
  const std::int64_t workspace =
      std::max(peak_while_building - with_inputs, runtime::take_memory_peak() - with_outputs);
  return {std::move(outputs), {stats_since(before), workspace}};
}

Meter::Meter() : stats_(stats()), memory_(runtime::memory_in_use()) {}

Counts Meter::counts_of_plan(const Plan& plan, const std::function<void()>& run) const {
  const std::int64_t kernels_before = stats().kernels;
  run();
  Counts counts{stats_since(stats_), runtime::memory_in_use() - memory_};
  counts.stats.kernels = stats().kernels - kernels_before;
  counts.workspace_bytes += static_cast<std::int64_t>(plan.workspace_bytes());
  return counts;
}

std::function<void()> planned_run(const Plan& plan, const std::vector<Tensor>& inputs) {
  const Device device = plan.device();
  std::vector<std::shared_ptr<void>> memory;
  std::vector<ConstBuffer> buffers;
  for (const Tensor& input : inputs) {
    memory.push_back(input.numel() > 0 ? runtime::row_major_memory(frontend::node_of(input), device) : nullptr);
    buffers.emplace_back(memory.back().get(), input.dtype(), input.shape(), Strides{}, device);
  }
  return [plan, device, memory = std::move(memory), buffers = std::move(buffers)] {
    Allocations allocations{runtime::backend_of(device)};
    std::vector<Buffer> outputs;
    outputs.reserve(plan.outputs().size());
    for (const TensorSpec& spec : plan.outputs()) {
      outputs.emplace_back(allocations.add(element_count(spec.shape) * size_of(spec.dtype)), spec.dtype, spec.shape,
                           Strides{}, device);
    }
    const std::size_t bytes = plan.workspace_bytes();
    plan.run(buffers, outputs, {allocations.add(static_cast<std::int64_t>(bytes)), bytes});
    synchronize(device);
  };
}

double median_milliseconds(const Builder& build, Device device) {
  return median_milliseconds(whole_run(build, device));
}

double median_milliseconds(const std::function<void()>& run) {
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::duration<double, std::milli>;
  run();
  std::vector<double> times;
  double total = 0;
  // At least 9 runs and a quarter of a second, but only 3 runs of a slow graph.
  while (times.size() < 3 || (times.size() < 9 && total < 2000) || (times.size() < 10'000 && total < 250)) {
    const Clock::time_point start = Clock::now();
    run();
    total += times.emplace_back(Milliseconds(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace weft::cli
