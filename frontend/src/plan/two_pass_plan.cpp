#include <engine/check.h>
#include <engine/region.h>
#include <frontend/binding.h>
#include <frontend/two_pass_plan.h>
#include <weft/gradients.h>

#include <algorithm>

#include "gradient/lineage.h"
#include "plan/saved_values.h"
#include "plan/variant.h"
#include "tensor/strides.h"

namespace weft::frontend {
namespace {

using Positions = std::vector<std::size_t>;

std::vector<Strides> strides_of(const std::vector<TensorSpec>& specs) {
  std::vector<Strides> strides;
  strides.reserve(specs.size());
  for (const TensorSpec& spec : specs) strides.push_back(spec.strides);
  return strides;
}

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

engine::Region region_of(const TensorSpec& spec, const void* address) {
  return {reinterpret_cast<std::intptr_t>(address), size_of(spec.dtype), spec.shape, spec.strides};
}

/// A trace and its code.
class Pass {
 public:
  Pass(Trace trace, const std::vector<TensorSpec>& inputs, std::vector<Strides> outputs, std::vector<InPlace> shared,
       Device device)
      : trace_(std::move(trace)),
        variant_(trace_, inputs, {strides_of(inputs), std::move(outputs), std::move(shared)}, device),
        readers_(trace_, device),
        device_(device) {}

  [[nodiscard]] std::size_t workspace_bytes() const { return variant_.workspace_bytes(); }

  void run(Addresses inputs, Addresses outputs, const PassContext& context) const {
    if (outputs.size() != trace_.outputs.size()) fail("plan: it has {} outputs", trace_.outputs.size());
    const auto own =
        device_.is_cuda() ? nullptr : runtime::allocate_host(static_cast<std::int64_t>(workspace_bytes()) + 1);
    variant_.run({static_cast<const void* const*>(inputs.data()), inputs.size()}, outputs,
                 own ? own.get() : context.workspace, context.stream, context.random_start);
    // The host's own synchronisations know nothing of Weft's faults.
    runtime::backend_of(device_).report_faults();
  }

 private:
  Trace trace_;
  Variant variant_;
  ReadersOnAnyStream readers_;
  Device device_;
};

/// Its inputs are the graph's, and then a gradient for each output. Its outputs are the graph's, and then the
/// gradients of the parameters that were reached.
struct JointTrace {
  Trace trace;
  Positions tracked;
  Positions reached;
};

}  // namespace

struct TwoPassPlan::Impl {
  Impl(const GraphFile& file, TwoPassOptions given) : graph(file), options(std::move(given)) {
    const std::vector<std::string> names = graph.input_names();
    if (options.input_strides.size() != names.size() || options.outputs.size() != graph.output_names().size()) {
      fail("plan: the graph has {} inputs and {} outputs", names.size(), graph.output_names().size());
    }
    for (const std::string& name : names) {
      inputs.push_back(declared_spec(graph.program().input(name), {}));
      inputs.back().strides = options.input_strides[inputs.size() - 1];
    }

    const std::size_t outputs = options.outputs.size();
    JointTrace joint = trace_jointly(std::vector(outputs, true));
    tracked = joint.tracked;
    is_random = joint.trace.draws > 0;
    Trace backward = joint.trace;
    saved = keep_forward_part(joint.trace, outputs, options.unsteady);
    keep_backward_part(backward, outputs, inputs.size() + outputs, saved);
    kept = inputs_read(backward, inputs.size());
    for (const TensorSpec& spec : saved.specs) {
      saved_offsets.push_back(saved_bytes);
      const std::int64_t bytes = checked_mul(element_count(spec.shape), size_of(spec.dtype));
      saved_bytes = checked_add(saved_bytes, round_up(bytes, engine::kBufferAlignment));
    }
    std::vector<InPlace> shared = options.in_place;
    std::erase_if(shared, [&](InPlace pair) {
      return element_count(inputs.at(pair.input).shape) == 0 || std::ranges::binary_search(tracked, pair.output);
    });
    forward =
        std::make_unique<Pass>(std::move(joint.trace), joined(inputs, options.outputs),
                               strides_of(joined(options.outputs, saved.specs)), std::move(shared), options.device);
  }

  [[nodiscard]] std::vector<Tensor> run_graph(const std::vector<Tensor>& arguments) const {
    NamedTensors named;
    for (std::size_t i = 0; const std::string& name : graph.input_names()) named.emplace(name, arguments[i++]);
    const NamedTensors built = graph.build(named, options.device);
    std::vector<Tensor> results;
    for (const std::string& name : graph.output_names()) {
      const TensorSpec& spec = options.outputs[results.size()];
      const Tensor& result = results.emplace_back(built.at(name));
      if (result.dtype() == spec.dtype && result.shape() == spec.shape) continue;
      fail("plan: '{}' is {} {}, not {} {}", name, name_of(result.dtype()), to_string(result.shape()),
           name_of(spec.dtype), to_string(spec.shape));
    }
    return results;
  }

  [[nodiscard]] JointTrace trace_jointly(const std::vector<bool>& has_gradient) const {
    JointTrace joint;
    const auto function = [&](const std::vector<Tensor>& arguments) {
      const GradMode recording(true);
      std::vector<Tensor> parameters;
      parameters.reserve(options.parameters.size());
      for (const std::size_t i : options.parameters) parameters.push_back(arguments.at(i).requires_grad_());
      std::vector<Tensor> results = run_graph(arguments);
      std::vector<Tensor> roots;
      GradOptions how{.allow_unused = true};
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (!results[i].requires_grad()) continue;
        joint.tracked.push_back(i);
        if (!has_gradient[i]) continue;
        roots.push_back(results[i]);
        how.grad_outputs.push_back(arguments[inputs.size() + i]);
      }
      if (roots.empty()) return results;
      const std::vector<Tensor> gradients = grad(roots, parameters, how);
      for (std::size_t i = 0; i < gradients.size(); ++i) {
        if (!gradients[i].defined()) continue;
        joint.reached.push_back(i);
        results.push_back(gradients[i]);
      }
      return results;
    };
    // Which work is known depends on the gradients, and the forward part of each trace must be the same.
    const KnownWork known_work = options.parameters.empty() ? KnownWork::DoNow : KnownWork::Keep;
    joint.trace = trace(function, joined(inputs, options.outputs), options.device, known_work);
    return joint;
  }

  void append_saved(std::vector<void*>& addresses, void* memory) const {
    for (const std::int64_t offset : saved_offsets) addresses.push_back(static_cast<std::byte*>(memory) + offset);
  }

  GraphFile graph;
  TwoPassOptions options;
  std::vector<TensorSpec> inputs;
  Positions tracked;
  Positions kept;
  bool is_random = false;
  SavedValues saved;
  std::vector<std::int64_t> saved_offsets;
  std::int64_t saved_bytes = 0;
  std::unique_ptr<Pass> forward;
};

struct BackwardPlan::Impl {
  std::shared_ptr<const TwoPassPlan::Impl> whole;
  /// The outputs whose gradients arrive.
  Positions arriving;
  Positions reached;
  std::unique_ptr<Pass> pass;
};

TwoPassPlan::TwoPassPlan(const GraphFile& graph, TwoPassOptions options)
    : impl_(std::make_shared<Impl>(graph, std::move(options))) {}

const Positions& TwoPassPlan::tracked_outputs() const { return impl_->tracked; }
const Positions& TwoPassPlan::kept_inputs() const { return impl_->kept; }
std::int64_t TwoPassPlan::saved_bytes() const { return impl_->saved_bytes; }
bool TwoPassPlan::is_random() const { return impl_->is_random; }
Device TwoPassPlan::device() const { return impl_->options.device; }
std::size_t TwoPassPlan::workspace_bytes() const { return impl_->forward->workspace_bytes(); }

bool TwoPassPlan::writes_to_shared_memory(Addresses inputs) const {
  if (inputs.size() != impl_->inputs.size()) fail("plan: it has {} inputs", impl_->inputs.size());
  for (const auto& [written, output] : impl_->options.in_place) {
    const engine::Region target = region_of(impl_->inputs[written], inputs[written]);
    if (element_count(target.shape) == 0) continue;
    if (overlaps_itself(target.shape, target.strides)) return true;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (i != written && overlap(target, region_of(impl_->inputs[i], inputs[i]))) return true;
    }
  }
  return false;
}

void TwoPassPlan::run(Addresses inputs, Addresses outputs, PassContext context) const {
  if (inputs.size() != impl_->inputs.size()) fail("plan: it has {} inputs", impl_->inputs.size());
  std::vector<void*> sources(inputs.begin(), inputs.end());
  sources.resize(inputs.size() + impl_->options.outputs.size());
  std::vector<void*> targets(outputs.begin(), outputs.end());
  impl_->append_saved(targets, context.saved);
  impl_->forward->run(sources, targets, context);
}

BackwardPlan TwoPassPlan::backward(const std::vector<std::optional<Strides>>& arriving,
                                   const std::vector<Strides>& leaving) const {
  const auto backward = std::make_shared<BackwardPlan::Impl>();
  backward->whole = impl_;
  std::vector<TensorSpec> gradients = impl_->options.outputs;
  std::vector<bool> has_gradient(gradients.size());
  for (std::size_t i = 0; const std::size_t output : impl_->tracked) {
    const std::optional<Strides>& strides = arriving.at(i++);
    if (!strides) continue;
    gradients[output].strides = *strides;
    has_gradient[output] = true;
    backward->arriving.push_back(output);
  }
  JointTrace joint = impl_->trace_jointly(has_gradient);
  backward->reached = joint.reached;
  const std::vector<TensorSpec> inputs = joined(impl_->inputs, gradients);
  keep_backward_part(joint.trace, gradients.size(), inputs.size(), impl_->saved);
  ensure(std::ranges::includes(impl_->kept, inputs_read(joint.trace, impl_->inputs.size())),
         "a backward pass reads an input that was not kept");
  std::vector<Strides> strides;
  strides.reserve(joint.reached.size());
  for (const std::size_t parameter : joint.reached) strides.push_back(leaving.at(parameter));
  backward->pass = std::make_unique<Pass>(std::move(joint.trace), joined(inputs, impl_->saved.specs),
                                          std::move(strides), std::vector<InPlace>(), device());
  return BackwardPlan(backward);
}

const Positions& BackwardPlan::reached() const { return impl_->reached; }
Device BackwardPlan::device() const { return impl_->whole->options.device; }
std::size_t BackwardPlan::workspace_bytes() const { return impl_->pass->workspace_bytes(); }

void BackwardPlan::run(Addresses kept, Addresses arriving, Addresses leaving, PassContext context) const {
  const TwoPassPlan::Impl& whole = *impl_->whole;
  if (kept.size() != whole.kept.size() || arriving.size() != impl_->arriving.size()) {
    fail("plan: the backward pass reads {} inputs and {} gradients", whole.kept.size(), impl_->arriving.size());
  }
  std::vector<void*> sources(whole.inputs.size() + whole.options.outputs.size());
  for (std::size_t i = 0; i < kept.size(); ++i) sources[whole.kept[i]] = kept[i];
  for (std::size_t i = 0; i < arriving.size(); ++i) sources[whole.inputs.size() + impl_->arriving[i]] = arriving[i];
  whole.append_saved(sources, context.saved);
  impl_->pass->run(sources, leaving, context);
}

}  // namespace weft::frontend
