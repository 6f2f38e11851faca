#pragma once

#include "ops/layers/windows.h"

namespace weft::frontend {

/// The means over a grid of windows, with these sizes, that covers the image.
Expr adaptive_means(const Expr& x, const Shape& sizes);

}  // namespace weft::frontend
