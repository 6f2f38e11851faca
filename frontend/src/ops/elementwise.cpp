#include "ops/elementwise.h"

#include "tensor/broadcasts.h"
#include "tensor/strides.h"

namespace weft::frontend {

Operands::Operands(const char* op, unsigned kinds, std::span<const Operand> operands, std::size_t unpromoted)
    : dtype_(result_type(operands.subspan(unpromoted))) {
  check_dtype(op, dtype_, kinds);
  bool has_device = false;
  for (const Operand& operand : operands) {
    const TensorImpl* const x = Access::impl(operand);
    operands_.push_back({x, operand.number()});
    if (x == nullptr) continue;
    const Shape& shape = x->geometry.shape;
    if (shape != shape_) shape_ = shape_.empty() ? shape : broadcast_shapes(op, shape_, shape);
    // A CPU tensor of rank 0 goes with any device, as a number does.
    if (shape.empty() && x->device == Device::cpu()) continue;
    if (std::exchange(has_device, true)) check_same_device(op, device_, x->device);
    device_ = x->device;
  }
  strides_ = elementwise_strides(shape_, operands);
}

Expr Operands::as(std::size_t position, DType dtype) const {
  const auto& [x, number] = operands_[position];
  if (x == nullptr) return filled(number, dtype, shape_);
  if (x->geometry.shape != shape_ && x->geometry.dtype == dtype && x->device == device_) {
    return broadcast_node_of(*x, storage_shape(shape_, dtype));
  }
  NodePtr node = convert(node_on(*x, device_), x->geometry.dtype, dtype);
  if (x->geometry.shape == shape_) return node;
  return engine::broadcast(std::move(node), storage_shape(shape_, dtype));
}

bool Operands::is_single(std::size_t position) const {
  const TensorImpl* const x = operands_[position].tensor;
  return x == nullptr || element_count(x->geometry.shape) == 1;
}

Expr Operands::factor(std::size_t position) const {
  return is_single(position) ? as(position, widened(dtype_)) : wide(position);
}

Tensor Operands::result(Expr value, DType dtype) const {
  NodePtr node = std::move(value).to(storage_dtype(dtype));
  forget_broadcast(*node);
  return make_tensor(std::move(node), dtype, device_, strides_);
}

Parts operator*(const Parts& a, const Parts& b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

/// Smith's method, which divides by the larger part first so that no square overflows.
Parts operator/(const Parts& a, const Parts& b) {
  const Expr real_leads = compute(Op::Abs, b.real) >= compute(Op::Abs, b.imag);
  const Expr large = choose(real_leads, b.real, b.imag);
  const Expr small = choose(real_leads, b.imag, b.real);
  const Expr ratio = small / large;
  const Expr scale = 1 / (large + small * ratio);
  const Expr real = choose(real_leads, a.real + a.imag * ratio, a.real * ratio + a.imag) * scale;
  const Expr imag = choose(real_leads, a.imag - a.real * ratio, a.imag * ratio - a.real) * scale;
  const Expr by_zero = real_leads & (large == 0);
  return {choose(by_zero, a.real / 0, real), choose(by_zero, a.imag / 0, imag)};
}

}  // namespace weft::frontend
