// backward() and grad(): the checks, and where the gradients go.
#include <runtime/gradients.h>
#include <weft/functions.h>
#include <weft/gradients.h>

#include "gradient/lineage.h"
#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/tracing.h"

namespace weft {

using namespace frontend;
using engine::NodePtr;
using engine::OriginPtr;

namespace {

OriginPtr required_origin(const char* op, std::string_view name, const Tensor& tensor) {
  OriginPtr origin = origin_of(impl_of(tensor));
  if (origin) return origin;
  fail("{}: {} does not require grad: it is no parameter and depends on none, or was computed under NoGrad", op, name);
}

engine::Seed seed_of(const char* op, std::string_view name, const Tensor& output, const Tensor& gradient) {
  OriginPtr origin = required_origin(op, name, output);
  const DType dtype = output.dtype();
  if (!gradient.defined()) {
    if (output.numel() == 1 && !is_complex(dtype)) return {std::move(origin), filled(1, dtype, output.shape())};
    fail("{}: a gradient can be implicitly created only for real scalar outputs, but {} is {} with shape {}", op, name,
         name_of(dtype), to_string(output.shape()));
  }
  if (gradient.shape() != output.shape() || is_complex(gradient.dtype()) != is_complex(dtype)) {
    fail("{}: {} is {} with shape {}, but the gradient given for it is {} with shape {}", op, name, name_of(dtype),
         to_string(output.shape()), name_of(gradient.dtype()), to_string(gradient.shape()));
  }
  if (gradient.dim() > 0) check_same_device(op, output, gradient);
  return {std::move(origin), node_of(gradient.to(output.device(), {.dtype = dtype}))};
}

engine::NodeList gradients_of(std::span<const Tensor> outputs, std::span<const engine::Seed> seeds,
                              std::span<const OriginPtr> targets, const engine::BackwardOptions& options) {
  std::vector<std::pair<NodePtr, Device>> losses;
  for (const Tensor& output : outputs) {
    Base& base = *impl_of(output).base;
    const std::lock_guard lock(base.mutex);
    if (element_count(base.value.node()->shape) == 1) losses.emplace_back(base.value.node(), output.device());
  }
  return runtime::gradients(seeds, targets, options, losses);
}

/// Null unless this thread is building the step of a loop.
const Tracing* open_step() {
  const Tracing* const traced = Tracing::current();
  return traced != nullptr && traced->made_in_step != nullptr ? traced : nullptr;
}

/// A step has no history of how its states and slices came from a tensor outside the loop.
void check_within_step(std::span<const engine::Seed> seeds, const std::vector<Tensor>& inputs) {
  const Tracing* const step = open_step();
  if (step == nullptr) return;
  const auto is_outside = [&](const Tensor& x) { return step->is_from_outside(*impl_of(x).base); };
  const auto is_stand_in = [&](const OriginPtr& leaf) {
    return leaf->birth > step->random_start->birth && std::get<engine::Origin::Leaf>(leaf->kind).owner.expired();
  };
  if (std::ranges::none_of(inputs, is_outside) || std::ranges::none_of(engine::leaves_under(seeds), is_stand_in))
    return;
  fail(
      "grad: in a loop's body, the gradient for a tensor from outside would miss the earlier steps; detach the states");
}

void accumulate(Root& root, NodePtr gradient) {
  const Tensor term = make_tensor(std::move(gradient), root.dtype, root.device);
  const std::lock_guard lock(root.grad_mutex);
  if (!root.grad.defined()) {
    root.grad = term;
  } else if (is_grad_enabled()) {
    root.grad = root.grad + term;
  } else {
    root.grad += term;
  }
}

}  // namespace

std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options) {
  if (outputs.empty() || inputs.empty()) fail("grad: there must be at least one output and one input");
  if (!options.grad_outputs.empty() && options.grad_outputs.size() != outputs.size()) {
    fail("grad: there are {} outputs, but {} grad_outputs", outputs.size(), options.grad_outputs.size());
  }
  if (options.materialize_grads && options.allow_unused == false) {
    fail("grad: allow_unused cannot be false where materialize_grads is true");
  }
  const GradMode mode(options.create_graph);
  std::vector<engine::Seed> seeds(outputs.size());
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    seeds[i] = seed_of("grad", fmt::format("output {}", i), outputs[i],
                       options.grad_outputs.empty() ? Tensor() : options.grad_outputs[i]);
  }
  std::vector<OriginPtr> targets(inputs.size());
  for (std::size_t i = 0; i < targets.size(); ++i) {
    targets[i] = required_origin("grad", fmt::format("input {}", i), inputs[i]);
  }

  check_within_step(seeds, inputs);

  const engine::BackwardOptions how{.retains = options.retain_graph.value_or(options.create_graph),
                                    .records = options.create_graph,
                                    .allows_unused = options.allow_unused.value_or(options.materialize_grads)};
  const engine::NodeList nodes = gradients_of(outputs, seeds, targets, how);
  std::vector<Tensor> gradients(inputs.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i]) {
      gradients[i] = make_tensor(nodes[i], inputs[i].dtype(), inputs[i].device());
    } else if (options.materialize_grads) {
      gradients[i] = zeros_like(inputs[i], {.requires_grad = options.create_graph});
    }
  }
  return gradients;
}

void Tensor::backward(const BackwardOptions& options) const {
  if (open_step() != nullptr) fail("backward: a loop's body is called only once, so use grad there");
  const GradMode mode(options.create_graph);
  const engine::Seed seed =
      seed_of("backward", "the tensor", *this,
              options.gradient ? tensor_argument("backward", "gradient", *options.gradient) : Tensor());
  std::vector<OriginPtr> leaves;
  std::vector<std::shared_ptr<Root>> roots;
  for (const OriginPtr& leaf : engine::leaves_under({&seed, 1})) {
    auto root = std::static_pointer_cast<Root>(std::get<engine::Origin::Leaf>(leaf->kind).owner.lock());
    const std::shared_ptr<Base> base = root ? root->base.lock() : nullptr;
    if (!base) continue;
    if (const std::lock_guard lock(base->mutex); root->origin != leaf) continue;  // It was frozen meanwhile.
    check_writable_when_traced("backward", *base);
    leaves.push_back(leaf);
    roots.push_back(std::move(root));
  }
  const engine::NodeList nodes =
      gradients_of({this, 1}, {&seed, 1}, leaves,
                   {.retains = options.retain_graph.value_or(options.create_graph), .records = options.create_graph});
  for (std::size_t i = 0; i < nodes.size(); ++i) accumulate(*roots[i], nodes[i]);
}

void Tensor::backward(const Tensor& gradient, std::optional<OnlyBool> retain_graph, OnlyBool create_graph) const {
  BackwardOptions options{.create_graph = create_graph.value};
  if (gradient.defined()) options.gradient = gradient;
  if (retain_graph) options.retain_graph = retain_graph->value;
  backward(options);
}

Tensor Tensor::grad() const {
  const std::shared_ptr<Root> root = root_of(impl_of(*this));
  if (!root) return {};
  const std::lock_guard lock(root->grad_mutex);
  return root->grad;
}

void Tensor::zero_grad() const {
  const std::shared_ptr<Root> root = root_of(impl_of(*this));
  if (!root) return;
  const std::lock_guard lock(root->grad_mutex);
  root->grad = Tensor();
}

}  // namespace weft
