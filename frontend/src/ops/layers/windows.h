// Images, and the windows that slide over them. As a node, an image is [batch, channels, space...].
#pragma once

#include <weft/tensor.h>

#include "tensor/expr.h"

namespace weft::frontend {

constexpr std::size_t kFirstSpatialAxis = 2;

/// Tap t of window i reads position i * stride + t * dilation - before, and padding where that is outside the axis.
struct Slide {
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t count = 0;

  [[nodiscard]] std::int64_t width() const { return checked_add(checked_mul(taps - 1, dilation), 1); }
  /// Of all the windows together.
  [[nodiscard]] std::int64_t span() const { return checked_add(checked_mul(count - 1, stride), width()); }
};
/// One for each spatial axis.
using Slides = SmallVector<Slide, 3>;

Shape each(const Slides& slides, std::int64_t Slide::* member);

/// The input's node as an image with `rank` spatial axes. An input without a batch gets a batch of one.
Expr image_of(const char* op, const Tensor& input, std::size_t rank, DType dtype);
/// The way back. Channels are last in the result's strides if they are in those of `layout`.
Tensor from_image(const Expr& image, const Tensor& input, DType dtype, const Tensor& layout);
inline Tensor from_image(const Expr& image, const Tensor& input) {
  return from_image(image, input, input.dtype(), input);
}

Shape spatial_sizes(const Shape& image);
/// `leading`, and then `last`.
Shape joined(Shape leading, const Shape& last);
/// [..., parts * n, ...] as [..., parts, n, ...].
Expr split_axis(const Expr& x, std::size_t axis, std::int64_t parts);
/// x with new axes of these sizes before `axis`.
Expr repeated(const Expr& x, std::size_t axis, const Shape& sizes);
/// An argument with one value for each spatial axis, or one for all, none of which may be below `least`.
Shape per_axis(const char* op, const char* name, const Dims& values, std::size_t rank, std::int64_t least);

/// The box of x that has these spatial sizes and begins at `starts`, with `padding` where it reaches outside.
Expr framed(const Expr& x, const Shape& starts, const Shape& sizes, const Number& padding);
/// [batch, channels, taps..., windows...], as one view of the padded image.
Expr windows_of(const Expr& x, const Slides& slides, const Number& padding);
/// Folds `count` axes from `first` away. Few terms are spelt out, so that they fuse as any elementwise work does.
Expr fold_taps(Combiner combiner, const Expr& terms, std::size_t first, std::size_t count);

}  // namespace weft::frontend
