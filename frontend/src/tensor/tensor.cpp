// A tensor's metadata, and its way to and from values.
#include <engine/check.h>
#include <runtime/evaluate.h>

#include <complex>
#include <cstring>
#include <numeric>

#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/impl.h"
#include "tensor/views.h"

namespace weft {
namespace frontend {
namespace {

using engine::NodePtr;

/// The axes of the tensor's node from the outermost in, as PyTorch would store them. Empty for row-major order.
std::vector<std::size_t> memory_order(const Layout& layout) {
  if (is_complex(layout.dtype) || is_row_major(layout.shape, layout.strides)) return {};
  std::vector<std::size_t> order(layout.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t axis) { return std::pair(-layout.strides[axis], axis); });
  return order;
}

enum class Order : std::uint8_t { RowMajor, AsInPyTorch };

/// What to evaluate for a tensor. If that has another order of axes, `view` shows it in the tensor's own.
struct Root {
  NodePtr node;
  NodePtr view = {};
};

Root reorder(Cell& cell, const std::vector<std::size_t>& order) {
  std::vector<std::size_t> inverse(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = axis;
  const NodePtr stored = engine::permute(cell.node, order);
  cell.node = engine::permute(stored, inverse);
  return {stored, cell.node};
}

/// A small view of a large pending result is worth computing alone, once.
Root root_of(const Tensor& tensor, Order wanted) {
  const TensorImpl& impl = impl_of(tensor);
  Cell& cell = *impl.cell;
  const std::lock_guard lock(cell.mutex);
  if (cell.evaluated_part && cell.evaluated_view.lock().get() == &impl) return {cell.evaluated_part};
  // Arithmetic on transposed tensors then transposes nothing.
  if (wanted == Order::AsInPyTorch && impl.steps.empty() && !cell.has_partial_writes) {
    const std::vector<std::size_t> order = memory_order(impl.layout);
    if (!order.empty() && !runtime::data_of(cell.node)) return reorder(cell, order);
  }
  const bool is_part = !impl.steps.empty() && element_count(impl.steps.back().shape) < element_count(cell.node->shape);
  if (!is_part || cell.evaluated_part || runtime::data_of(cell.node)) return {cell.node};
  cell.evaluated_part = read_through(cell.node, impl.steps, impl.device);
  cell.evaluated_view = Access::handle(tensor);
  return {cell.evaluated_part};
}

void evaluate_alone(const Tensor& tensor, Order order) {
  const Root root = root_of(tensor, order);
  runtime::evaluate({&root.node, 1}, tensor.device());
  if (root.view) runtime::adopt_shown_memory(root.view);
}

void evaluate_together(const std::vector<Tensor>& tensors, Order order) {
  std::vector<bool> done(tensors.size());
  for (std::size_t first = 0; first < tensors.size(); ++first) {
    if (done[first]) continue;
    const Device device = tensors[first].device();
    std::vector<NodePtr> nodes;
    std::vector<NodePtr> views;
    for (std::size_t i = first; i < tensors.size(); ++i) {
      if (tensors[i].device() != device) continue;
      Root root = root_of(tensors[i], order);
      nodes.push_back(std::move(root.node));
      if (root.view) views.push_back(std::move(root.view));
      done[i] = true;
    }
    runtime::evaluate(nodes, device);
    std::ranges::for_each(views, runtime::adopt_shown_memory);
  }
}

NodePtr evaluated_for_copy(const Tensor& tensor) {
  evaluate_alone(tensor, Order::RowMajor);
  return node_of(tensor);
}

}  // namespace

DType storage_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

Shape storage_shape(Shape shape, DType dtype) {
  if (is_complex(dtype)) shape.push_back(2);
  return shape;
}

Tensor make_tensor(NodePtr node, DType dtype, Device device, const Strides& strides) {
  ensure(node->dtype == storage_dtype(dtype), "a tensor's node has another dtype");
  auto impl = std::make_shared<TensorImpl>();
  Layout& layout = impl->layout;
  layout.dtype = dtype;
  layout.shape = node->shape;
  if (is_complex(dtype)) layout.shape.pop_back();
  layout.strides = strides.empty() ? row_major_strides(layout.shape) : strides;
  impl->device = device;
  impl->cell = std::make_shared<Cell>();
  impl->cell->node = std::move(node);
  return Access::wrap(std::move(impl));
}

Tensor deferred_tensor(std::function<Tensor()> make) {
  auto impl = std::make_shared<TensorImpl>();
  impl->deferred = std::make_unique<TensorImpl::Deferred>();
  impl->deferred->make = std::move(make);
  return Access::wrap(std::move(impl));
}

void rebind(const Tensor& tensor, const Tensor& value) {
  TensorImpl& impl = *Access::handle(tensor);
  const TensorImpl& other = impl_of(value);
  impl.layout = other.layout;
  impl.device = other.device;
  impl.cell = other.cell;
  impl.steps = other.steps;
}

const TensorImpl& resolved_impl(const Tensor& tensor) {
  if (!tensor.defined()) fail("the tensor is undefined: it was never assigned to, or was moved from");
  const TensorImpl& impl = *Access::handle(tensor);
  if (impl.deferred) {
    const std::lock_guard lock(impl.deferred->mutex);
    if (impl.deferred->make) rebind(tensor, impl.deferred->make());
    impl.deferred->make = nullptr;
  }
  return impl;
}

NodePtr node_of(const Tensor& tensor) { return node_of(impl_of(tensor)); }

NodePtr node_of(const TensorImpl& impl) {
  Cell& cell = *impl.cell;
  std::unique_lock lock(cell.mutex);
  if (cell.evaluated_part && cell.evaluated_view.lock().get() == &impl) return cell.evaluated_part;
  NodePtr base = cell.node;
  lock.unlock();
  return read_through(std::move(base), impl.steps, impl.device);
}

NodePtr node_in_memory_order(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  const std::vector<std::size_t> order = impl.steps.empty() ? memory_order(impl.layout) : std::vector<std::size_t>{};
  return order.empty() ? node_of(tensor) : engine::permute(node_of(tensor), order);
}

void eval_row_major(const std::vector<Tensor>& tensors) { evaluate_together(tensors, Order::RowMajor); }

std::shared_ptr<void> host_elements(const Tensor& tensor) {
  if (tensor.numel() == 0) return nullptr;
  if (!tensor.device().is_cuda()) return runtime::row_major_memory(evaluated_for_copy(tensor), tensor.device());
  const auto bytes = std::make_shared<std::vector<std::byte>>(checked_mul(tensor.numel(), size_of(tensor.dtype())));
  tensor.copy_to_host(bytes->data());
  return {bytes, bytes->data()};
}

NodePtr node_on(const TensorImpl& impl, Device device) {
  if (impl.device == device || element_count(impl.layout.shape) == 0) return node_of(impl);
  const Tensor tensor = Access::wrap(std::make_shared<TensorImpl>(impl.layout, impl.device, impl.cell, impl.steps));
  const DType dtype = tensor.dtype();
  if (tensor.numel() == 1) return filled(tensor.item(), dtype, tensor.shape());
  return runtime::upload(storage_dtype(dtype), storage_shape(tensor.shape(), dtype), host_elements(tensor).get(),
                         device);
}

Number load(const void* element, DType dtype) {
  if (is_complex(dtype)) {
    const DType part = storage_dtype(dtype);
    const void* second = static_cast<const std::byte*>(element) + size_of(part);
    return std::complex<double>(load(element, part).real(), load(second, part).real());
  }
  engine::Bits bits = 0;
  std::memcpy(&bits, element, static_cast<std::size_t>(size_of(dtype)));
  if (dtype == DType::Bool) return bits != 0;
  if (is_integer(dtype)) return engine::integer_from_bits(bits, dtype);
  return engine::double_from_bits(bits, dtype);
}

}  // namespace frontend

using frontend::impl_of;

Operand::Operand(const Tensor& tensor) : tensor_(frontend::Access::handle(tensor)) { impl_of(tensor); }

Tensor Operand::tensor() const { return frontend::Access::wrap(tensor_); }

DType Tensor::dtype() const { return impl_of(*this).layout.dtype; }
Device Tensor::device() const { return impl_of(*this).device; }
const Shape& Tensor::shape() const& { return impl_of(*this).layout.shape; }
std::int64_t Tensor::dim() const { return std::ssize(shape()); }
std::int64_t Tensor::numel() const { return element_count(shape()); }
Strides Tensor::strides() const { return impl_of(*this).layout.strides; }
bool Tensor::is_contiguous() const { return is_row_major(shape(), impl_of(*this).layout.strides); }
std::int64_t Tensor::size(Int dim) const { return shape()[frontend::existing_axis("size", dim, *this)]; }

void eval(const std::vector<Tensor>& tensors) { frontend::evaluate_together(tensors, frontend::Order::AsInPyTorch); }

Tensor Tensor::eval() const {
  frontend::evaluate_alone(*this, frontend::Order::AsInPyTorch);
  return *this;
}

void Tensor::copy_to_host(void* elements) const {
  if (numel() > 0) runtime::download(frontend::evaluated_for_copy(*this), device(), elements);
}

Number Tensor::item() const {
  if (numel() != 1) fail("item: the tensor must have one element, but has shape {}", to_string(shape()));
  std::complex<double> element;
  copy_to_host(&element);
  return frontend::load(&element, dtype());
}

}  // namespace weft
