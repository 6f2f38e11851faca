#include "commands.h"

#include <fmt/format.h>
#include <frontend/binding.h>
#include <frontend/interpreter.h>
#include <frontend/tensor_access.h>
#include <frontend/tensor_files.h>
#include <runtime/evaluate.h>
#include <runtime/variable.h>
#include <weft/ahead.h>
#include <weft/functions.h>
#include <weft/graph_file.h>
#include <weft/plan.h>

#include <algorithm>
#include <charconv>
#include <iostream>

#include "compare.h"
#include "measure.h"
#include "output_files.h"
#include "tensor_arguments.h"

namespace weft::cli {
namespace {

using frontend::GraphProgram;

/// A graph file with its inputs on a device.
struct Job {
  Job(const Options& options, Device device) : path(options.graph), device(device), graph(GraphFile::load(path)) {
    const auto read = [&](const std::string& name, const TensorInFile& found) {
      return inputs[name] = found.file.read(found.name, device, graph.program().input(name).dtype);
    };
    for (const auto& [name, found] : find_tensors(options.inputs, graph.input_names(), "input")) read(name, found);
    for (const auto& [name, found] : find_tensors(options.weights, graph.input_names(), "input")) {
      weight_names.push_back(name);
      if (!inputs.contains(name)) weights.emplace(name, read(name, found));
    }
  }

  /// With `with_state`, the weights that the graph writes to are results too, so that they can be fed back.
  [[nodiscard]] NamedTensors build(bool with_state = false) const {
    frontend::BuiltGraph built =
        frontend::build_graph(graph.program(), inputs, device, with_state ? weight_names : std::vector<std::string>());
    built.outputs.merge(built.written);
    return std::move(built.outputs);
  }

  [[nodiscard]] std::pair<NamedTensors, Counts> run(bool with_state = false) const {
    std::vector<std::string> names;
    const auto build_list = [&] {
      const NamedTensors results = build(with_state);
      names = frontend::names_of(results);
      return frontend::tensors_of(results);
    };
    const auto evaluate = [&](const std::vector<Tensor>& outputs) {
      frontend::evaluate_outputs(outputs, graph.program(), inputs);
    };
    const CountedRun counted = frontend::in_context(path, [&] { return counted_run(build_list, evaluate); });
    NamedTensors results;
    for (std::size_t i = 0; i < names.size(); ++i) results.emplace(names[i], counted.outputs[i]);
    return {std::move(results), counted.counts};
  }

  /// In the order of the plan's inputs.
  [[nodiscard]] std::vector<Tensor> varying_inputs() const {
    std::vector<Tensor> tensors;
    for (const std::string& name : graph.input_names()) {
      if (!weights.contains(name)) tensors.push_back(inputs.at(name));
    }
    return tensors;
  }

  /// A plan that has done the work on the weights. There is none without weights, nor if a shape or a number depends
  /// on the other inputs' values. Whatever else is wrong, a run without a plan reports.
  [[nodiscard]] std::optional<Plan> plan() const {
    if (weights.empty() || inputs.size() < graph.program().inputs.size()) return std::nullopt;
    try {
      return Plan(graph.bind(graph.input_names(), graph.output_names()), weights, frontend::specs_of(varying_inputs()),
                  {.device = device});
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  std::string path;
  Device device;
  GraphFile graph;
  /// With the weights.
  NamedTensors inputs;
  /// Without those that an -i replaces, unlike `weight_names`.
  NamedTensors weights;
  std::vector<std::string> weight_names;
};

NamedTensors read_expected(const Options& options, const GraphFile& graph) {
  NamedTensors expected;
  for (const auto& [name, found] : find_tensors(options.expected, graph.output_names(), "output")) {
    expected.emplace(name, found.file.read(found.name, Device::cpu()));
  }
  for (const std::string& name : graph.output_names()) {
    if (!options.expected.empty() && !expected.contains(name)) fail("--expect: no file holds output '{}'", name);
  }
  return expected;
}

void check_outputs(const NamedTensors& outputs, const NamedTensors& expected, const Tolerance& tolerance) {
  std::vector<std::string> faults;
  for (const auto& [name, tensor] : expected) {
    if (const auto fault = difference(outputs.at(name), tensor, tolerance)) {
      faults.push_back(fmt::format("output '{}': {}", name, *fault));
    }
  }
  if (!faults.empty()) fail("{}", fmt::join(faults, "\n      "));
  std::cout << (expected.size() == 1 ? "the output is" : fmt::format("all {} outputs are", expected.size()))
            << " as expected\n";
}

/// Stands in for the inputs that were not given. Those that were given bind the named sizes.
void add_placeholders(const GraphProgram& program, NamedTensors& inputs, Device device) {
  const Sizes sizes = frontend::sizes_bound_by(program, inputs);
  for (const GraphProgram::Input& input : program.inputs) {
    if (inputs.contains(input.name)) continue;
    const Shape shape = frontend::declared_spec(input, sizes).shape;
    const engine::NodePtr node =
        runtime::placeholder(frontend::storage_dtype(input.dtype), frontend::storage_shape(shape, input.dtype));
    inputs.emplace(input.name, frontend::make_tensor(node, input.dtype, device));
  }
}

struct Benchmark {
  Counts counts;
  double median_ms = 0;
};

Benchmark benchmark(const Job& job) {
  const Meter meter;
  if (const std::optional<Plan> plan = job.plan()) {
    try {
      const std::function<void()> run = planned_run(*plan, job.varying_inputs());
      const Counts counts = meter.counts_of_plan(*plan, run);
      return {counts, median_milliseconds(run)};
    } catch (const engine::FaultError&) {
      std::ignore = job.run();  // It names the node that is to blame.
      throw;
    }
  }
  const Counts counts = job.run().second;
  return {counts, median_milliseconds([&] { return frontend::tensors_of(job.build()); }, job.device)};
}

SizeRange range_from(const std::string& text) {
  const std::size_t sign = std::min(text.find('='), text.size());
  std::vector<std::int64_t> numbers;
  const char* next = text.c_str() + sign;
  for (char separator = '='; *next == separator; separator = ':') {
    const auto [end, error] = std::from_chars(next + 1, text.c_str() + text.size(), numbers.emplace_back());
    if (error != std::errc()) break;
    next = end;
  }
  if (*next != '\0' || numbers.empty() || numbers.size() > 3) {
    throw UsageError("--size: expected NAME=FIRST[:LAST[:STEP]], but got '" + text + "'");
  }
  return {text.substr(0, sign), numbers[0], numbers[numbers.size() > 1 ? 1 : 0], numbers.size() > 2 ? numbers[2] : 1};
}

}  // namespace

void run(const Options& options) {
  if (options.seed) manual_seed(*options.seed);
  const bool has_room_for_state = !options.output.empty() && output_kind(options.output) != OutputKind::Npy;
  const Job job(options, Device::named(options.device));
  const NamedTensors expected = read_expected(options, job.graph);
  const auto [outputs, counts] = job.run(has_room_for_state);

  if (!options.expected.empty()) {
    check_outputs(outputs, expected, options.tolerance);
  } else if (options.output.empty()) {
    for (const std::string& name : job.graph.output_names()) std::cout << name << ":\n" << outputs.at(name) << '\n';
  }
  std::cout.flush();
  frontend::StagedFiles files;
  if (!options.output.empty()) stage_outputs(files, options.output, outputs);
  if (!options.stats.empty()) files.add(options.stats, {frontend::to_text(counts.json()), "\n"});
  files.commit();
}

void bench(const Options& options) {
  const auto [counts, median] = benchmark(Job(options, Device::named(options.device)));
  if (options.json) {
    frontend::JsonObject report = counts.json();
    report.emplace_back("median_ms", median);
    std::cout << frontend::to_text(std::move(report)) << '\n';
    return;
  }
  std::cout << fmt::format("median     {:.4g} ms\nkernels    {}\ncompiled   {} in {:.1f} ms\nworkspace  {} bytes\n",
                           median, counts.stats.kernels, counts.stats.compiled, counts.stats.compile_ms,
                           counts.workspace_bytes);
}

void compile(const Options& options) {
  std::vector<SizeRange> ranges(options.sizes.size());
  std::ranges::transform(options.sizes, ranges.begin(), range_from);
  const Job job(options, Device::named(options.device));
  const std::int64_t kernels = frontend::in_context(
      job.path, [&] { return compile_ahead(options.output, ranges, job.graph, job.weights, {.device = job.device}); });
  std::cout << fmt::format("{} {} in {}\n", kernels, kernels == 1 ? "kernel" : "kernels", options.output);
}

void explain(const Options& options) {
  const Device device = Device::named(options.device);
  const runtime::KeepPending whole;
  // A graph is the same on every device, so it is built where no GPU is needed.
  Job job(options, device.is_cuda() ? Device::cpu() : device);
  frontend::in_context(job.path, [&] { add_placeholders(job.graph.program(), job.inputs, job.device); });
  if (const std::optional<Plan> plan = job.plan()) {
    std::cout << weft::explain(*plan, options.emit, device);
    return;
  }
  const std::int64_t kernels_before = stats().kernels;
  const NamedTensors outputs = frontend::in_context(job.path, [&] { return job.build(); });
  if (const std::int64_t earlier = stats().kernels - kernels_before; earlier > 0) {
    std::cerr << fmt::format("weft: some shapes or numbers depend on data; {} kernels that find them are not shown\n",
                             earlier);
  }
  std::cout << weft::explain(frontend::tensors_of(outputs), options.emit, device);
}

}  // namespace weft::cli
