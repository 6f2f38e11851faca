// What elementwise ops share: broadcasting, promotion, devices and the result's strides.
#pragma once

#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/expr.h"
#include "tensor/impl.h"

namespace weft::frontend {

class Operands {
 public:
  /// The first `unpromoted` operands, such as a condition, have no say in the dtype, which must be one of `kinds`.
  Operands(const char* op, unsigned kinds, std::span<const Operand> operands, std::size_t unpromoted = 0);
  Operands(const char* op, unsigned kinds, std::initializer_list<Operand> operands, std::size_t unpromoted = 0)
      : Operands(op, kinds, std::span(operands), unpromoted) {}

  [[nodiscard]] DType dtype() const { return dtype_; }
  /// For ops whose result is never an integer.
  void promote_to_float() { dtype_ = float_if_integral(dtype_); }

  /// An operand's node in the result's shape.
  [[nodiscard]] Expr as(std::size_t position, DType dtype) const;
  Expr operator[](std::size_t position) const { return as(position, dtype_); }
  /// For a formula of several steps, which rounds half precision only at its end.
  [[nodiscard]] Expr wide(std::size_t position) const { return (*this)[position].to(storage_dtype(widened(dtype_))); }
  /// Like wide(), but a single value does not round to half precision on its way.
  [[nodiscard]] Expr factor(std::size_t position) const;
  [[nodiscard]] bool is_single(std::size_t position) const;

  [[nodiscard]] Tensor result(Expr value) const { return result(std::move(value), dtype_); }
  [[nodiscard]] Tensor result(Expr value, DType dtype) const;

 private:
  /// The caller's arguments keep the tensors alive.
  struct Borrowed {
    const TensorImpl* tensor;
    Number number;
  };
  SmallVector<Borrowed, 3> operands_;
  DType dtype_;
  Shape shape_;
  Strides strides_;
  Device device_;
};

inline Parts conjugate(const Parts& z) { return {z.real, -z.imag}; }
Parts operator*(const Parts& a, const Parts& b);
Parts operator/(const Parts& a, const Parts& b);

}  // namespace weft::frontend
