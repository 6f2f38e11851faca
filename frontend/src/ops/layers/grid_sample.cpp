// An image read at the points that a grid gives.
#include <engine/float_mode.h>

#include <algorithm>

#include "gradient/rules.h"
#include "ops/layers/parameters.h"
#include "ops/layers/resample.h"
#include "ops/layers/windows.h"

namespace weft {

using namespace frontend;

namespace {

/// One element along an axis that a point reads.
struct Tap {
  Expr position;
  std::optional<Expr> weight;
};

class Axis {
 public:
  Axis(std::int64_t size, const GridSampleOptions& options)
      : size_(size), aligns_corners_(options.align_corners == true), options_(options) {}

  [[nodiscard]] std::vector<Tap> taps(const Expr& coordinate) const {
    const auto size = static_cast<double>(size_);
    // PyTorch's kernel rounds the product and the sum as one.
    const Expr share = (coordinate + 1).to(DType::Float64);
    const Expr point = (aligns_corners_ ? share * ((size - 1) / 2) : share * (size / 2) - 0.5).to(coordinate.dtype());
    if (options_.mode == "nearest") return {{compute(Op::Round, padded(point)), {}}};
    const Expr at = options_.mode == "bilinear" ? padded(point) : point;
    const Expr first = compute(Op::Floor, at);
    const Expr fraction = at - first;
    if (options_.mode == "bilinear") return {{first, 1 - fraction}, {first + 1, fraction}};
    std::vector<Tap> taps;
    for (const Expr& weight : cubic_weights(fraction)) taps.push_back({padded(first + (std::ssize(taps) - 1)), weight});
    return taps;
  }

 private:
  /// The place inside the image that stands for a point.
  [[nodiscard]] Expr padded(Expr point) const {
    if (options_.padding_mode == "zeros") return point;
    if (options_.padding_mode == "reflection" && size_ > 1) {
      const double mirror = aligns_corners_ ? 0 : -0.5;
      const std::int64_t period = 2 * (aligns_corners_ ? size_ - 1 : size_);
      const Expr distance = compute(Op::Abs, point - mirror);
      const Expr rest = distance - compute(Op::Trunc, distance / period) * period;
      point = compute(Op::Min, rest, period - rest) + mirror;
    }
    // A point on the border has no gradient, and NaN counts as 0.
    return choose(point > 0, choose(point < size_ - 1, point, like(point, size_ - 1)), like(point, 0));
  }

  std::int64_t size_;
  bool aligns_corners_;
  const GridSampleOptions& options_;
};

void check_arguments(const Tensor& input, const Tensor& grid, const GridSampleOptions& options) {
  check_dtype("grid_sample", input.dtype(), kFloat);
  check_same_device("grid_sample", input, grid);
  check_same_dtype("grid_sample", "the grid", grid, input);
  if (options.mode != "bilinear" && options.mode != "nearest" && options.mode != "bicubic") {
    fail(R"(grid_sample: the mode must be "bilinear", "nearest" or "bicubic", but is "{}")", options.mode);
  }
  if (options.padding_mode != "zeros" && options.padding_mode != "border" && options.padding_mode != "reflection") {
    fail(R"(grid_sample: padding_mode must be "zeros", "border" or "reflection", but is "{}")", options.padding_mode);
  }
  const std::int64_t rank = input.dim();
  if ((rank != 4 && rank != 5) || grid.dim() != rank || grid.size(0) != input.size(0) || grid.size(-1) != rank - 2) {
    fail(
        "grid_sample: an input [n, c, h, w] takes a grid [n, _, _, 2], and one [n, c, d, h, w] a grid "
        "[n, _, _, _, 3], but the shapes are {} and {}",
        to_string(input.shape()), to_string(grid.shape()));
  }
  if (rank == 5 && options.mode == "bicubic") fail("grid_sample: bicubic takes an input of 4 dims");
  if (element_count(spatial_sizes(input.shape())) == 0) {
    fail("grid_sample: only the batch and the channels may be empty, but the shape is {}", to_string(input.shape()));
  }
}

}  // namespace

Tensor grid_sample(const Tensor& input, const Tensor& grid, const GridSampleOptions& options) {
  const DefaultFloatMode mode;
  check_arguments(input, grid, options);
  const Shape sizes = spatial_sizes(input.shape());
  const Shape points(grid.shape().begin() + 1, grid.shape().end() - 1);
  const Shape shape = joined({input.size(0), input.size(1)}, points);

  // Each corner of the cell around a point, as [batch, 1, points...].
  struct Corner {
    Expr offset;
    Expr is_inside;
    Expr weight;
  };
  const Expr coordinates = wide_node(grid);
  const Shape shared = joined({input.size(0), 1}, points);
  std::vector<Corner> corners{
      {filled(0, DType::Int64, shared), filled(true, DType::Bool, shared), filled(1, coordinates.dtype(), shared)}};
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    // The grid names the last axis first.
    const auto column = static_cast<std::int64_t>(sizes.size() - 1 - i);
    const Expr coordinate = reshaped(engine::slice(coordinates, coordinates.rank() - 1, column, 1), shared);
    std::vector<Corner> finer;
    for (const Tap& tap : Axis(sizes[i], options).taps(coordinate)) {
      const Expr is_inside = (tap.position >= 0) & (tap.position < sizes[i]);
      const Expr at = clamped(tap.position.to(DType::Int64), 0, sizes[i] - 1);
      for (const Corner& corner : corners) {
        finer.push_back({corner.offset * sizes[i] + at, corner.is_inside & is_inside,
                         tap.weight ? corner.weight * *tap.weight : with_zero_gradient(corner.weight, coordinate)});
      }
    }
    corners = std::move(finer);
  }

  // One gather for all corners, whose gradient is one scatter with an index that the channels share.
  const std::int64_t count = element_count(points);
  const auto all = [&](Expr Corner::* member) {
    std::vector<NodePtr> parts;
    parts.reserve(corners.size());
    for (const Corner& corner : corners) parts.push_back(reshaped(corner.*member, {shape[0], 1, count}));
    return Expr(engine::concatenate(parts, 2));
  };
  const Expr planes = reshaped(wide_node(input), {shape[0], shape[1], element_count(sizes)});
  const Expr offsets = all(&Corner::offset);
  const Expr values = pick(planes, 2, engine::broadcast(offsets, {shape[0], shape[1], offsets.shape()[2]}));
  const Expr terms = choose(all(&Corner::is_inside), values, like(values, 0)) * all(&Corner::weight);
  const Expr sums = fold_taps(Combiner::Sum, split_axis(terms, 2, std::ssize(corners)), 2, 1);
  return make_tensor(reshaped(sums.to(input.dtype()), shape), input.dtype(), input.device());
}

}  // namespace weft
