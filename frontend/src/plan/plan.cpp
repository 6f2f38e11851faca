#include <fmt/format.h>
#include <frontend/file_io.h>
#include <frontend/tensor_access.h>
#include <runtime/evaluate.h>
#include <weft/plan.h>

#include <algorithm>
#include <array>
#include <list>
#include <mutex>

#include "plan/graph_plan.h"
#include "plan/run_checks.h"
#include "plan/variant.h"

namespace weft {

using namespace frontend;

namespace {

/// Beside the planned one.
constexpr std::size_t kMaxVariants = 16;

Strides spelt_out(const Shape& shape, const Strides& strides) {
  return strides.empty() || element_count(shape) == 0 ? row_major_strides(shape) : strides;
}

template <class Strided>
std::vector<Strides> strides_of_each(const std::vector<Strided>& tensors) {
  std::vector<Strides> strides;
  strides.reserve(tensors.size());
  for (const Strided& tensor : tensors) strides.push_back(spelt_out(tensor.shape, tensor.strides));
  return strides;
}

std::vector<TensorSpec> with_strides(const char* role, std::vector<TensorSpec> specs) {
  for (std::size_t i = 0; i < specs.size(); ++i) {
    check_strides(role, i, specs[i], specs[i].strides);
    specs[i].strides = spelt_out(specs[i].shape, specs[i].strides);
  }
  return specs;
}

std::vector<InPlace> planned_sharing(std::vector<InPlace> pairs, const std::vector<TensorSpec>& inputs,
                                     const std::vector<TensorSpec>& outputs) {
  for (const InPlace& pair : pairs) {
    if (pair.input < inputs.size() && pair.output < outputs.size()) continue;
    fail("plan: in_place names input {} and output {}, but there are {} inputs and {} outputs", pair.input, pair.output,
         inputs.size(), outputs.size());
  }
  std::erase_if(pairs, [&](const InPlace& pair) {
    return element_count(inputs[pair.input].shape) == 0 || element_count(outputs[pair.output].shape) == 0;
  });
  std::ranges::sort(pairs, {}, [](const InPlace& pair) { return std::pair(pair.output, pair.input); });
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  for (const InPlace& pair : pairs) {
    if (std::ranges::count(pairs, pair.input, &InPlace::input) == 1) continue;
    fail("plan: in_place gives the buffer of input {} to several outputs", pair.input);
  }
  return pairs;
}

std::vector<TensorSpec> planned_outputs(std::vector<TensorSpec> outputs, const std::vector<Strides>& strides,
                                        const std::vector<TensorSpec>& inputs, const std::vector<InPlace>& shared) {
  if (!strides.empty() && strides.size() != outputs.size()) {
    fail("plan: output_strides has {} entries, but there are {} outputs", strides.size(), outputs.size());
  }
  for (std::size_t i = 0; i < strides.size(); ++i) outputs[i].strides = strides[i];
  for (const InPlace& pair : shared) {
    TensorSpec& output = outputs[pair.output];
    const TensorSpec& input = inputs[pair.input];
    if (output.strides.empty() && output.shape.size() == input.shape.size()) output.strides = input.strides;
  }
  return with_strides("output", std::move(outputs));
}

runtime::Emit form_named(std::string_view name) {
  static constexpr std::array kForms{"plan", "loops", "dot", "llvm", "asm", "cuda", "ptx", "passes"};
  const auto* const found = std::ranges::find(kForms, name);
  if (found == kForms.end()) fail("explain: unknown form '{}'; the forms are {}", name, fmt::join(kForms, ", "));
  return static_cast<runtime::Emit>(found - kForms.begin());
}

}  // namespace

class Plan::Impl {
 public:
  Impl(const Function& function, const std::vector<TensorSpec>& specs, const PlanOptions& options)
      : device(options.device),
        traced(in_context("plan", [&] { return trace(function, specs, device, KnownWork::DoNow); })),
        inputs(with_strides("input", specs)),
        readers_(traced, device) {
    std::vector<InPlace> shared = planned_sharing(options.in_place, inputs, traced.outputs);
    outputs = planned_outputs(traced.outputs, options.output_strides, inputs, shared);
    planned = compile({strides_of_each(inputs), strides_of_each(outputs), std::move(shared)});
  }

  std::shared_ptr<const Variant> variant_for(const std::vector<ConstBuffer>& input_buffers,
                                             const std::vector<Buffer>& output_buffers,
                                             std::vector<InPlace> shared) const {
    const auto fits = [&](const auto& variant) { return variant->fits(input_buffers, output_buffers, shared); };
    if (fits(planned)) return planned;
    std::unique_lock lock(mutex_);
    if (const auto found = std::ranges::find_if(newest_first_, fits); found != newest_first_.end()) {
      newest_first_.splice(newest_first_.begin(), newest_first_, found);
      return *found;
    }
    lock.unlock();
    auto variant = compile({strides_of_each(input_buffers), strides_of_each(output_buffers), std::move(shared)});
    lock.lock();
    newest_first_.push_front(variant);
    if (newest_first_.size() > kMaxVariants) newest_first_.pop_back();
    return variant;
  }

  const Device device;
  const Trace traced;
  const std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::shared_ptr<const Variant> planned;

 private:
  std::shared_ptr<const Variant> compile(Arrangement arrangement) const {
    for (std::size_t i = 0; i < outputs.size(); ++i) check_writable(i, outputs[i], arrangement.output_strides[i]);
    return std::make_shared<Variant>(traced, inputs, std::move(arrangement), device);
  }

  mutable std::mutex mutex_;
  mutable std::list<std::shared_ptr<const Variant>> newest_first_;
  ReadersOnAnyStream readers_;
};

Plan::Plan(const Function& function, const std::vector<TensorSpec>& inputs, const PlanOptions& options)
    : impl_(std::make_shared<Impl>(function, inputs, options)) {}

Plan::Plan(const GraphFile& graph, const std::vector<TensorSpec>& inputs, const PlanOptions& options)
    : Plan(graph, {}, inputs, options) {}

Plan::Plan(const GraphFile& graph, const NamedTensors& weights, const std::vector<TensorSpec>& inputs,
           const PlanOptions& options)
    : Plan(GraphPlan(graph, weights, inputs, options)) {}

Plan::Plan(GraphPlan plan) : impl_(plan.core().impl_), graph_(std::make_shared<GraphPlan>(std::move(plan))) {}

NamedTensors Plan::state() const { return graph_ ? graph_->state() : NamedTensors(); }

Plan Plan::with_state(const NamedTensors& values) const {
  if (!graph_ && !values.empty()) fail("plan: only the plan of a graph file has state");
  return graph_ ? Plan(graph_->with_state(values)) : *this;
}

const std::vector<TensorSpec>& Plan::inputs() const { return graph_ ? graph_->inputs() : impl_->inputs; }
const std::vector<TensorSpec>& Plan::outputs() const { return graph_ ? graph_->outputs() : impl_->outputs; }
Device Plan::device() const { return impl_->device; }
std::size_t Plan::workspace_bytes() const { return impl_->planned->workspace_bytes(); }

std::size_t Plan::workspace_bytes(const std::vector<ConstBuffer>& inputs, const std::vector<Buffer>& outputs) const {
  if (graph_) return graph_->workspace_bytes(inputs, outputs);
  const CheckedBuffers buffers(inputs, impl_->inputs, outputs, impl_->outputs, impl_->device);
  return impl_->variant_for(inputs, outputs, buffers.shared())->workspace_bytes();
}

void Plan::run(const std::vector<ConstBuffer>& inputs, const std::vector<Buffer>& outputs, Workspace workspace,
               void* stream) const {
  if (graph_) return graph_->run(inputs, outputs, workspace, stream);
  const CheckedBuffers buffers(inputs, impl_->inputs, outputs, impl_->outputs, impl_->device);
  const std::shared_ptr<const Variant> variant = impl_->variant_for(inputs, outputs, buffers.shared());
  buffers.check_workspace(workspace, variant->workspace_bytes());
  variant->run(inputs, outputs, workspace.data, stream);
}

std::string explain(const Plan& plan, std::string_view form, std::optional<Device> device) {
  return plan.impl_->planned->explain(device.value_or(plan.device()), form_named(form));
}

std::string explain(const std::vector<Tensor>& tensors, std::string_view form, std::optional<Device> device) {
  const runtime::Emit emit = form_named(form);
  std::vector<engine::Output> roots;
  for (const Tensor& tensor : tensors) {
    if (tensor.device() != tensors[0].device()) {
      fail("explain: the tensors are on both {} and {}", tensors[0].device().name(), tensor.device().name());
    }
    if (tensor.numel() > 0) roots.push_back({node_of(tensor)});
  }
  const Device target = device.value_or(tensors.empty() ? Device::cpu() : tensors[0].device());
  return runtime::explain(runtime::capture(roots).graph, {}, target, emit);
}

}  // namespace weft
