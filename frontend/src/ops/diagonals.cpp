// Ops on the diagonals of a matrix.
#include <weft/functions.h>

#include <algorithm>

#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/views.h"

namespace weft {

using namespace frontend;

Ref Tensor::diagonal(Int offset, Int dim1, Int dim2) const& {
  const std::size_t rows = axis_of("diagonal", dim1, *this);
  const std::size_t columns = axis_of("diagonal", dim2, *this);
  if (rows == columns)
    fail("diagonal: dim1 {} and dim2 {} must be two dims of shape {}", dim1, dim2, to_string(shape()));
  const std::int64_t shift = std::clamp<std::int64_t>(offset, -shape()[rows], shape()[columns]);
  Shape starts(shape().size(), 0);
  starts[shift < 0 ? rows : columns] = std::abs(shift);
  ViewAxes axes = whole_axes(shape());
  erase_if(axes, [&](const ViewAxis& axis) { return axis.source == rows || axis.source == columns; });
  axes.push_back({std::min(shape()[rows] - starts[rows], shape()[columns] - starts[columns]), rows, 1});
  return Access::ref(view_of(*this, axes, std::move(starts), columns));
}

Tensor diag(const Tensor& input, const DiagOptions& options) {
  const std::int64_t offset = options.diagonal;
  if (input.dim() == 2) return input.diagonal(offset).clone();
  if (input.dim() != 1)
    fail("diag: the tensor must be a vector or a matrix, but has shape {}", to_string(input.shape()));
  const Tensor is_on_it = eye(input.size(0), {.dtype = DType::Bool, .device = input.device()});
  Tensor square = where(is_on_it, input, zeros({}, {.dtype = input.dtype(), .device = input.device()}));
  if (offset == 0) return square;
  const std::int64_t above = std::max<std::int64_t>(offset, 0);
  const std::int64_t below = checked_mul(offset - above, -1);
  return pad(square, {above, below, below, above});
}

Tensor fill_diagonal_(const Tensor& input, Number fill_value, const FillDiagonalOptions& options) {
  const Shape& shape = input.shape();
  if (input.dim() < 2 || (input.dim() > 2 && std::ranges::count(shape, shape[0]) != input.dim())) {
    fail("fill_diagonal_: the tensor must be a matrix, or have more dims of one size, but has shape {}",
         to_string(shape));
  }
  fitting("fill_diagonal_", fill_value, input.dtype());
  Tensor rest = input;
  const std::int64_t period = shape[1] + 1;
  if (options.wrap && shape[0] > period) {
    copy_into("fill_diagonal_", input.unfold(0, period, period).diagonal(0, 1, 2), fill_value);
    rest = input.slice(0, shape[0] / period * period);
  }
  while (rest.dim() > 1) rest = rest.diagonal();
  copy_into("fill_diagonal_", rest, fill_value);
  return input;
}

}  // namespace weft
