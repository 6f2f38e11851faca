#include "ops/layers/windows.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/impl.h"
#include "tensor/strides.h"

namespace weft::frontend {
namespace {

// A window of 7 x 7 still fits one loop body.
constexpr std::int64_t kMaxSpeltTaps = 49;

}  // namespace

Shape each(const Slides& slides, std::int64_t Slide::* member) {
  Shape values(slides.size());
  std::ranges::transform(slides, values.begin(), member);
  return values;
}

Expr image_of(const char* op, const Tensor& input, std::size_t rank, DType dtype) {
  const Shape& shape = input.shape();
  if (shape.size() == rank + 2) return node_as(input, dtype);
  if (shape.size() != rank + 1) {
    fail("{}: the input must have {} dims, or {} without a batch, but has shape {}", op, rank + 2, rank + 1,
         to_string(shape));
  }
  return reshaped(node_as(input, dtype), joined({1}, shape));
}

Tensor from_image(const Expr& image, const Tensor& input, DType dtype, const Tensor& layout) {
  const Shape& shape = image.shape();
  if (image.rank() == input.shape().size()) {
    return make_tensor(image.to(dtype), dtype, input.device(), joined_strides(shape, {&layout, 1}));
  }
  return make_tensor(reshaped(image.to(dtype), {shape.begin() + 1, shape.end()}), dtype, input.device());
}

Shape spatial_sizes(const Shape& image) { return {image.begin() + kFirstSpatialAxis, image.end()}; }

Shape joined(Shape leading, const Shape& last) {
  leading.insert(leading.end(), last.begin(), last.end());
  return leading;
}

Expr split_axis(const Expr& x, std::size_t axis, std::int64_t parts) {
  Shape shape = x.shape();
  shape[axis] /= parts;
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), parts);
  return reshaped(x, shape);
}

Expr repeated(const Expr& x, std::size_t axis, const Shape& sizes) {
  ViewAxes axes = whole_axes(x.shape());
  for (const std::int64_t size : sizes) axes.insert(axes.begin() + static_cast<std::ptrdiff_t>(axis++), {size});
  return view_node(x, axes);
}

Shape per_axis(const char* op, const char* name, const Dims& values, std::size_t rank, std::int64_t least) {
  // So that no sum of a few of them overflows.
  constexpr std::int64_t kMost = std::int64_t{1} << 56;
  if (values.size() != 1 && values.size() != rank) {
    fail("{}: {} must be one integer, or one for each of the {} spatial dims, but is {}", op, name, rank,
         to_string(values));
  }
  if (std::ranges::min(values) < least || std::ranges::max(values) > kMost) {
    fail("{}: {} must be from {} to 2^56, but is {}", op, name, least, to_string(values));
  }
  return values.size() == rank ? Shape(values) : Shape(rank, values[0]);
}

Expr framed(const Expr& x, const Shape& starts, const Shape& sizes, const Number& padding) {
  Expr inside = x;
  engine::Placement at = engine::at_origin(x.rank());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::size_t axis = kFirstSpatialAxis + i;
    const engine::Interval kept = engine::intersect({0, x.shape()[axis]}, {starts[i], starts[i] + sizes[i]});
    inside = engine::slice(inside, axis, kept.begin, std::max<std::int64_t>(kept.size(), 0));
    at.starts[axis] = kept.begin - starts[i];
  }
  const Shape shape = joined({x.shape()[0], x.shape()[1]}, sizes);
  return engine::overwrite(filled(padding, x.dtype(), shape), inside, std::move(at));
}

Expr windows_of(const Expr& x, const Slides& slides, const Number& padding) {
  ViewAxes axes = whole_axes({x.shape()[0], x.shape()[1]});
  axes.resize(kFirstSpatialAxis + 2 * slides.size());
  Shape starts;
  Shape sizes;
  for (std::size_t i = 0; i < slides.size(); ++i) {
    const Slide& slide = slides[i];
    const std::size_t axis = kFirstSpatialAxis + i;
    axes[axis] = {slide.taps, axis, slide.dilation};
    axes[axis + slides.size()] = {slide.count, axis, slide.stride};
    starts.push_back(-slide.before);
    // A view skips what no window reaches, so only padding is added.
    sizes.push_back(std::max(slide.span(), x.shape()[axis] + slide.before));
  }
  return view_node(framed(x, starts, sizes, padding), axes);
}

Expr fold_taps(Combiner combiner, const Expr& terms, std::size_t first, std::size_t count) {
  const auto is_tap = [&](const ViewAxis& axis) { return axis.source >= first && axis.source < first + count; };
  ViewAxes rest = whole_axes(terms.shape());
  erase_if(rest, is_tap);
  const std::int64_t taps = element_count(std::span(terms.shape()).subspan(first, count));
  if (taps == 0 || taps > kMaxSpeltTaps) {
    std::vector<std::size_t> axes(count);
    std::iota(axes.begin(), axes.end(), first);
    return view_node(fold(combiner, terms, axes), rest);
  }
  // One axis at a time, so that the chains of a window's rows are independent.
  Expr total = terms;
  for (std::size_t axis = first + count; axis-- > first;) {
    const Expr all = std::exchange(total, engine::slice(total, axis, 0, 1));
    for (std::int64_t tap = 1; tap < all.shape()[axis]; ++tap) {
      total = compute(*traits_of(combiner).step, total, engine::slice(all, axis, tap, 1));
    }
  }
  return view_node(total, rest);
}

}  // namespace weft::frontend
