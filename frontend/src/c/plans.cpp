#include <dlpack/dlpack.h>
#include <fmt/format.h>
#include <frontend/binding.h>
#include <weft/ahead.h>

#include <algorithm>

#include "c/boundary.h"

using namespace weft;
using namespace weft::c;

struct weft_plan {
  Plan value;
  /// These point into the plan.
  std::vector<weft_spec> inputs;
  std::vector<weft_spec> outputs;
};

namespace {

std::vector<weft_spec> to_c(const std::vector<TensorSpec>& specs) {
  std::vector<weft_spec> list(specs.size());
  std::ranges::transform(specs, list.begin(), [](const TensorSpec& spec) {
    return weft_spec{static_cast<weft_dtype>(spec.dtype), spec.shape.size(), spec.shape.data(), spec.strides.data()};
  });
  return list;
}

void hand_over(const Plan& plan, weft_plan** result) {
  required(result, "the place for the result");
  *result = new weft_plan{plan, to_c(plan.inputs()), to_c(plan.outputs())};
}

std::vector<TensorSpec> specs_from(const weft_spec* first, std::size_t count) {
  std::vector<TensorSpec> specs(count);
  std::ranges::transform(list_of(first, count, "the list of inputs"), specs.begin(), spec_from);
  return specs;
}

PlanOptions options_from(const weft_plan_options* given) {
  if (given == nullptr) return {};
  PlanOptions options{.device = device_from(given->device)};
  for (const weft_spec& spec : list_of(given->output_layouts, given->output_layout_count, "output_layouts")) {
    options.output_strides.push_back(sizes_from(spec.strides, spec.strides == nullptr ? 0 : spec.rank));
  }
  for (const weft_in_place& pair : list_of(given->in_place, given->in_place_count, "in_place")) {
    options.in_place.push_back({pair.input, pair.output});
  }
  return options;
}

/// `others` describes the inputs that are no weights, if it is not empty.
NamedTensors weights_from(const weft_graph& graph, weft_tensor* const* entries, const std::vector<TensorSpec>& others) {
  std::vector<std::string> names;
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; entries != nullptr && i < graph.input_names.size(); ++i) {
    if (entries[i] == nullptr) continue;
    names.push_back(graph.input_names[i]);
    tensors.push_back(entries[i]->value);
  }
  if (!graph.value.has_bound_inputs() && !tensors.empty()) {
    std::vector<TensorSpec> specs = frontend::specs_of(tensors);
    if (specs.size() + others.size() == graph.input_names.size())
      specs.insert(specs.end(), others.begin(), others.end());
    names = frontend::inputs_described_by(specs, graph.value.program());
    if (const auto reason = frontend::input_ambiguity(names, specs)) fail("{}", *reason);
  }
  NamedTensors weights;
  for (std::size_t i = 0; i < tensors.size(); ++i) weights.emplace(names[i], tensors[i]);
  return weights;
}

std::vector<SizeRange> ranges_from(const weft_size_range* first, std::size_t count) {
  std::vector<SizeRange> ranges(count);
  std::ranges::transform(list_of(first, count, "the list of ranges"), ranges.begin(), [](const weft_size_range& range) {
    return SizeRange{required(range.name, "a range's name"), range.first, range.last, range.step == 0 ? 1 : range.step};
  });
  return ranges;
}

template <class Kind>
std::vector<Kind> buffers_from(const weft_buffer* first, std::size_t count) {
  std::vector<Kind> buffers;
  buffers.reserve(count);
  for (const weft_buffer& buffer : list_of(first, count, "the list of buffers")) {
    TensorSpec spec = spec_from(buffer.spec);
    buffers.emplace_back(buffer.data, spec.dtype, std::move(spec.shape), std::move(spec.strides),
                         device_from(buffer.device));
  }
  return buffers;
}

}  // namespace

weft_status weft_plan_function(weft_function function, void* context, const weft_spec* inputs, size_t input_count,
                               size_t output_count, const weft_plan_options* options, weft_plan** result) {
  return guarded([&] {
    required(function, "the function");
    const auto wrapped = [&](const std::vector<Tensor>& x) { return call_back(function, context, x, output_count); };
    hand_over(Plan(wrapped, specs_from(inputs, input_count), options_from(options)), result);
  });
}

weft_status weft_plan_graph(const weft_graph* graph, weft_tensor* const* weights, const weft_spec* inputs,
                            size_t input_count, const weft_plan_options* options, weft_plan** result) {
  return guarded([&] {
    const std::vector<TensorSpec> specs = specs_from(inputs, input_count);
    const NamedTensors kept = weights_from(*required(graph, "the graph"), weights, specs);
    hand_over(Plan(graph->value, kept, specs, options_from(options)), result);
  });
}

void weft_plan_free(weft_plan* plan) { delete plan; }

weft_status weft_plan_state(const weft_plan* plan, const char* name, weft_tensor** result) {
  return guarded([&] {
    const NamedTensors state = required(plan, "the plan")->value.state();
    const auto found = state.find(required(name, "the name"));
    if (found == state.end()) {
      fail("plan: '{}' is not in its state, which is [{}]", name, fmt::join(frontend::names_of(state), ", "));
    }
    c::hand_over({found->second}, result);
  });
}

weft_status weft_plan_with_state(const weft_plan* plan, const char* const* names, weft_tensor* const* tensors,
                                 size_t count, weft_plan** result) {
  return guarded([&] {
    const std::vector<std::string> keys = names_from(names, count);
    const std::vector<Tensor> list = tensors_from(tensors, count);
    NamedTensors values;
    for (std::size_t i = 0; i < count; ++i) values.insert_or_assign(keys[i], list[i]);
    hand_over(required(plan, "the plan")->value.with_state(values), result);
  });
}

weft_status weft_plan_describe(const weft_plan* plan, weft_plan_info* result) {
  return guarded([&] {
    required(plan, "the plan");
    *required(result, "the place for the result") = {plan->inputs.data(), plan->inputs.size(), plan->outputs.data(),
                                                     plan->outputs.size(), plan->value.workspace_bytes()};
  });
}

weft_status weft_buffer_from_dlpack(const void* tensor, weft_buffer* result) {
  return guarded([&] {
    const ConstBuffer buffer = ConstBuffer::from_dlpack(tensor);
    const auto& source = *static_cast<const DLTensor*>(tensor);
    const weft_spec spec{static_cast<weft_dtype>(buffer.dtype), buffer.shape.size(), source.shape, source.strides};
    *required(result, "the place for the result") = {const_cast<void*>(buffer.data), spec, c::to_c(buffer.device)};
  });
}

weft_status weft_plan_workspace_bytes(const weft_plan* plan, const weft_buffer* inputs, size_t input_count,
                                      const weft_buffer* outputs, size_t output_count, size_t* result) {
  return guarded([&] {
    const Plan& compiled = required(plan, "the plan")->value;
    *required(result, "the place for the result") = compiled.workspace_bytes(
        buffers_from<ConstBuffer>(inputs, input_count), buffers_from<Buffer>(outputs, output_count));
  });
}

weft_status weft_plan_run(const weft_plan* plan, const weft_buffer* inputs, size_t input_count,
                          const weft_buffer* outputs, size_t output_count, void* workspace, size_t workspace_bytes,
                          void* stream) {
  return guarded([&] {
    const Plan& compiled = required(plan, "the plan")->value;
    compiled.run(buffers_from<ConstBuffer>(inputs, input_count), buffers_from<Buffer>(outputs, output_count),
                 {workspace, workspace_bytes}, stream);
  });
}

weft_status weft_compile_ahead(const char* folder, const weft_size_range* ranges, size_t range_count,
                               weft_sized_work work, void* context) {
  return guarded([&] {
    required(work, "the function");
    const std::vector<SizeRange> list = ranges_from(ranges, range_count);
    compile_ahead(required(folder, "the folder"), list, [&](const Sizes& sizes) {
      std::vector<std::int64_t> values(list.size());
      std::ranges::transform(list, values.begin(), [&](const SizeRange& range) { return sizes.at(range.name); });
      check_callback(work(context, values.data()));
    });
  });
}

weft_status weft_compile_graph_ahead(const char* folder, const weft_size_range* ranges, size_t range_count,
                                     const weft_graph* graph, weft_tensor* const* weights,
                                     const weft_plan_options* options) {
  return guarded([&] {
    const NamedTensors kept = weights_from(*required(graph, "the graph"), weights, {});
    compile_ahead(required(folder, "the folder"), ranges_from(ranges, range_count), graph->value, kept,
                  options_from(options));
  });
}

weft_status weft_use_kernels(const char* folder) {
  return guarded([&] { use_kernels(required(folder, "the folder")); });
}
