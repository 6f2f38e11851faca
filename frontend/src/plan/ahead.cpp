// Which kernels a size needs is known only by planning it: sizes move the cuts between cells, the fusion and the
// tuning. So every size is planned, and the kernel caches make sure that each kernel is compiled once.
#include <engine/shape.h>
#include <fmt/format.h>
#include <frontend/binding.h>
#include <frontend/file_io.h>
#include <frontend/interpreter.h>
#include <frontend/suggest.h>
#include <runtime/shipment.h>
#include <weft/ahead.h>
#include <weft/functions.h>

#include <algorithm>
#include <set>

namespace weft {

using namespace frontend;

namespace {

/// At some milliseconds each, these take minutes.
constexpr std::int64_t kMaxCombinations = 1 << 16;

/// Less one, which cannot overflow.
std::int64_t steps_in(const SizeRange& range) { return (range.last - range.first) / range.step; }

std::int64_t count_combinations(const std::vector<SizeRange>& ranges) {
  std::int64_t count = 1;
  for (const SizeRange& range : ranges) {
    if (std::ranges::count(ranges, range.name, &SizeRange::name) > 1) fail("the size '{}' has two ranges", range.name);
    if (range.first < 0 || range.last < range.first || range.step < 1) {
      fail("the size '{}' must run upwards from 0 or more, but goes from {} to {} in steps of {}", range.name,
           +range.first, +range.last, +range.step);
    }
    count *= std::min(steps_in(range), kMaxCombinations) + 1;
    if (count > kMaxCombinations) {
      fail("the ranges have more than {} combinations of sizes; narrow them, or pad the inputs to a step",
           kMaxCombinations);
    }
  }
  return count;
}

Sizes combination(const std::vector<SizeRange>& ranges, std::int64_t number) {
  Sizes sizes;
  for (const SizeRange& range : ranges) {
    sizes[range.name] = range.first + number % (steps_in(range) + 1) * range.step;
    number /= steps_in(range) + 1;
  }
  return sizes;
}

std::string describe(const Sizes& sizes) {
  std::string text;
  for (const auto& [name, size] : sizes) text += fmt::format("{} {} = {}", text.empty() ? " for" : ",", name, size);
  return text;
}

void check_names(const std::vector<SizeRange>& ranges, const GraphProgram& program, const Sizes& fixed) {
  std::set<std::string> open;
  for (const GraphProgram::Input& input : program.inputs) {
    for (const GraphProgram::Input::Size& size : input.shape) {
      if (const auto* name = std::get_if<std::string>(&size); name && !fixed.contains(*name)) open.insert(*name);
    }
  }
  for (const SizeRange& range : ranges) {
    if (fixed.contains(range.name)) fail("the weights fix the size '{}' at {}", range.name, fixed.at(range.name));
    if (open.contains(range.name)) continue;
    fail("the graph has no size '{}'{}", range.name, suggestion(range.name, {open.begin(), open.end()}));
  }
  for (const std::string& name : open) {
    if (std::ranges::count(ranges, name, &SizeRange::name) == 0) fail("the graph's size '{}' needs a range", name);
  }
}

/// Stored as a caller's tensor is, where a constant would be folded into the kernels. Making it takes no kernel.
Tensor stored_input(const TensorSpec& spec, std::int64_t value, Device device) {
  const std::int64_t width = size_of(spec.dtype);
  std::vector<std::byte> bytes(static_cast<std::size_t>(checked_mul(element_count(spec.shape), width)));
  for (std::int64_t i = 0; is_integer(spec.dtype) && i < std::ssize(bytes); i += width) bytes[i] = std::byte(value);
  return from_bytes(bytes.data(), spec.dtype, spec.shape, device);
}

/// Lazy evaluation decides what to store as it goes, so only a real run shows its kernels.
void run_lazily(const GraphFile& graph, const NamedTensors& weights, const NamedTensors& inputs, Device device) {
  std::ignore = graph.run(inputs, device);
  // `weft run -o` also computes the weights that the graph writes to.
  BuiltGraph built = build_graph(graph.program(), inputs, device, names_of(weights));
  if (built.written.empty()) return;
  built.outputs.merge(built.written);
  evaluate_outputs(tensors_of(built.outputs), graph.program(), inputs);
}

}  // namespace

std::int64_t compile_ahead(const std::string& folder, const std::vector<SizeRange>& ranges,
                           const std::function<void(const Sizes&)>& work) {
  const std::int64_t count = in_context("compiling ahead", [&] { return count_combinations(ranges); });
  const runtime::Shipment shipment(folder);
  // What is too large for the model or for the memory then fails at once.
  for (std::int64_t number = count; number-- > 0;) {
    const Sizes sizes = combination(ranges, number);
    in_context("compiling ahead" + describe(sizes), [&] { work(sizes); });
    shipment.check();
  }
  return shipment.finish();
}

std::int64_t compile_ahead(const std::string& folder, const std::vector<SizeRange>& ranges, const GraphFile& graph,
                           const NamedTensors& weights, const PlanOptions& options) {
  const GraphProgram& program = graph.program();
  const NamedTensors kept = declared_among(program, weights);
  const Sizes fixed = sizes_bound_by(program, kept);
  in_context("compiling ahead", [&] { check_names(ranges, program, fixed); });
  std::vector<std::string> names = graph.input_names();
  std::erase_if(names, [&](const std::string& name) { return kept.contains(name); });
  const GraphFile bound = graph.bind(graph.input_names(), graph.output_names());
  // Otherwise the largest size alone would meet them as pending work.
  for (const auto& [name, weight] : kept) weight.eval();

  return compile_ahead(folder, ranges, [&](Sizes sizes) {
    sizes.insert(fixed.begin(), fixed.end());
    std::vector<TensorSpec> specs;
    specs.reserve(names.size());
    for (const std::string& name : names) specs.push_back(declared_spec(program.input(name), sizes));
    std::ignore = Plan(bound, kept, specs, options);

    const auto run_on = [&](std::int64_t integers) {
      NamedTensors inputs = kept;
      for (std::size_t i = 0; i < names.size(); ++i)
        inputs[names[i]] = stored_input(specs[i], integers, options.device);
      run_lazily(bound, kept, inputs, options.device);
    };
    // Zero is the safest index, but no divisor.
    try {
      run_on(0);
    } catch (const Error&) {
      run_on(1);
    }
  });
}

void use_kernels(const std::string& folder) { runtime::use_shipped_kernels(folder); }

}  // namespace weft
