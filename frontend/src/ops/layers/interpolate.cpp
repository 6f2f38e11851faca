// Images at another size. Where the sample points fall follows PyTorch's CPU kernels, rounding included.
#include <engine/float_mode.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ops/layers/parameters.h"
#include "ops/layers/pooling.h"
#include "ops/layers/resample.h"
#include "tensor/strides.h"
#include "tensor/views.h"

namespace weft {

using namespace frontend;

namespace {

enum class Filter : std::uint8_t { Nearest, NearestExact, Area, Linear, Cubic };

struct Mode {
  std::string_view name;
  Filter filter;
  /// The number of spatial dims that it needs, if any.
  std::size_t rank = 0;
};

constexpr auto kModes = std::to_array<Mode>({{"nearest", Filter::Nearest},
                                             {"nearest-exact", Filter::NearestExact},
                                             {"area", Filter::Area},
                                             {"linear", Filter::Linear, 1},
                                             {"bilinear", Filter::Linear, 2},
                                             {"trilinear", Filter::Linear, 3},
                                             {"bicubic", Filter::Cubic, 2}});

// Up to here, float32 holds a position and the quarters between positions exactly.
constexpr std::int64_t kMaxExactSize = std::int64_t{1} << 20;
constexpr double kMaxPeriod = 4;

Expr floor_of(const Expr& x) { return compute(Op::Floor, x); }

Expr stacked(const std::vector<Expr>& rows) {
  std::vector<NodePtr> pieces;
  pieces.reserve(rows.size());
  for (const Expr& row : rows) pieces.push_back(reshaped(row, {1, row.shape()[0]}));
  return engine::concatenate(pieces, 0);
}

/// How one axis changes.
struct Stretch {
  Filter filter;
  bool aligns_corners;
  /// That of the sample points.
  DType dtype;
  std::int64_t from;
  std::int64_t to;
  /// The distance between sample points.
  double scale = 0;
  /// See takes_small_kernel.
  bool is_small = false;

  [[nodiscard]] double rounded(double x) const { return dtype == DType::Float32 ? static_cast<float>(x) : x; }

  void set_scale(std::optional<double> factor) {
    const auto ratio = [&](std::int64_t a, std::int64_t b) {
      return rounded(rounded(static_cast<double>(a)) / rounded(static_cast<double>(b)));
    };
    scale = aligns_corners ? (to > 1 ? ratio(from - 1, to - 1) : 0) : factor ? rounded(1 / *factor) : ratio(from, to);
  }

  /// Where the first `count` new elements lie among the old ones. PyTorch's kernels round them once, with an FMA.
  [[nodiscard]] Expr points(std::int64_t count) const {
    const Expr at = Expr(engine::iota(count)).to(dtype);
    if (aligns_corners || filter == Filter::Nearest) return at * scale;
    const Expr centre = (at + 0.5).to(DType::Float64) * scale;
    if (filter != Filter::NearestExact) return (centre - 0.5).to(dtype);
    return is_small ? centre.to(dtype) : (centre - 0.5).to(dtype).to(DType::Float64) + 0.5;
  }

  [[nodiscard]] std::optional<Expr> weights(const Expr& fraction) const {
    if (filter == Filter::Linear) return stacked({1 - fraction, fraction});
    if (filter != Filter::Cubic) return std::nullopt;
    // The terms of the polynomials cancel.
    return stacked(cubic_weights(fraction.to(DType::Float64))).to(dtype);
  }

  [[nodiscard]] std::int64_t taps_before() const { return filter == Filter::Cubic ? 1 : 0; }

  [[nodiscard]] Taps taps() const {
    Expr at = points(to);
    if (filter == Filter::Linear) at = compute(Op::Max, at, like(at, 0));
    const Expr whole = floor_of(at.to(DType::Float32)).to(DType::Int64);
    const Expr index = compute(Op::Min, whole, like(whole, from - 1));
    const std::optional<Expr> factors = weights(clamped(at - index.to(at.dtype()), 0, 1));
    return {index - taps_before() + positions({factors ? factors->shape()[0] : 1, to}, 0), factors};
  }

  /// Where the scale is a whole number or a small power of a half, no sample point is rounded, so the taps repeat.
  [[nodiscard]] std::optional<RepeatingTaps> repeating_taps() const {
    const bool repeats = scale >= 1 ? scale == std::floor(scale) : scale == 1 / kMaxPeriod || scale == 0.5;
    if (!repeats || aligns_corners || std::max(from, to) > kMaxExactSize) return std::nullopt;
    const auto period = static_cast<std::int64_t>(std::ceil(1 / scale));
    RepeatingTaps taps{{}, static_cast<std::int64_t>(std::ceil(scale))};
    for (std::int64_t phase = 0; phase < period; ++phase) {
      const double centre = (static_cast<double>(phase) + (filter == Filter::Nearest ? 0 : 0.5)) * scale;
      const double point = filter < Filter::Linear ? centre : centre - 0.5;
      taps.firsts.push_back(static_cast<std::int64_t>(std::floor(point)) - taps_before());
    }
    const Expr at = points(period);
    taps.weights = weights(at - floor_of(at));
    return taps;
  }

  /// The filter widens with the scale, and what lies outside the image has no weight.
  [[nodiscard]] Taps antialiased_taps() const {
    const double support = (filter == Filter::Cubic ? 2 : 1) * std::max(scale, 1.0);
    const Shape table{std::min(2 * static_cast<std::int64_t>(std::ceil(support)) + 1, from), to};
    const auto wide = [](const Expr& x) { return x.to(DType::Float64); };
    const Expr centre = ((wide(engine::iota(to)) + 0.5) * scale).to(dtype);
    const auto edge = [&](const Expr& x) { return clamped((wide(x) + 0.5).to(DType::Int64), 0, from); };
    const Expr at = edge(centre - support) + positions(table, 0);
    const Expr is_used = at < edge(centre + support);
    const Expr offset = (wide(at.to(dtype) - centre) + 0.5) * rounded(1 / std::max(scale, 1.0));
    const Expr distance = compute(Op::Abs, offset.to(dtype));
    constexpr double kA = -0.5;
    const Expr height = filter == Filter::Linear
                            ? compute(Op::Max, 1 - distance, like(distance, 0))
                            : choose(distance < 1, near_cubic(distance, kA),
                                     choose(distance < 2, far_cubic(distance, kA), like(distance, 0)));
    const Expr weight = choose(is_used, height, like(height, 0));
    const Expr total = fold(Combiner::Sum, weight, {0});
    return {at, weight / choose(total == 0, like(total, 1), total), is_used};
  }
};

/// Bytes take weights in fixed point, with as many bits as int16 allows, and are rounded after each axis.
Expr resampled_bytes(const Expr& x, std::size_t axis, Taps taps) {
  constexpr std::int64_t kMaxBits = 22;
  Expr weights = *taps.weights;
  if (!taps.is_used) {
    // The taps that read one element at an edge are rounded as one.
    const Expr at = clamped(taps.positions, 0, x.shape()[axis] - 1);
    const Shape pairs = joined({at.shape()[0]}, at.shape());
    taps.positions = Expr(engine::slice(at, 0, 0, 1)) + positions(at.shape(), 0);
    const Expr meets = view_node(at, {{pairs[0], 0, 1}, {pairs[1]}, {pairs[2], 1, 1}}) == taps.positions;
    const Expr shares = view_node(weights, {{pairs[0], 0, 1}, {pairs[1]}, {pairs[2], 1, 1}});
    weights = fold_taps(Combiner::Sum, choose(meets, shares, like(shares, 0)), 0, 1);
  }
  const Expr one = filled(1, DType::Int32, {});
  const Expr candidates = compute(Op::ShiftLeft, one, Expr(engine::iota(kMaxBits)).to(DType::Int32) + 1);
  const Expr largest = reshaped(fold(Combiner::Max, weights, {0, 1}), {});
  const Expr fits = largest * candidates.to(DType::Float64) + 0.5 < 0x8000;
  const Expr bits = reshaped(fold(Combiner::Sum, fits.to(DType::Int32), {0}), {});
  const Expr unit = compute(Op::ShiftLeft, one, bits);
  const Expr scaled = weights * unit.to(DType::Float64);
  taps.weights = choose(scaled < 0, scaled - 0.5, scaled + 0.5).to(DType::Int32);
  taps.is_used.reset();
  return clamped((resampled(x, axis, taps) + (unit >> 1)) >> bits, 0, 255);
}

Expr stretched(const Expr& x, std::size_t axis, const Stretch& stretch, bool antialias) {
  if (stretch.filter >= Filter::Linear && !is_floating(x.dtype())) {
    return resampled_bytes(x, axis, antialias ? stretch.antialiased_taps() : stretch.taps());
  }
  if (antialias) return resampled(x, axis, stretch.antialiased_taps());
  const std::optional<RepeatingTaps> taps = stretch.repeating_taps();
  return taps ? resampled(x, axis, *taps, stretch.to) : resampled(x, axis, stretch.taps());
}

const Mode& checked_mode(const Tensor& input, const InterpolateOptions& options) {
  const auto* mode = std::ranges::find(kModes, options.mode, &Mode::name);
  if (mode == kModes.end()) {
    fail(R"(interpolate: the mode must be "nearest", "nearest-exact", "area", "linear", "bilinear", "trilinear" or )"
         R"("bicubic", but is "{}")",
         options.mode);
  }
  const std::size_t rank = input.shape().size();
  if (mode->rank > 0 ? rank != mode->rank + 2 : rank < 3 || rank > 5) {
    fail("interpolate: {} takes {} dims, but the shape is {}", mode->name,
         mode->rank > 0 ? std::to_string(mode->rank + 2) : "3 to 5", to_string(input.shape()));
  }
  if (mode->rank == 0 && options.align_corners) fail("interpolate: {} takes no align_corners", mode->name);
  if (mode->rank != 2 && options.antialias) fail("interpolate: only bilinear and bicubic take antialias");
  const bool takes_bytes = mode->rank == 2 || mode->filter < Filter::Area;
  if (input.dtype() != DType::UInt8 || !takes_bytes) check_dtype("interpolate", input.dtype(), kFloat);
  if (std::count(input.shape().begin() + 1, input.shape().end(), 0) > 0) {
    fail("interpolate: only the batch may be empty, but the shape is {}", to_string(input.shape()));
  }
  return *mode;
}

double factor_of(const InterpolateOptions& options, std::size_t axis) {
  return options.scale_factor[options.scale_factor.is_list ? axis : 0];
}

Shape new_sizes(const Shape& old_sizes, const InterpolateOptions& options, std::int64_t least) {
  const std::size_t rank = old_sizes.size();
  const bool has_size = options.size.given != Dims::Given::Nothing;
  const bool has_factor = options.scale_factor.is_list || !options.scale_factor.empty();
  if (has_size == has_factor) fail("interpolate: give either size or scale_factor");
  if (has_size && options.recompute_scale_factor == true) fail("interpolate: recompute_scale_factor takes no size");
  const bool is_list = options.size.given == Dims::Given::List || options.scale_factor.is_list;
  if (const std::size_t given = options.size.size() + options.scale_factor.size(); is_list && given != rank) {
    fail("interpolate: {} has {} values, but the input has {} spatial dims", has_size ? "size" : "scale_factor", given,
         rank);
  }
  if (has_size) return per_axis("interpolate", "size", options.size, rank, least);
  Shape sizes(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const double size = static_cast<double>(old_sizes[axis]) * factor_of(options, axis);
    if (std::isnan(size) || size < static_cast<double>(least) || size > 0x1p56) {
      fail("interpolate: a scale_factor of {} takes a size of {} to {}", factor_of(options, axis), old_sizes[axis],
           size);
    }
    sizes[axis] = static_cast<std::int64_t>(size);
  }
  return sizes;
}

/// PyTorch has two kernels for the nearest modes. That for small images and channels last works in float32, and for
/// "nearest" takes a size that stays or doubles for a scale of just that.
bool takes_small_kernel(const Tensor& input, const Shape& sizes) {
  constexpr std::int64_t kMaxSides = 128;
  if (sizes.size() == 2 && sizes[0] + sizes[1] <= kMaxSides) return true;
  return sizes.size() > 1 && input.size(1) > 3 && with_axis_moved(input, 1, sizes.size() + 1).is_contiguous();
}

}  // namespace

Tensor interpolate(const Tensor& input, const InterpolateOptions& options) {
  const DefaultFloatMode float_mode;
  const Filter filter = checked_mode(input, options).filter;
  const Shape old_sizes = spatial_sizes(input.shape());
  const Shape sizes = new_sizes(old_sizes, options, filter == Filter::Area ? 0 : 1);
  check_shape("interpolate", joined({input.size(0), input.size(1)}, sizes));
  if (filter == Filter::Area) return from_image(adaptive_means(wide_node(input), sizes), input);

  const bool is_nearest = filter < Filter::Linear;
  const bool is_bytes = input.dtype() == DType::UInt8 && !is_nearest;
  const bool is_small = is_nearest && takes_small_kernel(input, sizes);
  const bool is_precise = is_bytes || (input.dtype() == DType::Float64 && !is_small);
  const bool keeps_factor = !options.scale_factor.empty() && options.recompute_scale_factor != true;
  Expr x = node_as(input, is_bytes ? DType::Int32 : widened(input.dtype()));
  // The last axis is the slow one to gather along, so it goes where the image is smallest. Bytes round as they go, and
  // keep PyTorch's order.
  std::vector<std::size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) {
    const bool goes_first = !is_bytes && i + 1 < sizes.size() && sizes[i] < old_sizes[i];
    return std::pair(!goes_first, sizes.size() - i);
  });
  for (const std::size_t i : order) {
    Stretch stretch{filter, options.align_corners == true, is_precise ? DType::Float64 : DType::Float32, old_sizes[i],
                    sizes[i]};
    stretch.is_small = is_small;
    const bool is_plain = is_small && filter == Filter::Nearest;
    if (stretch.to == stretch.from && (is_plain || filter == Filter::Linear || options.antialias || is_bytes)) continue;
    const bool doubles = is_plain && stretch.to == 2 * stretch.from;
    stretch.set_scale(keeps_factor && !doubles ? std::optional(factor_of(options, i)) : std::nullopt);
    x = stretched(x, kFirstSpatialAxis + i, stretch, options.antialias);
  }
  return from_image(x, input);
}

Tensor pixel_shuffle(const Tensor& input, Int upscale_factor) {
  const std::int64_t factor = upscale_factor;
  if (input.dim() < 3 || factor < 1 || input.size(-3) % checked_mul(factor, factor) != 0) {
    fail("pixel_shuffle: the square of a positive upscale_factor must divide dim -3, but it is {} for shape {}", factor,
         to_string(input.shape()));
  }
  const Expr x = node_of(input);
  const std::size_t axis = input.shape().size() - 3;
  Shape shape = input.shape();
  shape[axis] /= factor * factor;
  ViewAxes axes = whole_axes(x.shape());
  axes[axis] = {shape[axis], axis, factor * factor};
  axes.insert(axes.begin() + static_cast<std::ptrdiff_t>(axis) + 3, {factor, axis, 1});
  axes.insert(axes.begin() + static_cast<std::ptrdiff_t>(axis) + 2, {factor, axis, factor});
  for (std::size_t side = axis + 1; side < shape.size(); ++side) shape[side] = checked_mul(shape[side], factor);
  return make_tensor(reshaped(view_node(x, axes), storage_shape(shape, input.dtype())), input.dtype(), input.device(),
                     joined_strides(shape, {&input, 1}));
}

}  // namespace weft
