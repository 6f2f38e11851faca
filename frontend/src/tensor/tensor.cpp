// A tensor's metadata.
#include <engine/check.h>

#include "gradient/lineage.h"
#include "tensor/checks.h"
#include "tensor/impl.h"
#include "tensor/tracing.h"

namespace weft {
namespace frontend {

using engine::NodePtr;

Tensor make_tensor(NodePtr node, DType dtype, Device device, const Strides& strides) {
  ensure(node->dtype == storage_dtype(dtype), "a tensor's node has another dtype");
  auto impl = std::make_shared<TensorImpl>();
  Geometry& geometry = impl->geometry;
  geometry.dtype = dtype;
  geometry.shape = node->shape;
  if (is_complex(dtype)) geometry.shape.pop_back();
  geometry.strides = strides.empty() ? row_major_strides(geometry.shape) : strides;
  impl->device = device;
  const bool is_tracked = engine::is_tracked(node);
  impl->base = std::make_shared<Base>(is_tracked ? engine::untracked(node) : std::move(node), device);
  if (is_tracked) begin_history(*impl->base, node);  // NOLINT(bugprone-use-after-move)
  Tracing::note_new(impl->base);
  return Access::wrap(std::move(impl));
}

Tensor deferred_tensor(std::function<Tensor()> make) {
  auto impl = std::make_shared<TensorImpl>();
  impl->deferred = std::make_unique<TensorImpl::Deferred>();
  impl->deferred->make = [make = std::move(make)] {
    // Whether it has a history was settled when its operands were taken.
    const GradMode mode(true);
    return make();
  };
  return Access::wrap(std::move(impl));
}

void rebind(const Tensor& tensor, const Tensor& value) {
  TensorImpl& impl = *Access::handle(tensor);
  const TensorImpl& other = impl_of(value);
  impl.geometry = other.geometry;
  impl.device = other.device;
  impl.lineage = other.lineage;  // It must not outlive its base.
  impl.base = other.base;
  impl.steps = other.steps;
}

const TensorImpl& resolved_impl(const Tensor& tensor) {
  if (!tensor.defined()) fail("the tensor is undefined: it was never assigned to, or was moved from");
  const TensorImpl& impl = *Access::handle(tensor);
  if (impl.deferred) {
    const std::lock_guard lock(impl.deferred->mutex);
    if (impl.deferred->fault) std::rethrow_exception(impl.deferred->fault);
    if (impl.deferred->make) rebind(tensor, impl.deferred->make());
    impl.deferred->make = nullptr;
  }
  return impl;
}

void try_to_resolve(const Tensor& tensor) noexcept {
  try {
    resolved_impl(tensor);
  } catch (const engine::FaultError&) {
    // A GPU reports a fault only once.
    TensorImpl::Deferred& deferred = *Access::handle(tensor)->deferred;
    const std::lock_guard lock(deferred.mutex);
    deferred.fault = std::current_exception();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is tried again.
  }
}

}  // namespace frontend

using frontend::impl_of;

Operand::Operand(const Tensor& tensor) : tensor_(frontend::Access::handle(tensor)) { impl_of(tensor); }

Tensor Operand::tensor() const { return frontend::Access::wrap(tensor_); }

DType Tensor::dtype() const { return impl_of(*this).geometry.dtype; }
Device Tensor::device() const { return impl_of(*this).device; }
const Shape& Tensor::shape() const& { return impl_of(*this).geometry.shape; }
std::int64_t Tensor::dim() const { return std::ssize(shape()); }
std::int64_t Tensor::numel() const { return element_count(shape()); }
Strides Tensor::strides() const { return impl_of(*this).geometry.strides; }
bool Tensor::is_contiguous() const { return is_row_major(shape(), impl_of(*this).geometry.strides); }
std::int64_t Tensor::size(Int dim) const { return shape()[frontend::existing_axis("size", dim, *this)]; }

}  // namespace weft
