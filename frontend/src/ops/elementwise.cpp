#include "ops/elementwise.h"

#include "tensor/strides.h"

namespace weft::frontend {

Operands::Operands(const char* op, unsigned kinds, std::vector<Operand> operands, std::size_t unpromoted)
    : operands_(std::move(operands)), dtype_(result_type(std::span(operands_).subspan(unpromoted))) {
  check_dtype(op, dtype_, kinds);
  Tensor anchor;
  for (const Operand& operand : operands_) {
    if (!operand.is_tensor()) continue;
    const Tensor x = operand.tensor();
    shape_ = shape_.empty() ? x.shape() : broadcast_shapes(op, shape_, x.shape());
    // A CPU tensor of rank 0 goes with any device, as a number does.
    if (x.dim() == 0 && x.device() == Device::cpu()) continue;
    if (anchor.defined()) check_same_device(op, anchor, x);
    anchor = x;
    device_ = x.device();
  }
}

Expr Operands::as(std::size_t position, DType dtype) const {
  const Operand& operand = operands_[position];
  if (!operand.is_tensor()) return filled(operand.number(), dtype, shape_);
  const Tensor x = operand.tensor();
  NodePtr node = convert(node_on(x, device_), x.dtype(), dtype);
  return x.shape() == shape_ ? node : engine::broadcast(std::move(node), storage_shape(shape_, dtype));
}

bool Operands::is_single(std::size_t position) const {
  return !operands_[position].is_tensor() || operands_[position].tensor().numel() == 1;
}

Expr Operands::factor(std::size_t position) const {
  return is_single(position) ? as(position, widened(dtype_)) : wide(position);
}

Tensor Operands::result(const Expr& value, DType dtype) const {
  return make_tensor(value.to(storage_dtype(dtype)), dtype, device_, elementwise_strides(shape_, operands_));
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
