#include "plan/graph_plan.h"

#include <engine/shape.h>
#include <fmt/format.h>
#include <frontend/binding.h>
#include <frontend/file_io.h>
#include <frontend/interpreter.h>
#include <runtime/backend.h>

#include <algorithm>

namespace weft::frontend {
namespace {

struct NamedSpecs {
  std::vector<std::string> names;
  std::vector<TensorSpec> specs;
};

/// What each run takes from the caller.
NamedSpecs varying_inputs(const GraphFile& graph, const NamedTensors& weights, std::vector<TensorSpec> specs) {
  const GraphProgram& program = graph.program();
  std::vector<std::string> names = graph.input_names();
  std::erase_if(names, [&](const std::string& name) { return weights.contains(name); });
  if (specs.empty()) {
    const Sizes sizes = sizes_bound_by(program, weights);
    for (const std::string& name : names) specs.push_back(declared_spec(program.input(name), sizes));
  } else if (specs.size() != names.size()) {
    fail("the graph takes the inputs [{}], but {} are described", fmt::join(names, ", "), specs.size());
  } else if (!graph.has_bound_inputs()) {
    names = inputs_described_by(specs, program, weights);
  }
  return {std::move(names), std::move(specs)};
}

/// Abandons a plan that took these weights for constants.
struct WritesWeights {
  NamedTensors weights;
};

/// The weights in `state` become further inputs, and their last values further outputs.
Plan core_plan(const GraphFile& graph, const NamedTensors& weights, const NamedTensors& state, NamedSpecs inputs,
               PlanOptions options) {
  const std::vector<std::string> output_names = graph.output_names();
  if (const std::size_t count = options.output_strides.size(); count != 0 && count != output_names.size()) {
    fail("plan: output_strides has {} entries, but there are {} outputs", count, output_names.size());
  }
  for (const InPlace& pair : options.in_place) {
    if (pair.input < inputs.names.size() && pair.output < output_names.size()) continue;
    fail("plan: in_place names input {} and output {}, but there are {} inputs and {} outputs", pair.input, pair.output,
         inputs.names.size(), output_names.size());
  }
  for (const auto& [name, tensor] : state) {
    inputs.names.push_back(name);
    inputs.specs.push_back({tensor.dtype(), tensor.shape()});
    if (!options.output_strides.empty()) options.output_strides.emplace_back();
  }

  const auto function = [&](const std::vector<Tensor>& tensors) {
    NamedTensors all = weights;
    for (std::size_t i = 0; i < tensors.size(); ++i) all.insert_or_assign(inputs.names[i], tensors[i]);
    const BuiltGraph built = build_graph(graph.program(), all, options.device, names_of(weights));
    if (state.empty() && !built.written.empty()) {
      WritesWeights found;
      for (const auto& [name, last_value] : built.written) found.weights.emplace(name, weights.at(name));
      throw found;  // NOLINT(hicpp-exception-baseclass)
    }
    std::vector<Tensor> outputs;
    outputs.reserve(output_names.size() + state.size());
    for (const std::string& name : output_names) outputs.push_back(built.outputs.at(name));
    for (const auto& [name, first_value] : state) outputs.push_back(built.written.at(name));
    return outputs;
  };
  return {function, inputs.specs, options};
}

/// Buffers that match no spec stay, for the core to refuse.
template <class Kind>
void sort_by_type(std::vector<Kind>& buffers, const std::vector<TensorSpec>& specs) {
  for (auto place = buffers.begin(); const TensorSpec& spec : specs) {
    const auto match = std::find_if(place, buffers.end(), [&](const Kind& buffer) {
      return buffer.dtype == spec.dtype && buffer.shape == spec.shape;
    });
    if (match == buffers.end()) return;
    if (match != place) std::iter_swap(place, match);
    ++place;
  }
}

template <class Kind>
std::vector<Kind> joined(std::vector<Kind> first, const std::vector<Buffer>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

GraphPlan::GraphPlan(const GraphFile& graph, const NamedTensors& weights, const std::vector<TensorSpec>& inputs,
                     const PlanOptions& options)
    : graph_(graph) {
  const NamedTensors kept = in_context("plan", [&] { return declared_among(graph.program(), weights); });
  const NamedSpecs varying = in_context("plan", [&] { return varying_inputs(graph, kept, inputs); });
  NamedTensors state;
  // Views may hide which tensor a write reaches, so only running the nodes shows it.
  try {
    core_ = core_plan(graph, kept, state, varying, options);
  } catch (WritesWeights& found) {
    state = std::move(found.weights);
  }
  if (!core_) {
    core_ = core_plan(graph, kept, state, varying, options);
    state_ = std::make_shared<PlanState>(state, options.device);
  }
  inputs_.assign(core_->inputs().begin(), core_->inputs().end() - std::ssize(state));
  outputs_.assign(core_->outputs().begin(), core_->outputs().end() - std::ssize(state));
  if (!graph.has_bound_inputs()) ambiguity_ = input_ambiguity(varying.names, inputs_);
  if (!graph.has_bound_outputs() && !ambiguity_) ambiguity_ = output_ambiguity(graph.program(), outputs_);
}

void GraphPlan::arrange(std::vector<ConstBuffer>& inputs, std::vector<Buffer>& outputs) const {
  if (ambiguity_) fail("plan: {}", *ambiguity_);
  if (inputs.size() != inputs_.size() || outputs.size() != outputs_.size()) {
    fail("plan: it has {} inputs and {} outputs, but got buffers for {} and {}", inputs_.size(), outputs_.size(),
         inputs.size(), outputs.size());
  }
  if (!graph_.has_bound_inputs()) sort_by_type(inputs, inputs_);
  if (!graph_.has_bound_outputs()) sort_by_type(outputs, outputs_);
}

std::size_t GraphPlan::workspace_bytes(std::vector<ConstBuffer> inputs, std::vector<Buffer> outputs) const {
  arrange(inputs, outputs);
  if (!state_) return core_->workspace_bytes(inputs, outputs);
  std::size_t bytes = 0;
  state_->inspect([&](const std::vector<Buffer>& present, const std::vector<Buffer>& next) {
    bytes = core_->workspace_bytes(joined(std::move(inputs), present), joined(std::move(outputs), next));
  });
  return bytes;
}

void GraphPlan::run(std::vector<ConstBuffer> inputs, std::vector<Buffer> outputs, Workspace workspace,
                    void* stream) const {
  arrange(inputs, outputs);
  if (!state_) return core_->run(inputs, outputs, workspace, stream);
  if (runtime::backend_of(core_->device()).is_captured(stream)) {
    fail(
        "plan: one with state cannot be captured, as no replay would advance it; make the state an input and an "
        "output");
  }
  state_->advance([&](const std::vector<Buffer>& present, const std::vector<Buffer>& next) {
    core_->run(joined(std::move(inputs), present), joined(std::move(outputs), next), workspace, stream);
  });
}

NamedTensors GraphPlan::state() const { return state_ ? state_->values() : NamedTensors(); }

GraphPlan GraphPlan::with_state(const NamedTensors& values) const {
  NamedTensors all = state();
  const std::map<std::string, std::string> spellings = match_names(names_of(all), names_of(values));
  NamedTensors unused = values;
  for (const auto& [name, spelling] : spellings) {
    const Tensor& value = values.at(spelling);
    Tensor& old = all.at(name);
    if (value.dtype() != old.dtype() || value.shape() != old.shape()) {
      fail("plan: the state '{}' is {} {}, but was planned as {} {}", name, name_of(value.dtype()),
           to_string(value.shape()), name_of(old.dtype()), to_string(old.shape()));
    }
    old = value;
    unused.erase(spelling);
  }
  if (!unused.empty()) {
    fail("plan: '{}' is not in its state, which is [{}]", unused.begin()->first, fmt::join(names_of(all), ", "));
  }
  GraphPlan other = *this;
  if (state_) other.state_ = std::make_shared<PlanState>(all, core_->device());
  return other;
}

}  // namespace weft::frontend
