// Integrals by the trapezoid rule. Each step rounds to the dtype, in PyTorch's order.
#include <weft/functions.h>

#include "tensor/checks.h"

namespace weft {

using namespace frontend;

namespace {

/// Twice the mean height of each interval.
Tensor heights(const char* op, const Tensor& y, std::int64_t axis) {
  check_dtype(op, y.dtype(), kNumeric | kComplex);
  return y.slice(axis, 0, -1) + y.slice(axis, 1);
}

/// A vector of positions lies along the axis, and any other tensor broadcasts.
Tensor widths(const char* op, const Tensor& y, const Tensor& x, std::int64_t axis, const TrapezoidOptions& options) {
  if (options.dx) fail("{}: give x or dx, but not both", op);
  check_dtype(op, x.dtype(), kNumeric | kComplex);
  Shape shape = x.shape();
  if (x.dim() == 1) {
    if (x.size(0) != y.size(axis)) fail("{}: there are {} samples, but x has {}", op, y.size(axis), x.size(0));
    shape.insert(shape.end(), static_cast<std::size_t>(y.dim() - 1 - axis), 1);
  }
  while (std::ssize(shape) < y.dim()) shape.insert(shape.begin(), 1);
  return diff(x.view(shape), {.dim = axis});
}

double width(const char* op, const TrapezoidOptions& options) {
  const Number dx = options.dx.value_or(1);
  check_dtype(op, dx.kind(), kNumeric);
  return dx.real();
}

std::int64_t sampled_axis(const char* op, const Tensor& y, const TrapezoidOptions& options) {
  return static_cast<std::int64_t>(existing_axis(op, options.dim, y));
}

Tensor of_no_samples(const Tensor& y, std::int64_t axis) {
  Shape shape = y.shape();
  shape.erase(shape.begin() + axis);
  return zeros(shape, {.dtype = y.dtype(), .device = y.device()});
}

}  // namespace

Tensor trapezoid(const Tensor& y, const TrapezoidOptions& options) {
  const std::int64_t axis = sampled_axis("trapezoid", y, options);
  if (y.size(axis) == 0) return of_no_samples(y, axis);
  check_dtype("trapezoid", y.dtype(), kNumeric | kComplex);
  return (y.sum(axis) - (y.select(axis, 0) + y.select(axis, -1)) * 0.5) * width("trapezoid", options);
}

Tensor trapezoid(const Tensor& y, const Tensor& x, const TrapezoidOptions& options) {
  const char* const op = "trapezoid";
  const std::int64_t axis = sampled_axis(op, y, options);
  if (y.size(axis) == 0) return of_no_samples(y, axis);
  return (heights(op, y, axis) * widths(op, y, x, axis, options)).sum(axis) / 2.0;
}

Tensor cumulative_trapezoid(const Tensor& y, const TrapezoidOptions& options) {
  const char* const op = "cumulative_trapezoid";
  const std::int64_t axis = sampled_axis(op, y, options);
  return (heights(op, y, axis) * (width(op, options) / 2)).cumsum(axis);
}

Tensor cumulative_trapezoid(const Tensor& y, const Tensor& x, const TrapezoidOptions& options) {
  const char* const op = "cumulative_trapezoid";
  const std::int64_t axis = sampled_axis(op, y, options);
  return (heights(op, y, axis) * widths(op, y, x, axis, options)).cumsum(axis) / 2.0;
}

}  // namespace weft
