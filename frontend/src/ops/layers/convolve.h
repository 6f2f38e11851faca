// A convolution and its transpose, on images (windows.h). The gradient of each is the other.
#pragma once

#include "ops/layers/windows.h"

namespace weft::frontend {

/// The weight is [out, in / groups, taps...]. Both were widened from `given`, to which the result will be rounded.
Expr convolved(const Expr& x, const Expr& weight, std::int64_t groups, const Slides& slides, DType given);

/// Spreads each element of y over the window that it stands for, in an image of these spatial sizes. The weight and the
/// slides are those of the convolution that would give y's shape.
Expr deconvolved(const Expr& y, const Expr& weight, std::int64_t groups, const Slides& slides, const Shape& sizes,
                 DType given);

}  // namespace weft::frontend
