// What a host language needs of tensors beside the ops: their identity, their gradients, and memory that is its own.
#pragma once

#include <weft/buffer.h>
#include <weft/tensor.h>

namespace weft::frontend {

/// Whether one is a copy of the other's handle, as the result of an in-place op is.
bool is_same_tensor(const Tensor& a, const Tensor& b);
/// Whether a write to one may show in the other.
bool are_aliases(const Tensor& a, const Tensor& b);

/// Python's `leaf.grad = gradient`.
void set_grad(const Tensor& leaf, const Tensor& gradient);

/// A copy of the elements, which counts as having the buffer's strides if those leave no gaps.
Tensor copy_from(const ConstBuffer& buffer);
/// Reads the buffer whenever a result is computed, and never writes to it. It holds `owner` for as long as it may read.
Tensor borrow(const ConstBuffer& buffer, const std::shared_ptr<void>& owner);
/// Row-major elements on the tensor's device, which nothing else reads or writes.
std::shared_ptr<void> copy_out(const Tensor& tensor);

}  // namespace weft::frontend
