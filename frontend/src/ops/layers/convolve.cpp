#include "ops/layers/convolve.h"

#include <algorithm>
#include <numeric>

#include "gradient/rules.h"
#include "ops/product.h"
#include "tensor/dtypes.h"

namespace weft::frontend {
namespace {

// With more outputs for each channel, a matrix product reads the windows less often.
constexpr std::int64_t kMaxDepthwiseOutputs = 4;

/// The sizes of a convolution as one matrix product for each image and group.
struct Sizes {
  Sizes(const Shape& image, const Shape& weight, std::int64_t groups, const Slides& slides)
      : batch(image[0]),
        outputs(weight[0] / groups),
        taps(each(slides, &Slide::taps)),
        counts(each(slides, &Slide::count)),
        depth(checked_mul(weight[1], element_count(taps))),
        points(element_count(counts)),
        is_depthwise(weight[1] == 1 && outputs <= kMaxDepthwiseOutputs) {}

  std::int64_t batch;
  std::int64_t outputs;
  Shape taps;
  Shape counts;
  std::int64_t depth;
  std::int64_t points;
  bool is_depthwise;
};

Expr plain_convolution(const Expr& x, const Expr& weight, const Convolution& how) {
  const auto& [groups, slides, given] = how;
  const Sizes n(x.shape(), weight.shape(), groups, slides);
  const Expr windows = windows_of(x, slides, 0);
  const Shape shape = joined({n.batch, weight.shape()[0]}, n.counts);
  if (n.is_depthwise) {
    // [batch, groups, outputs, taps..., windows...]
    const Expr inputs = repeated(windows, 2, {n.outputs});
    const Expr factors = placed(reshaped(weight, joined({groups, n.outputs}, n.taps)), inputs.shape(), 1);
    return reshaped(fold_taps(Combiner::Sum, inputs * factors, 3, slides.size()), shape);
  }
  const Expr kernels = repeated(reshaped(weight, {groups, n.outputs, n.depth}), 0, {n.batch});
  return reshaped(batched_product(kernels, reshaped(windows, {n.batch, groups, n.depth, n.points}), given), shape);
}

/// The gradient of a weight of this shape, given that of the result.
Expr weight_gradient(const Expr& x, const Expr& g, const Shape& shape, const Convolution& how) {
  const auto& [groups, slides, given] = how;
  const Sizes n(x.shape(), shape, groups, slides);
  const Expr windows = windows_of(x, slides, 0);
  if (n.is_depthwise) {
    const Expr terms = repeated(windows, 2, {n.outputs}) * repeated(split_axis(g, 1, groups), 3, n.taps);
    std::vector<std::size_t> axes(slides.size() + 1);
    std::iota(axes.begin() + 1, axes.end(), 3 + slides.size());
    return reshaped(fold(Combiner::Sum, terms, axes), shape);
  }
  // A product for each image gives the threads more to share, as long as its result is no larger than the image's.
  if (n.depth <= n.points) {
    const Expr columns = moved_axis(reshaped(windows, {n.batch, groups, n.depth, n.points}), 2, 3);
    const Expr parts = batched_product(reshaped(g, {n.batch, groups, n.outputs, n.points}), columns, given);
    return reshaped(fold(Combiner::Sum, parts, {0}), shape);
  }
  const std::int64_t terms = checked_mul(n.batch, n.points);
  const Expr columns = reshaped(moved_axis(windows, 0, 1 + slides.size()), {groups, n.depth, terms});
  const Expr rows = reshaped(moved_axis(g, 0, 1), {groups, n.outputs, terms});
  return reshaped(batched_product(rows, moved_axis(columns, 1, 2), given), shape);
}

/// Along one axis, a transposed convolution writes to every `step`th position, and those form rounds of `period`. Each
/// position of a round, a *phase*, is reached by its own taps, which are `period` apart:
///
///   3 taps, stride 2:   y[0]   y[1]   y[2]          phase 0 = w[0] * y[i] + w[2] * y[i - 1]
///                       0 1 2  . .    . .           phase 1 = w[1] * y[i]
///                           0  1 2
///
/// So a phase is a plain convolution, and phases that read the same windows are more of its channels.
class Phases {
 public:
  struct Run {
    /// Of the first phase.
    std::int64_t first_tap;
    std::int64_t position;
    std::int64_t phases;
    Slide slide;
  };

  Phases(const Slide& slide, std::int64_t size)
      : step(std::gcd(slide.stride, slide.dilation)), period(slide.stride / step) {
    const std::int64_t first_round = floor_div(slide.before, slide.stride);
    start = slide.before - first_round * slide.stride;
    rounds = ceil_div(start + size, slide.stride);
    const std::int64_t dilation = slide.dilation / step;
    const std::int64_t reached = std::min(period, slide.taps);
    for (std::int64_t tap = 0; tap < reached; tap += runs.back().phases) {
      const std::int64_t taps = ceil_div(slide.taps - tap, period);
      // Without dilation, neighbours differ only where the taps run out.
      const std::int64_t alike = dilation > 1 ? 1 : std::min(reached, slide.taps - (taps - 1) * period) - tap;
      const std::int64_t before = (taps - 1) * dilation + tap * dilation / period - first_round;
      runs.push_back({tap, tap * dilation % period, alike, {taps, 1, dilation, before, rounds}});
    }
  }

  std::int64_t step;
  std::int64_t period;
  /// The rounds that cover the result, and where in the first the result starts.
  std::int64_t rounds;
  std::int64_t start;
  std::vector<Run> runs;
};

/// One run of phases on each axis, as [batch, channels, rounds, phases, rounds, phases...].
Expr convolved_phases(const Expr& y, const Expr& weight, const Convolution& how, std::span<const Phases> axes,
                      std::span<const Phases::Run> runs) {
  const std::int64_t groups = how.groups;
  const std::int64_t inputs = weight.shape()[0] / groups;
  const std::int64_t outputs = weight.shape()[1];
  ViewAxes turned{{groups, 0, inputs}, {outputs, 1, 1}};
  ViewAxes read{{inputs, 0, 1}};
  Shape starts{0, 0};
  Slides slides;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Slide& slide = slides.emplace_back(runs[i].slide);
    turned.push_back({runs[i].phases, kFirstSpatialAxis + i, 1});
    read.push_back({slide.taps, kFirstSpatialAxis + i, -axes[i].period});
    starts.push_back(runs[i].first_tap + (slide.taps - 1) * axes[i].period);
  }
  const Shape shape = joined({element_count(shape_of(turned))}, shape_of(read));
  turned.insert(turned.end(), read.begin(), read.end());
  const Expr kernels = reshaped(engine::view(weight, shape_of(turned), map_of(turned, starts)), shape);
  const Expr result = plain_convolution(y, kernels, {groups, slides, how.given});

  ViewAxes woven{{y.shape()[0], 0, 1}, {groups * outputs, 1, 1}};
  woven.resize(kFirstSpatialAxis + 2 * runs.size());
  for (std::size_t i = runs.size(); i-- > 0;) {
    woven[kFirstSpatialAxis + 2 * i] = {axes[i].rounds, kFirstSpatialAxis + i, 1};
    woven[kFirstSpatialAxis + 2 * i + 1] = {runs[i].phases, 1, woven[1].step};
    woven[1].step *= runs[i].phases;
  }
  return view_node(result, woven);
}

Expr plain_deconvolution(const Expr& y, const Expr& weight, const Convolution& how, const Shape& sizes) {
  const Slides& slides = how.slides;
  const Shape leading{y.shape()[0], how.groups * weight.shape()[1]};
  const Shape shape = joined(leading, sizes);
  if (element_count(shape) == 0 || element_count(y.shape()) == 0) return filled(0, y.dtype(), shape);
  std::vector<Phases> axes;
  axes.reserve(slides.size());
  Shape grid = leading;
  Shape reached = leading;
  Shape whole = leading;
  engine::Placement spread = engine::at_origin(shape.size());
  Shape starts;
  std::size_t combinations = 1;
  for (std::size_t i = 0; i < slides.size(); ++i) {
    const Phases& axis = axes.emplace_back(slides[i], sizes[i]);
    grid.insert(grid.end(), {axis.rounds, axis.period});
    reached.push_back(axis.rounds * axis.period);
    whole.push_back(reached.back() * axis.step);
    spread.steps[kFirstSpatialAxis + i] = axis.step;
    starts.push_back(axis.start);
    combinations *= axis.runs.size();
  }

  engine::NodeList pieces;
  std::vector<engine::Placement> placements;
  if (std::ranges::any_of(slides, [](const Slide& x) { return x.taps < x.stride / std::gcd(x.stride, x.dilation); })) {
    pieces.push_back(filled(0, y.dtype(), grid));
    placements.push_back(engine::at_origin(grid.size()));
  }
  for (std::size_t combination = 0; combination < combinations; ++combination) {
    SmallVector<Phases::Run, 3> runs;
    engine::Placement& at = placements.emplace_back(engine::at_origin(grid.size()));
    for (std::size_t i = 0, rest = combination; i < axes.size(); rest /= axes[i++].runs.size()) {
      at.starts[kFirstSpatialAxis + 2 * i + 1] = runs.emplace_back(axes[i].runs[rest % axes[i].runs.size()]).position;
    }
    pieces.push_back(convolved_phases(y, weight, how, axes, runs));
  }
  const Expr woven = reshaped(engine::piecewise(y.dtype(), grid, std::move(pieces), std::move(placements)), reached);
  return framed(engine::overwrite(filled(0, y.dtype(), whole), woven, std::move(spread)), starts, sizes, 0);
}

}  // namespace

// The primitives' own adjoints would store the gradient of the windows, which is larger by the number of taps.

Expr convolved(const Expr& x, const Expr& weight, const Convolution& how) {
  const auto rule = [how](const Expr& g, const Expr& x, const Expr& weight) {
    return std::array{deconvolved(g, weight, how, spatial_sizes(x.shape())),
                      weight_gradient(x, g, weight.shape(), how)};
  };
  return with_rule(plain_convolution(detached(x), detached(weight), how), rule, x, weight);
}

Expr deconvolved(const Expr& y, const Expr& weight, const Convolution& how, const Shape& sizes) {
  const auto rule = [how](const Expr& g, const Expr& y, const Expr& weight) {
    return std::array{convolved(g, weight, how), weight_gradient(g, y, weight.shape(), how)};
  };
  return with_rule(plain_deconvolution(detached(y), detached(weight), how, sizes), rule, y, weight);
}

}  // namespace weft::frontend
