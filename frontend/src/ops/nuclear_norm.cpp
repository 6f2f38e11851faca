// The sum of a matrix's singular values, from matrix products alone: if A = U S V', then it is the sum of the
// elements of A times those of its polar factor U V'. An error in that factor counts only in the second order.
#include <engine/float_mode.h>
#include <weft/functions.h>

#include <cmath>
#include <limits>

#include "gradient/rules.h"
#include "ops/reduction.h"

namespace weft {

using namespace frontend;

namespace {

/// Newton and Schulz's iteration, which takes each singular value s to 1.5 g s - 0.5 (g s)^3. It goes on until all
/// those from `least` to 1 are within `epsilon` of 1.
Tensor iterated(Tensor x, double least, double epsilon) {
  // Gains fold the values over and over, which would magnify the rounding in a derivative of the factor. That
  // derivative also converges one step later.
  const bool is_differentiated = x.requires_grad();
  const double lowest = is_differentiated ? 1 : 0.1;
  for (double gap = 1; gap * gap > (is_differentiated ? epsilon * epsilon * 16 : epsilon);) {
    gap = 1 - least;
    // This gain takes `low` and 1 to the same value. For a lower one, 1 would land so near 0 that rounding swamps it.
    const double low = std::max(least, lowest);
    const double gain = std::sqrt(3 / (1 + low + low * low));
    const double linear = 1.5 * gain;
    const double cubic = 0.5 * gain * gain * gain;
    x = linear * x - cubic * x.matmul(x.transpose(-2, -1).matmul(x));
    least *= linear - cubic * least * least;
  }
  return x;
}

/// Once the largest element is 1, no square overflows, and none that matters underflows.
Tensor scale_of(const Tensor& matrices) {
  const Tensor largest = matrices.detach().abs().amax({-2, -1}, {.keepdim = true});
  return where(largest == 0, 1, largest);
}

/// For matrices that scale_of has scaled.
Tensor polar_factor(const Tensor& scaled, double epsilon) {
  const DefaultFloatMode mode;
  const Tensor start = scaled / scaled.detach().norm({.dim = {-2, -1}, .keepdim = true}).clamp({.min = 1});
  // The values below this add up to less than the result's rounding.
  return iterated(start, epsilon / 4 / static_cast<double>(scaled.size(-1)), epsilon);
}

/// For float64 matrices with at least as many rows as columns. The gradient is the polar factor.
Expr sum_of_singular_values(const Tensor& matrices, double epsilon) {
  if (matrices.numel() == 0) return node_of(matrices.sum({-2, -1}));
  const Tensor scale = scale_of(matrices);
  const Tensor scaled = matrices.detach() / scale;
  const Tensor total = (polar_factor(scaled, epsilon) * scaled).sum({-2, -1}, {.keepdim = true}) * scale;
  const auto rule = [epsilon, device = matrices.device()](const Expr& g, const Expr& x) {
    const Tensor input = make_tensor(x, DType::Float64, device);
    return g * node_of(polar_factor(input / scale_of(input), epsilon));
  };
  return with_rule(node_of(total), rule, Expr(node_of(matrices)));
}

/// A real matrix that has each of z's singular values twice, at half its size.
Tensor as_real_matrices(const Tensor& z) {
  return cat({cat({z.real(), -z.imag()}, -1), cat({z.imag(), z.real()}, -1)}, -2) / 2;
}

}  // namespace

Tensor nuclear_norm(const Tensor& input, const SumOptions& options) {
  const DefaultFloatMode mode;
  const DType dtype = norm_dtype("norm", input, options.dtype);
  if (is_half(input.dtype())) fail("norm: the nuclear norm takes float32 or wider, not {}", name_of(input.dtype()));
  const Dims dims = options.dim.empty() && input.dim() == 2 ? Dims{0, 1} : options.dim;
  std::vector<std::size_t> axes = axes_of("norm", dims, input);
  if (axes.size() != 2) fail("norm: the nuclear norm takes two dims of shape {}", to_string(input.shape()));

  // With the longer side as rows, the products in between are small.
  Shape kept = input.shape();
  if (kept[axes[0]] < kept[axes[1]]) std::swap(axes[0], axes[1]);
  kept[axes[0]] = kept[axes[1]] = 1;
  Dims order;
  for (std::size_t axis = 0; axis < kept.size(); ++axis) {
    if (axis != axes[0] && axis != axes[1]) order.push_back(static_cast<std::int64_t>(axis));
  }
  order.insert(order.end(), axes.begin(), axes.end());
  const Tensor wide = input.permute(order).to(promote(dtype, DType::Float64));

  const DType part = storage_dtype(dtype);
  const double epsilon =
      part == DType::Float64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const Expr total = sum_of_singular_values(is_complex(dtype) ? as_real_matrices(wide) : wide, epsilon);
  return Reduction("norm", input, dims, options.keepdim).result(reshaped(total, kept), part);
}

}  // namespace weft
