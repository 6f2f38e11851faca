// What layer_norm, batch_norm and their kin share.
#pragma once

#include <weft/tensor.h>

#include "tensor/expr.h"

namespace weft::frontend {

struct Standardized {
  /// (x - mean) / sqrt(variance + eps).
  Expr value;
  /// These two are in float64, and have no gradient.
  Expr mean;
  Expr variance;
  std::int64_t count;
};

Standardized standardized(const Expr& x, const std::vector<std::size_t>& axes, double eps);

/// The last axes of the input, which must have these sizes.
std::vector<std::size_t> normalized_axes(const char* op, const Tensor& input, const Shape& normalized_shape);

}  // namespace weft::frontend
