#include "commands.h"

#include <fmt/format.h>
#include <frontend/interpreter.h>
#include <frontend/tensor_access.h>
#include <frontend/tensor_files.h>
#include <runtime/evaluate.h>
#include <weft/graph_file.h>
#include <weft/plan.h>

#include <filesystem>
#include <iostream>

#include "compare.h"
#include "measure.h"
#include "tensor_arguments.h"

namespace weft::cli {
namespace {

using frontend::Program;

/// A graph file with its inputs on a device.
struct Job {
  Job(const Options& options, Device device)
      : path(options.graph),
        device(device),
        graph(GraphFile::load(path)),
        inputs(read_tensor_arguments(options.inputs, graph.input_names(), "input", device)) {}

  [[nodiscard]] std::vector<Tensor> build() const { return frontend::build_outputs(graph.program(), inputs, device); }

  [[nodiscard]] Run run() const {
    const auto evaluate = [&](const std::vector<Tensor>& outputs) {
      frontend::evaluate_outputs(outputs, graph.program(), inputs);
    };
    return frontend::in_context(path, [&] { return counted_run([&] { return build(); }, evaluate); });
  }

  std::string path;
  Device device;
  GraphFile graph;
  NamedTensors inputs;
};

void stage_directory(frontend::StagedFiles& files, const std::string& directory, const NamedTensors& outputs) {
  for (const auto& output : outputs) {
    const std::string& name = output.first;
    if (name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
      fail("output '{}' cannot be a file's name; write a .safetensors file instead", name);
    }
    // Refuse a dtype before the directory is made.
    frontend::in_context("output '" + name + "'", [&] { frontend::npy_header(output.second.dtype(), {}); });
  }
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) fail("{}: cannot make the directory: {}", directory, error.message());
  for (const auto& [name, tensor] : outputs) {
    frontend::stage_npy(files, std::filesystem::path(directory) / (name + ".npy"), tensor);
  }
}

void stage_outputs(frontend::StagedFiles& files, const std::string& path, const NamedTensors& outputs) {
  if (path.ends_with(".safetensors")) return frontend::stage_safetensors(files, path, outputs);
  if (!path.ends_with(".npy")) return stage_directory(files, path, outputs);
  if (outputs.size() != 1) {
    fail("{}: a .npy file holds one tensor, but the graph has {} outputs; give -o a directory or a .safetensors file",
         path, outputs.size());
  }
  frontend::stage_npy(files, path, outputs.begin()->second);
}

NamedTensors read_expected(const Options& options, const GraphFile& graph) {
  NamedTensors expected = read_tensor_arguments(options.expected, graph.output_names(), "output", Device::cpu());
  for (const std::string& name : graph.output_names()) {
    if (!options.expected.empty() && !expected.contains(name)) fail("--expect: no file holds output '{}'", name);
  }
  return expected;
}

void check_outputs(const NamedTensors& outputs, const NamedTensors& expected, std::optional<double> tolerance) {
  std::vector<std::string> faults;
  for (const auto& [name, tensor] : outputs) {
    if (const auto fault = difference(tensor, expected.at(name), tolerance)) {
      faults.push_back(fmt::format("output '{}': {}", name, *fault));
    }
  }
  if (!faults.empty()) fail("{}", fmt::join(faults, "\n      "));
  std::cout << (outputs.size() == 1 ? "the output is" : fmt::format("all {} outputs are", outputs.size()))
            << " as expected\n";
}

/// Stands in for the inputs that were not given. Those that were given bind the named sizes.
void add_placeholders(const Program& program, NamedTensors& inputs, Device device) {
  std::map<std::string, std::int64_t> sizes;
  for (const Program::Input& input : program.inputs) {
    const auto given = inputs.find(input.name);
    if (given == inputs.end() || given->second.shape().size() != input.shape.size()) continue;
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (const auto* name = std::get_if<std::string>(&input.shape[axis])) sizes[*name] = given->second.shape()[axis];
    }
  }
  for (const Program::Input& input : program.inputs) {
    if (inputs.contains(input.name)) continue;
    Shape shape;
    for (const Program::Input::Size& size : input.shape) {
      const auto* name = std::get_if<std::string>(&size);
      if (name != nullptr && !sizes.contains(*name)) {
        fail("the size '{0}' of input '{1}' is unbound, and a plan needs sizes; pass -i {1}=FILE.npy", *name,
             input.name);
      }
      shape.push_back(name != nullptr ? sizes.at(*name) : std::get<std::int64_t>(size));
    }
    const engine::NodePtr node =
        runtime::placeholder(frontend::storage_dtype(input.dtype), frontend::storage_shape(shape, input.dtype));
    inputs.emplace(input.name, frontend::make_tensor(node, input.dtype, device));
  }
}

}  // namespace

void run(const Options& options) {
  const Job job(options, Device::named(options.device));
  const NamedTensors expected = read_expected(options, job.graph);
  const Run result = job.run();
  const NamedTensors outputs = frontend::name_outputs(job.graph.program(), result.outputs);

  if (!options.expected.empty()) {
    check_outputs(outputs, expected, options.tolerance);
  } else if (options.output.empty()) {
    for (const std::string& name : job.graph.output_names()) std::cout << name << ":\n" << outputs.at(name) << '\n';
  }
  std::cout.flush();
  frontend::StagedFiles files;
  if (!options.output.empty()) stage_outputs(files, options.output, outputs);
  if (!options.stats.empty()) files.add(options.stats, {frontend::to_text(result.stats_json()), "\n"});
  files.commit();
}

void bench(const Options& options) {
  const Job job(options, Device::named(options.device));
  Run first = job.run();
  first.outputs.clear();
  const double median = median_milliseconds([&] { return job.build(); }, job.device);
  if (options.json) {
    frontend::JsonObject report = first.stats_json();
    report.emplace_back("median_ms", median);
    std::cout << frontend::to_text(std::move(report)) << '\n';
    return;
  }
  std::cout << fmt::format("median     {:.4g} ms\nkernels    {}\ncompiled   {} in {:.1f} ms\nworkspace  {} bytes\n",
                           median, first.stats.kernels, first.stats.compiled, first.stats.compile_ms,
                           first.workspace_bytes);
}

void explain(const Options& options) {
  const Device device = Device::named(options.device);
  // A graph is the same on every device, so it is built where no GPU is needed.
  Job job(options, device.is_cuda() ? Device::cpu() : device);
  const std::int64_t kernels_before = stats().kernels;
  const std::vector<Tensor> outputs = frontend::in_context(job.path, [&] {
    add_placeholders(job.graph.program(), job.inputs, job.device);
    return job.build();
  });
  if (const std::int64_t earlier = stats().kernels - kernels_before; earlier > 0) {
    std::cerr << fmt::format("weft: some shapes or numbers depend on data; {} kernels that find them are not shown\n",
                             earlier);
  }
  std::cout << weft::explain(outputs, options.emit, device);
}

}  // namespace weft::cli
