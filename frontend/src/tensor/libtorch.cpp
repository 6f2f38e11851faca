// libtorch's names, each in terms of Weft's own.
#include <engine/check.h>
#include <runtime/backend.h>
#include <weft/libtorch.h>

#include <ostream>

#include "tensor/checks.h"
#include "tensor/index_program.h"

namespace weft {
namespace {

CreateOptions like(const Tensor& x, const TensorOptions& options) {
  return {.dtype = options.dtype_opt().value_or(x.dtype()),
          .device = options.device_opt().value_or(x.device()),
          .requires_grad = options.requires_grad()};
}

}  // namespace

CreateOptions detail::create_options(const TensorOptions& options) {
  return {.dtype = options.dtype_opt(), .device = options.device_opt(), .requires_grad = options.requires_grad()};
}

TensorOptions dtype(DType dtype) { return dtype; }
TensorOptions device(Device device) { return device; }
TensorOptions requires_grad(bool wanted) { return TensorOptions().requires_grad(wanted); }

std::int64_t Tensor::stride(Int dim) const { return strides()[frontend::existing_axis("stride", dim, *this)]; }
TensorOptions Tensor::options() const { return TensorOptions(dtype()).device(device()); }
Tensor Tensor::cpu() const { return is_cpu() ? *this : to(kCPU); }
Tensor Tensor::cuda() const { return is_cuda() ? *this : to(kCUDA); }
Tensor Tensor::toType(DType dtype) const { return to(dtype); }
Tensor Tensor::type_as(const Tensor& other) const { return to(other); }
Tensor Tensor::reshape_as(const Tensor& other) const { return reshape(other.shape()); }
Tensor Tensor::mT() const { return transpose(-2, -1); }

Tensor Tensor::new_zeros(const Shape& size, const TensorOptions& options) const {
  return zeros(size, like(*this, options));
}
Tensor Tensor::new_ones(const Shape& size, const TensorOptions& options) const {
  return ones(size, like(*this, options));
}
Tensor Tensor::new_empty(const Shape& size, const TensorOptions& options) const {
  return empty(size, like(*this, options));
}
Tensor Tensor::new_full(const Shape& size, Number fill_value, const TensorOptions& options) const {
  return full(size, fill_value, like(*this, options));
}

Tensor clamp_min(const Tensor& input, const Operand& min) { return input.clamp_min(min); }
Tensor clamp_max(const Tensor& input, const Operand& max) { return input.clamp_max(max); }
Tensor Tensor::clamp_min(const Operand& min) const { return clamp({.min = min}); }
Tensor Tensor::clamp_max(const Operand& max) const { return clamp({.max = max}); }
Tensor Tensor::clamp_min_(const Operand& min) const { return clamp_({.min = min}); }
Tensor Tensor::clamp_max_(const Operand& max) const { return clamp_({.max = max}); }

Tensor Tensor::normal_(OnlyReal mean, OnlyReal deviation) const {
  if (!(deviation.value >= 0)) fail("normal_: the deviation must be at least 0, but is {}", deviation.value);
  return copy_(randn(shape(), options()) * deviation.value + mean.value);
}

Tensor Tensor::uniform_(OnlyReal from, OnlyReal to) const {
  if (!(from.value <= to.value)) fail("uniform_: the range from {} to {} is empty", from.value, to.value);
  const Tensor values = rand(shape(), options()) * (to.value - from.value) + from.value;
  // Rounding may reach the end, which the range leaves out.
  return copy_(values.masked_fill(values >= to.value, from.value));
}

void indexing::TensorIndex::require_ellipsis(std::string_view text) {
  if (text != Ellipsis) fail(R"(index: the only string among the items is "...", but got "{}")", text);
}

frontend::Selection indexing::TensorIndex::select(const char* op, const Tensor& x,
                                                  std::initializer_list<TensorIndex> indices) {
  PerAxis<frontend::IndexItem> items;
  for (const TensorIndex& index : indices) {
    if (const auto& slice = index.slice_) {
      items.emplace_back(frontend::Slice{slice->start, slice->stop, slice->step.value_or(1)});
    } else if (const auto& subscript = index.subscript_) {
      const frontend::Value value =
          subscript->is_tensor() ? subscript->tensor() : frontend::value_of(subscript->number());
      items.push_back(frontend::item_of(value, x.device()));
    } else if (index.is_ellipsis_) {
      items.emplace_back(frontend::Ellipsis{});
    } else {
      items.emplace_back(frontend::NewAxis{});
    }
  }
  return frontend::select_items(op, x, items);
}

Tensor Tensor::index(std::initializer_list<indexing::TensorIndex> indices) const {
  return read_selection(indexing::TensorIndex::select("index", *this, indices));
}

Tensor Tensor::index_put_(std::initializer_list<indexing::TensorIndex> indices, const Operand& value) const {
  write_selection(indexing::TensorIndex::select("index_put_", *this, indices), value);
  return *this;
}

std::ostream& operator<<(std::ostream& stream, const Shape& sizes) { return stream << to_string(sizes); }

std::vector<Tensor> autograd::grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                                   const std::vector<Tensor>& grad_outputs, std::optional<OnlyBool> retain_graph,
                                   OnlyBool create_graph, OnlyBool allow_unused) {
  GradOptions options{
      .grad_outputs = grad_outputs, .create_graph = create_graph.value, .allow_unused = allow_unused.value};
  if (retain_graph) options.retain_graph = retain_graph->value;
  return weft::grad(outputs, inputs, options);
}

bool cuda::is_available() {
  try {
    runtime::backend_of(kCUDA).allocate(1);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace weft
