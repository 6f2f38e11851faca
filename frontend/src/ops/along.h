// For ops that work along one dim, and take a tensor of rank 0 as a vector of one element.
#pragma once

#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/expr.h"
#include "tensor/impl.h"

namespace weft::frontend {

inline Shape at_least_1d(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

inline Expr node_at_least_1d(const Tensor& x, DType dtype) {
  return x.dim() == 0 ? reshaped(node_as(x, dtype), storage_shape({1}, dtype)) : Expr(node_as(x, dtype));
}

/// A result with the rank and the device of x.
inline Tensor with_rank_of(const Tensor& x, Expr value, DType dtype, const Strides& strides = {}) {
  if (x.dim() == 0) value = reshaped(value, storage_shape({}, dtype));
  return make_tensor(std::move(value).to(storage_dtype(dtype)), dtype, x.device(), strides);
}

/// Where x holds the extreme value, which NaN always is.
inline Expr attains(const Expr& x, const Expr& extreme) {
  return is_floating(x.dtype()) ? (x == extreme) | is_nan(x) : x == extreme;
}

}  // namespace weft::frontend
