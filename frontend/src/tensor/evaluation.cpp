// From tensors to the nodes that the runtime evaluates, and on to their values.
#include <engine/check.h>
#include <engine/history.h>
#include <runtime/evaluate.h>

#include <complex>
#include <map>
#include <utility>

#include "tensor/dtypes.h"
#include "tensor/strides.h"
#include "tensor/views.h"

namespace weft {
namespace frontend {
namespace {

using engine::NodePtr;

enum class Order : std::uint8_t { RowMajor, AsInPyTorch };

/// A view that is smaller than its base stands for itself, unless `is_one_of_several`. Any other tensor stands for its
/// base.
engine::Output root_of(const Tensor& tensor, Order order, bool is_one_of_several = false) {
  const TensorImpl& impl = impl_of(tensor);
  Base& base = *impl.base;
  const std::lock_guard lock(base.mutex);
  const NodePtr& whole = base.value.node();
  if (impl.steps.empty()) return {whole, order == Order::AsInPyTorch ? wished_strides(tensor) : Strides{}};
  if (base.part && base.view_of_part.lock().get() == &impl) return {base.part};
  const bool is_part = element_count(impl.steps.back().shape) < element_count(whole->shape);
  if (!is_part || is_one_of_several || runtime::data_of(whole)) return {whole};
  base.part = read_through(whole, impl.steps, impl.device);
  base.view_of_part = Access::handle(tensor);
  return {base.part};
}

void evaluate_together(std::span<const Tensor> tensors, Order order) {
  std::map<const Base*, int> views;
  for (const Tensor& tensor : tensors.size() > 1 ? tensors : std::span<const Tensor>())
    ++views[impl_of(tensor).base.get()];
  SmallVector<bool, 8> is_done(tensors.size());
  for (std::size_t first = 0; first < tensors.size(); ++first) {
    if (is_done[first]) continue;
    const Device device = tensors[first].device();
    SmallVector<engine::Output, 1> roots;
    for (std::size_t i = first; i < tensors.size(); ++i) {
      if (tensors[i].device() != device) continue;
      is_done[i] = true;
      // The first tensor of a base stands for all the others.
      const int sharers = views.empty() ? 1 : std::exchange(views[impl_of(tensors[i]).base.get()], 0);
      if (sharers > 0) roots.push_back(root_of(tensors[i], order, sharers > 1));
    }
    runtime::evaluate(roots, device);
  }
}

NodePtr evaluated_for_copy(const Tensor& tensor) {
  evaluate_together({&tensor, 1}, Order::RowMajor);
  return engine::untracked(node_of(tensor));
}

NodePtr copied_to(Device device, const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (tensor.numel() == 1) return filled(tensor.item(), dtype, tensor.shape());
  return runtime::upload(storage_dtype(dtype), storage_shape(tensor.shape(), dtype), host_elements(tensor).get(),
                         device);
}

}  // namespace

Strides wished_strides(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  const auto& [dtype, shape, strides, offset] = impl.geometry;
  if (!impl.steps.empty() || is_complex(dtype) || is_row_major(shape, strides)) return {};
  return strides_following(shape, std::vector{strides});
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
  if (impl.device == device || element_count(impl.geometry.shape) == 0) return node_of(impl);
  NodePtr copy =
      copied_to(device, Access::wrap(std::make_shared<TensorImpl>(impl.geometry, impl.device, impl.base, impl.steps)));
  if (!impl.base->has_history) return copy;
  const auto copy_back = [dtype = impl.geometry.dtype, home = impl.device, device](const engine::RuleArguments& at) {
    return engine::node_list(node_on(make_tensor(at.gradients[0], dtype, device), home));
  };
  return engine::with_rule({copy}, engine::node_list(node_of(impl)), engine::Saves::Nothing, copy_back)[0];
}

}  // namespace frontend

void eval(const std::vector<Tensor>& tensors) { frontend::evaluate_together(tensors, frontend::Order::AsInPyTorch); }

Tensor Tensor::eval() const {
  frontend::evaluate_together({this, 1}, frontend::Order::AsInPyTorch);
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
