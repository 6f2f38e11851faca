// The largest value or the mean of each window.
#include "ops/layers/pooling.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "gradient/rules.h"
#include "ops/layers/convolve.h"
#include "ops/layers/parameters.h"
#include "ops/layers/resample.h"

namespace weft {
namespace frontend {
namespace {

Expr pooled_image(const char* op, const Tensor& input, std::size_t rank, DType dtype) {
  check_dtype(op, input.dtype(), kNumeric);
  Expr x = image_of(op, input, rank, dtype);
  if (std::count(x.shape().begin() + 1, x.shape().end(), 0) > 0) {
    fail("{}: only the batch may be empty, but the shape is {}", op, to_string(input.shape()));
  }
  return x;
}

template <class Options>
Slides pooling_slides(const char* op, const Expr& x, const Dims& kernel_size, const Dims& dilation,
                      const Options& options) {
  const Shape sizes = spatial_sizes(x.shape());
  const Shape taps = per_axis(op, "kernel_size", kernel_size, sizes.size(), 1);
  const Shape strides = options.stride.empty() ? taps : per_axis(op, "stride", options.stride, sizes.size(), 1);
  const Shape dilations = per_axis(op, "dilation", dilation, sizes.size(), 1);
  const Shape padding = per_axis(op, "padding", options.padding, sizes.size(), 0);
  Slides slides;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    Slide& slide = slides.emplace_back(Slide{taps[i], strides[i], dilations[i], padding[i]});
    if (padding[i] > taps[i] / 2) {
      fail("{}: padding {} must be at most half of kernel_size {}", op, to_string(padding), to_string(taps));
    }
    const std::int64_t room = sizes[i] + 2 * padding[i] - slide.width();
    slide.count = (options.ceil_mode ? ceil_div(room, slide.stride) : floor_div(room, slide.stride)) + 1;
    // No window starts in the padding after the image.
    if (options.ceil_mode && (slide.count - 1) * slide.stride >= sizes[i] + padding[i]) --slide.count;
    if (slide.count < 1) {
      fail("{}: a window of {} elements does not fit an image of sizes {} with padding {}", op, slide.width(),
           to_string(sizes), to_string(padding));
    }
  }
  return slides;
}

/// Slides that go along one axis, and leave the others as they are.
Slides along(const Expr& x, std::size_t axis, const Slide& slide) {
  Slides slides;
  for (const std::int64_t size : spatial_sizes(x.shape())) slides.push_back({.count = size});
  slides[axis] = slide;
  return slides;
}

Number lowest(DType dtype) {
  if (is_floating(dtype)) return -std::numeric_limits<double>::infinity();
  return engine::integer_from_bits(engine::identity_of(Combiner::Max, dtype), dtype);
}

/// For each window, the row-major position in its plane of the first largest element, or of the last NaN.
Expr positions_of_maxima(const Expr& x, const Expr& maxima, const Slides& slides) {
  const Shape sizes = spatial_sizes(x.shape());
  const Shape taps = each(slides, &Slide::taps);
  const Shape counts = each(slides, &Slide::count);
  Expr offset = filled(0, DType::Int64, taps);
  Expr origin = filled(0, DType::Int64, counts);
  Expr first_inside = origin;
  std::int64_t bound = 1;
  for (std::size_t i = 0; i < slides.size(); ++i) {
    const Slide& slide = slides[i];
    const Expr start = positions(counts, i) * slide.stride - slide.before;
    const Expr skipped = (compute(Op::Max, -start, like(start, 0)) + (slide.dilation - 1)) / slide.dilation;
    offset = offset * sizes[i] + positions(taps, i) * slide.dilation;
    origin = origin * sizes[i] + start;
    first_inside = first_inside * sizes[i] + (start + skipped * slide.dilation);
    bound = checked_mul(bound, sizes[i] + slide.span());
  }
  // The narrower one has as many lanes as float32.
  const DType dtype = bound < INT32_MAX ? DType::Int32 : DType::Int64;
  const Number padding = lowest(x.dtype());
  const Expr windows = windows_of(detached(x), slides, padding);
  const Expr at = placed(offset.to(dtype), windows.shape(), kFirstSpatialAxis);
  // The complements of offsets are negative, and fall.
  const Expr keys = choose(windows == repeated(detached(maxima), kFirstSpatialAxis, taps), at,
                           choose(is_nan(windows), ~at, like(at, bound)));
  const Expr least = fold_taps(Combiner::Min, keys, kFirstSpatialAxis, slides.size());
  return choose(maxima == padding, first_inside.to(dtype), origin.to(dtype) + choose(least < 0, ~least, least));
}

/// Gives each window's gradient to the element at its position.
Expr unpooled(const Expr& g, const Expr& at, const Slides& slides, const Shape& shape) {
  const Shape sizes = spatial_sizes(shape);
  const std::int64_t area = element_count(sizes);
  if (std::ranges::all_of(slides, [](const Slide& slide) { return slide.width() == slide.stride; })) {
    // Each element lies in one window at most, so it can look for itself, which fuses.
    const auto enlarged = [&](Expr x) {
      for (std::size_t i = slides.size(); i-- > 0;) {
        Shape merged = x.shape();
        merged[kFirstSpatialAxis + i] *= slides[i].stride;
        x = reshaped(repeated(x, kFirstSpatialAxis + i + 1, {slides[i].stride}), merged);
      }
      return framed(x, each(slides, &Slide::before), sizes, 0);
    };
    const Expr own = reshaped(engine::iota(area), sizes).to(at.dtype());
    return choose(enlarged(at) == own, enlarged(g), filled(0, g.dtype(), shape));
  }
  const Shape rows{shape[0] * shape[1], element_count(spatial_sizes(g.shape()))};
  // With dilation, a window may hold nothing but padding.
  const Expr terms = choose(at < area, g, like(g, 0)).to(widened(g.dtype()));
  const Expr index = compute(Op::Min, at, like(at, area - 1)).to(DType::Int64);
  const Expr zeros = filled(0, terms.dtype(), {rows[0], area});
  return reshaped(engine::scatter(zeros, 1, reshaped(index, rows), reshaped(terms, rows), Op::Add), shape);
}

Expr maxima_of(const Expr& x, const Slides& slides) {
  Expr y = detached(x);
  // One axis after the other takes the sum of the taps, and not their product.
  for (std::size_t axis = 0; axis < slides.size(); ++axis) {
    const Expr windows = windows_of(y, along(y, axis, slides[axis]), lowest(x.dtype()));
    y = fold_taps(Combiner::Max, windows, kFirstSpatialAxis, slides.size());
  }
  const auto rule = [slides](const Expr& g, const Expr& x, const Expr& y) {
    return unpooled(g, positions_of_maxima(x, y, slides), slides, x.shape());
  };
  return with_rule(y, rule, x);
}

ValuesIndices max_pool(const char* op, std::size_t rank, const Tensor& input, const Dims& kernel_size,
                       const MaxPoolOptions& options, bool with_indices) {
  const Expr x = pooled_image(op, input, rank, input.dtype());
  const Slides slides = pooling_slides(op, x, kernel_size, options.dilation, options);
  const Expr y = maxima_of(x, slides);
  if (!with_indices) return {from_image(y, input), {}};
  return {from_image(y, input), from_image(positions_of_maxima(x, y, slides), input, DType::Int64, input)};
}

/// As convolutions with ones, whose gradients store nothing of the size of the windows.
Expr sums_of(Expr x, const Slides& slides) {
  const std::int64_t channels = x.shape()[1];
  for (std::size_t axis = 0; axis < slides.size(); ++axis) {
    Shape shape(x.rank(), 1);
    shape[0] = channels;
    shape[kFirstSpatialAxis + axis] = slides[axis].taps;
    x = convolved(x, filled(1, x.dtype(), shape), {channels, along(x, axis, slides[axis]), x.dtype()});
  }
  return x;
}

Tensor avg_pool(const char* op, std::size_t rank, const Tensor& input, const Dims& kernel_size,
                const AvgPoolOptions& options) {
  const Expr x = pooled_image(op, input, rank, widened(input.dtype()));
  const Slides slides = pooling_slides(op, x, kernel_size, 1, options);
  if (options.divisor_override == 0) fail("{}: divisor_override must not be 0", op);
  const Expr sums = sums_of(x, slides);
  if (options.divisor_override) return from_image(sums / std::int64_t{*options.divisor_override}, input);

  const Shape counts = spatial_sizes(sums.shape());
  Expr divisor = filled(1, x.dtype(), counts);
  for (std::size_t i = 0; i < rank; ++i) {
    const Slide& slide = slides[i];
    const std::int64_t margin = options.count_include_pad ? slide.before : 0;
    const std::int64_t end = x.shape()[kFirstSpatialAxis + i] + margin;
    if (margin == slide.before && slide.span() - slide.before <= end) {
      divisor = divisor * slide.taps;
      continue;
    }
    const Expr start = positions(counts, i) * slide.stride - slide.before;
    const Expr length =
        compute(Op::Min, start + slide.taps, like(start, end)) - compute(Op::Max, start, like(start, -margin));
    divisor = divisor * length.to(x.dtype());
  }
  return from_image(sums / divisor, input);
}

Tensor adaptive_avg_pool(const char* op, std::size_t rank, const Tensor& input, const Dims& output_size) {
  check_dtype(op, input.dtype(), kFloat);
  const Expr x = image_of(op, input, rank, widened(input.dtype()));
  if (output_size.given == Dims::Given::List && output_size.size() != rank) {
    fail("{}: output_size must have {} sizes, but is {}", op, rank, to_string(output_size));
  }
  const Shape sizes = per_axis(op, "output_size", output_size, rank, 0);
  check_shape(op, sizes);
  if (element_count(spatial_sizes(x.shape())) == 0 && element_count(sizes) != 1) {
    fail("{}: only the batch and the channels may be empty, but the shape is {}", op, to_string(input.shape()));
  }
  return from_image(adaptive_means(x, sizes), input);
}

}  // namespace

Expr adaptive_means(const Expr& x, const Shape& sizes) {
  const Shape shape = joined({x.shape()[0], x.shape()[1]}, sizes);
  if (element_count(shape) == 0) return with_zero_gradient(filled(0, x.dtype(), shape), x);
  // Axes that divide evenly are folded together, as [..., windows, taps, ...].
  ViewAxes axes = whole_axes({shape[0], shape[1]});
  std::vector<std::size_t> folded;
  Shape remaining = shape;
  std::int64_t taps = 1;
  for (std::size_t axis = kFirstSpatialAxis; axis < x.rank(); ++axis) {
    const std::int64_t size = x.shape()[axis];
    if (size % shape[axis] != 0) remaining[axis] = size;
    const std::int64_t width = size / remaining[axis];
    axes.insert(axes.end(), {{remaining[axis], axis, width}, {width, axis, 1}});
    folded.push_back(axes.size() - 1);
    taps *= width;
  }
  Expr y = taps == 1 ? x : reshaped(fold(Combiner::Sum, view_node(x, axes), folded), remaining) / taps;

  for (std::size_t axis = kFirstSpatialAxis; axis < x.rank(); ++axis) {
    const std::int64_t from = remaining[axis];
    const std::int64_t to = shape[axis];
    if (from == to) continue;
    checked_mul(from + 1, to + 1);
    const Expr at = engine::iota(to);
    const Expr first = at * from / to;
    const Expr length = (at * from + (from + to - 1)) / to - first;
    const Shape table{ceil_div(from + to - std::gcd(from, to), to), to};
    y = resampled(y, axis, {first + positions(table, 0), std::nullopt, positions(table, 0) < length});
    y = y / placed(length.to(y.dtype()), y.shape(), axis);
  }
  return y;
}

}  // namespace frontend

using namespace frontend;

Tensor max_pool1d(const Tensor& input, const Dims& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool1d", 1, input, kernel_size, options, false).values;
}
Tensor max_pool2d(const Tensor& input, const Dims& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool2d", 2, input, kernel_size, options, false).values;
}
ValuesIndices max_pool1d_with_indices(const Tensor& input, const Dims& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool1d", 1, input, kernel_size, options, true);
}
ValuesIndices max_pool2d_with_indices(const Tensor& input, const Dims& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool2d", 2, input, kernel_size, options, true);
}

Tensor avg_pool1d(const Tensor& input, const Dims& kernel_size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool1d", 1, input, kernel_size, options);
}
Tensor avg_pool2d(const Tensor& input, const Dims& kernel_size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool2d", 2, input, kernel_size, options);
}

Tensor adaptive_avg_pool1d(const Tensor& input, const Dims& output_size) {
  return adaptive_avg_pool("adaptive_avg_pool1d", 1, input, output_size);
}
Tensor adaptive_avg_pool2d(const Tensor& input, const Dims& output_size) {
  return adaptive_avg_pool("adaptive_avg_pool2d", 2, input, output_size);
}

}  // namespace weft
