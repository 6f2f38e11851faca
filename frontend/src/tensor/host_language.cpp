#include <frontend/host_language.h>
#include <runtime/backend.h>
#include <runtime/evaluate.h>
#include <weft/functions.h>
#include <weft/plan.h>

#include <algorithm>

#include "gradient/lineage.h"
#include "tensor/checks.h"
#include "tensor/strides.h"

namespace weft::frontend {
namespace {

Strides strides_of(const ConstBuffer& buffer) {
  return buffer.strides.empty() ? row_major_strides(buffer.shape) : buffer.strides;
}

Strides dense_strides_like(const ConstBuffer& buffer) {
  const Strides strides = strides_of(buffer);
  const bool is_dense = std::ranges::all_of(strides, [](std::int64_t stride) { return stride > 0; }) &&
                        strides_following(buffer.shape, std::vector{strides}) == strides;
  return is_dense ? strides : Strides{};
}

/// Never null, since a consumer may take that for an error.
std::shared_ptr<void> allocate(DType dtype, const Shape& shape, Device device) {
  return runtime::backend_of(device).allocate(
      std::max<std::int64_t>(checked_mul(element_count(shape), size_of(dtype)), 1));
}

std::shared_ptr<void> row_major_copy(const ConstBuffer& source) {
  std::shared_ptr<void> memory = allocate(source.dtype, source.shape, source.device);
  const Plan copy([](const Tensor& x) { return x.clone(); }, {{source.dtype, source.shape, source.strides}},
                  {.device = source.device});
  copy.run({source}, {Buffer(memory.get(), source.dtype, source.shape, {}, source.device)});
  synchronize(source.device);
  return memory;
}

/// Weft and another library each take memory back in the order of their own stream, and not of the other's.
std::shared_ptr<void> kept_until_idle(std::shared_ptr<void> owner, void* memory, Device device) {
  return {memory, [owner = std::move(owner), device](void*) { runtime::backend_of(device).drain(); }};
}

}  // namespace

bool is_same_tensor(const Tensor& a, const Tensor& b) { return Access::handle(a) == Access::handle(b); }
bool are_aliases(const Tensor& a, const Tensor& b) { return impl_of(a).base == impl_of(b).base; }

void set_grad(const Tensor& leaf, const Tensor& gradient) {
  if (gradient.dtype() != leaf.dtype() || gradient.shape() != leaf.shape()) {
    fail("grad: the tensor is {} with shape {}, but the gradient is {} with shape {}", name_of(leaf.dtype()),
         to_string(leaf.shape()), name_of(gradient.dtype()), to_string(gradient.shape()));
  }
  check_same_device("grad", leaf, gradient);
  const std::shared_ptr<Root> root = root_of(impl_of(leaf));
  if (!root) fail("grad: only a parameter keeps a gradient; call requires_grad_() first");
  const std::lock_guard lock(root->grad_mutex);
  root->grad = gradient;
}

Tensor copy_from(const ConstBuffer& buffer) {
  const auto& [data, dtype, shape, strides, device] = buffer;
  check_shape("from_dlpack", shape);
  if (element_count(shape) == 0 || (!device.is_cuda() && is_row_major(shape, strides_of(buffer)))) {
    return from_bytes(data, dtype, shape, device);
  }
  return make_tensor(runtime::adopt(storage_dtype(dtype), storage_shape(shape, dtype), row_major_copy(buffer),
                                    runtime::Storage::Access::Owned),
                     dtype, device, dense_strides_like(buffer));
}

Tensor borrow(const ConstBuffer& buffer, const std::shared_ptr<void>& owner) {
  check_shape("from_dlpack", buffer.shape);
  if (element_count(buffer.shape) == 0) return copy_from(buffer);
  const DType dtype = storage_dtype(buffer.dtype);
  if (reinterpret_cast<std::intptr_t>(buffer.data) % size_of(dtype) != 0) {
    fail("from_dlpack: the elements are not aligned to their size, so they must be copied");
  }
  const Shape shape = storage_shape(buffer.shape, buffer.dtype);
  Strides strides = strides_of(buffer);
  if (is_complex(buffer.dtype)) {
    for (std::int64_t& stride : strides) stride = checked_mul(stride, 2);
    strides.push_back(1);
  }
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t& end = strides[axis] < 0 ? lowest : highest;
    end = checked_add(end, checked_mul(strides[axis], shape[axis] - 1));
  }
  std::byte* const first = static_cast<std::byte*>(const_cast<void*>(buffer.data)) + lowest * size_of(dtype);
  auto storage = std::make_shared<runtime::Storage>(kept_until_idle(owner, first, buffer.device),
                                                    checked_mul(highest - lowest + 1, size_of(dtype)),
                                                    runtime::Storage::Access::Borrowed);
  return make_tensor(engine::data(dtype, shape, {std::move(storage), -lowest, strides}), buffer.dtype, buffer.device,
                     dense_strides_like(buffer));
}

std::shared_ptr<void> copy_out(const Tensor& tensor) {
  const Device device = tensor.device();
  if (device.is_cuda() && tensor.numel() > 0) {
    const std::shared_ptr<void> own = runtime::row_major_memory(engine::untracked(node_of(tensor)), device);
    const std::shared_ptr<void> copy = row_major_copy({own.get(), tensor.dtype(), tensor.shape(), {}, device});
    return kept_until_idle(copy, copy.get(), device);
  }
  std::shared_ptr<void> memory = allocate(tensor.dtype(), tensor.shape(), device);
  tensor.copy_to_host(memory.get());
  return memory;
}

}  // namespace weft::frontend
