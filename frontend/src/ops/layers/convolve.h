// A convolution and its transpose, on images (windows.h). The gradient of each is the other.
#pragma once

#include "ops/layers/windows.h"

namespace weft::frontend {

struct Convolution {
  std::int64_t groups;
  Slides slides;
  /// The operands were widened from this, to which the result will be rounded.
  DType given;
};

/// The weight is [out, in / groups, taps...].
Expr convolved(const Expr& x, const Expr& weight, const Convolution& how);

/// Spreads each element of y over the window that it stands for, in an image of these spatial sizes. The weight and the
/// convolution are those that would give y's shape.
Expr deconvolved(const Expr& y, const Expr& weight, const Convolution& how, const Shape& sizes);

}  // namespace weft::frontend
