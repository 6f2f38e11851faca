// The sum of a matrix's singular values.
#include <weft/functions.h>

#include "ops/reduction.h"

namespace weft {

using namespace frontend;

namespace {

/// Newton and Schulz's iteration drives each singular value to 1, which leaves the polar factor of each matrix.
/// A small value grows by half in each round, so those that are still small at the end are below the dtype's rounding.
Tensor sum_of_singular_values(const Tensor& matrices, DType dtype) {
  const Tensor scale = matrices.norm({.dim = {-2, -1}, .keepdim = true});
  Tensor polar = matrices / where(scale == 0, 1, scale);
  for (int round = 0; round < (dtype == DType::Float64 ? 96 : 48); ++round) {
    polar = 1.5 * polar - 0.5 * polar.matmul(polar.transpose(-2, -1).matmul(polar));
  }
  return (polar * matrices).sum({-2, -1});
}

}  // namespace

Tensor nuclear_norm(const Tensor& input, const SumOptions& options) {
  check_dtype("norm", input.dtype(), kFloat);
  if (is_half(input.dtype())) fail("norm: the nuclear norm takes float32 or float64, not {}", name_of(input.dtype()));
  const Dims dims = options.dim.empty() && input.dim() == 2 ? Dims{0, 1} : options.dim;
  const std::vector<std::size_t> axes = axes_of("norm", dims, input);
  if (axes.size() != 2 || options.dtype)
    fail("norm: the nuclear norm takes two dims of shape {}, and no dtype", to_string(input.shape()));
  Dims order;
  for (std::size_t axis = 0; axis < input.shape().size(); ++axis) {
    if (axis != axes[0] && axis != axes[1]) order.push_back(static_cast<std::int64_t>(axis));
  }
  order.insert(order.end(), dims.begin(), dims.end());
  const Tensor total = sum_of_singular_values(input.permute(order).to(DType::Float64), input.dtype());
  Shape kept = input.shape();
  kept[axes[0]] = kept[axes[1]] = 1;
  const Reduction reduce("norm", input, dims, options.keepdim);
  return reduce.result(reshaped(node_of(total), kept), input.dtype());
}

}  // namespace weft
