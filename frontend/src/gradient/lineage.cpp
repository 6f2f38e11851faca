#include "gradient/lineage.h"

#include <runtime/gradients.h>
#include <weft/gradients.h>

#include <utility>

#include "tensor/checks.h"
#include "tensor/tracing.h"
#include "tensor/views.h"

namespace weft {
namespace frontend {
namespace {

using engine::OriginPtr;

thread_local bool is_recording = true;

// Down to the end of this namespace, the base's mutex is held.

const std::shared_ptr<Root>& family_of(const TensorImpl& impl) {
  static const std::shared_ptr<Root> kFirst;
  return impl.lineage ? impl.lineage->root : kFirst;
}

OriginPtr& family_origin(const TensorImpl& impl) {
  return family_of(impl) ? family_of(impl)->origin : impl.base->origin;
}

const ViewSteps& steps_in_family(const TensorImpl& impl) { return family_of(impl) ? impl.lineage->steps : impl.steps; }

bool is_parameter(const Root* root) { return root != nullptr && root->origin && root->origin == root->leaf; }

/// No gradient passes through a view of the bits as another dtype.
bool carries_gradients(std::span<const ViewStep> steps) {
  return std::ranges::count(steps, ViewStep::Kind::Reinterpret, &ViewStep::kind) == 0;
}

/// Views and writes save no values, so any node will do to record them on.
NodePtr token_of(const OriginPtr& origin) {
  return engine::tracked(engine::constant(origin->dtype, origin->shape, 0), origin);
}

OriginPtr viewed(const OriginPtr& origin, std::span<const ViewStep> steps) {
  if (!origin || !carries_gradients(steps)) return nullptr;
  return engine::claim_origin(read_through(token_of(origin), steps, Device::cpu()));
}

OriginPtr present_origin(const TensorImpl& impl) {
  const OriginPtr& family = family_origin(impl);
  if (!family || steps_in_family(impl).empty()) return family;
  if (!impl.lineage) impl.lineage = std::make_shared<Lineage>(*impl.base, nullptr);
  Lineage& lineage = *impl.lineage;
  if (lineage.family_origin != family.get() || !lineage.origin) {
    lineage.origin = viewed(family, steps_in_family(impl));
    lineage.family_origin = family.get();
  }
  return lineage.origin;
}

void start_family(const TensorImpl& impl) {
  impl.lineage = std::make_shared<Lineage>(*impl.base, std::make_shared<Root>(impl));
  impl.base->has_history = true;
}

void add_write(const char* op, const TensorImpl& target, const NodePtr& value) {
  Base& base = *target.base;
  const Root* const root = family_of(target).get();
  const ViewSteps& steps = steps_in_family(target);
  if (!carries_gradients(steps)) return;
  if (is_parameter(root)) {
    fail("{}: {}a leaf tensor that requires grad is being used in an in-place operation; update it under NoGrad", op,
         steps.empty() ? "" : "a view of ");
  }
  if (root != nullptr && root->was_cut_off) {
    fail("{}: a view that was created under NoGrad is being modified in place outside it; make both in one mode", op);
  }
  OriginPtr& origin = family_origin(target);
  if (!origin && !engine::is_tracked(value)) return;
  const engine::Node& whole = *base.value.node();
  const ViewStep* const last = root != nullptr && !root->steps.empty() ? &root->steps.back() : nullptr;
  const NodePtr old = origin            ? token_of(origin)
                      : last != nullptr ? engine::constant(last->dtype, last->shape, 0)
                                        : engine::constant(whole.dtype, whole.shape, 0);
  origin = engine::claim_origin(steps.empty() ? engine::with_zero_gradient(value, {&old, 1})
                                              : write_through(old, steps, value, target.device));
  base.has_history = true;
}

void check_may_become_parameter(const TensorImpl& impl) {
  const DType dtype = impl.geometry.dtype;
  if (!is_floating(dtype) && !is_complex(dtype)) {
    fail("requires_grad_: only tensors of a floating point or complex dtype can require gradients, but this one is {}",
         name_of(dtype));
  }
  const Tracing* const traced = Tracing::current();
  if (traced != nullptr && traced->made_in_step != nullptr && traced->is_from_outside(*impl.base) &&
      !engine::may_be_tracked()) {
    fail("requires_grad_: the tensor is from outside the loop, whose states are not recorded; call it before the loop");
  }
}

}  // namespace

Lineage::Lineage(Base& base, std::shared_ptr<Root> root) : base(base), root(std::move(root)) {
  if (this->root) ++base.detached_aliases;
}

Lineage::~Lineage() {
  if (root) --base.detached_aliases;
}

/// The first family's history goes with its last member, so that x.detach() holds x's elements and nothing else.
void TensorImpl::leave_family() noexcept {
  OriginPtr released;
  const std::lock_guard lock(base->mutex);
  const long aliases = base.use_count();
  if (!family_of(*this) && aliases == 1 + base->detached_aliases) released = std::move(base->origin);
}

OriginPtr origin_of(const TensorImpl& impl) {
  if (!impl.base->has_history) return nullptr;
  const std::lock_guard lock(impl.base->mutex);
  return present_origin(impl);
}

std::shared_ptr<Root> root_of(const TensorImpl& impl) {
  const std::lock_guard lock(impl.base->mutex);
  return steps_in_family(impl).empty() ? family_of(impl) : nullptr;
}

void begin_history(Base& base, const NodePtr& value) {
  if (!is_recording) return;
  base.origin = engine::claim_origin(value);
  base.has_history = true;
}

void inherit_history(TensorImpl& view, const TensorImpl& source, const ViewStep& step) {
  const std::lock_guard lock(source.base->mutex);
  const OriginPtr origin = present_origin(source);
  if (origin && !is_recording) {
    start_family(view);
    view.lineage->root->was_cut_off = true;
    return;
  }
  view.lineage = std::make_shared<Lineage>(*view.base, family_of(source));
  if (family_of(source)) append_step(view.lineage->steps = source.lineage->steps, ViewStep(step));
  view.lineage->origin = viewed(origin, {&step, 1});
  view.lineage->family_origin = family_origin(source).get();
}

bool share_history(const TensorImpl& a, const TensorImpl& b) {
  if (a.base != b.base || !a.base->has_history) return a.base == b.base;
  const std::lock_guard lock(a.base->mutex);
  return family_of(a) == family_of(b);
}

OriginPtr record_read(const TensorImpl& impl) {
  if (!is_recording) return nullptr;
  std::unique_lock lock(impl.base->mutex);
  OriginPtr origin = present_origin(impl);
  const NodePtr parameter = is_parameter(family_of(impl).get()) ? impl.base->value.node() : nullptr;
  lock.unlock();
  if (parameter) runtime::note_use(*parameter);
  return origin;
}

NodePtr record_write(const char* op, const TensorImpl& target, const NodePtr& value) {
  std::unique_lock lock(target.base->mutex);
  if (is_recording) add_write(op, target, value);
  const bool is_update = !target.base->origin;
  lock.unlock();
  if (!is_update) return engine::untracked(value);
  runtime::note_update(target.device);
  return runtime::as_row_update(engine::untracked(value));
}

}  // namespace frontend

using namespace frontend;

bool is_grad_enabled() { return is_recording; }
void set_grad_enabled(bool enabled) { is_recording = enabled; }

NoGrad::NoGrad() : was_enabled_(std::exchange(is_recording, false)) {}
NoGrad::~NoGrad() { is_recording = was_enabled_; }

Tensor detach(const Tensor& input) {
  const TensorImpl& source = impl_of(input);
  auto impl = std::make_shared<TensorImpl>(source.geometry, source.device, source.base, source.steps);
  const std::lock_guard lock(source.base->mutex);
  start_family(*impl);
  return Access::wrap(std::move(impl));
}

Tensor requires_grad_(const Tensor& input, bool requires_grad) {
  const TensorImpl& impl = impl_of(input);
  if (!input.is_leaf() && !requires_grad) {
    fail("requires_grad_: only a leaf tensor can stop requiring a gradient; use detach() on a computed one");
  }
  if (input.requires_grad() == requires_grad) return input;
  check_may_become_parameter(impl);
  const std::lock_guard lock(impl.base->mutex);
  if (!family_of(impl) || !impl.lineage->steps.empty()) start_family(impl);
  const std::shared_ptr<Root>& root = family_of(impl);
  if (!root->leaf) {
    const DType dtype = impl.geometry.dtype;
    root->leaf = std::make_shared<engine::Origin>(storage_dtype(dtype), storage_shape(impl.geometry.shape, dtype),
                                                  engine::Origin::Leaf{root});
    root->leaf->is_claimed = true;
  }
  root->origin = requires_grad ? root->leaf : nullptr;
  runtime::note_update(impl.device);
  return input;
}

bool Tensor::requires_grad() const { return origin_of(impl_of(*this)) != nullptr; }

bool Tensor::is_leaf() const {
  const OriginPtr origin = origin_of(impl_of(*this));
  const std::shared_ptr<Root> root = root_of(impl_of(*this));
  return !origin || (root && origin == root->leaf);
}

}  // namespace weft
