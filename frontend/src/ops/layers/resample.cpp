#include "ops/layers/resample.h"

#include <algorithm>

#include "ops/layers/windows.h"

namespace weft::frontend {

Expr resampled(const Expr& x, std::size_t axis, const Taps& taps) {
  // With the taps on one axis, the gradient's scatter reads their positions as they are, without a copy for each row.
  Shape shape = x.shape();
  shape[axis] = element_count(taps.positions.shape());
  const Expr at = reshaped(clamped(taps.positions, 0, x.shape()[axis] - 1), {shape[axis]});
  Expr terms = split_axis(pick(x, axis, placed(at, shape, axis)), axis, taps.positions.shape()[0]);
  shape = terms.shape();
  if (taps.weights) terms = terms * placed(*taps.weights, shape, axis);
  if (taps.is_used) terms = choose(placed(*taps.is_used, shape, axis), terms, like(terms, 0));
  return fold_taps(Combiner::Sum, terms, axis, 1);
}

Expr resampled(const Expr& x, std::size_t axis, const RepeatingTaps& taps, std::int64_t size) {
  const std::int64_t period = std::ssize(taps.firsts);
  const std::int64_t width = taps.weights ? taps.weights->shape()[0] : 1;
  const std::int64_t old_size = x.shape()[axis];
  const std::int64_t before = std::max<std::int64_t>(-taps.firsts[0], 0);
  const std::int64_t last = taps.firsts.back() + (ceil_div(size, period) - 1) * taps.hop + width;
  const Expr padded =
      engine::concatenate({engine::slice(x, axis, 0, before, 0), x,
                           engine::slice(x, axis, old_size - 1, std::max<std::int64_t>(last - old_size, 0), 0)},
                          axis);

  engine::NodeList phases;
  std::vector<engine::Placement> placements;
  for (std::int64_t phase = 0; phase < std::min(period, size); ++phase) {
    const auto term = [&](std::int64_t tap) {
      const std::int64_t first = before + taps.firsts[static_cast<std::size_t>(phase)] + tap;
      Expr values = engine::slice(padded, axis, first, ceil_div(size - phase, period), taps.hop);
      if (!taps.weights) return values;
      return values * Expr(engine::view(*taps.weights, {}, {{tap, {}}, {phase, {}}}));
    };
    Expr sum = term(0);
    for (std::int64_t tap = 1; tap < width; ++tap) sum = sum + term(tap);
    phases.push_back(sum);
    engine::Placement& at = placements.emplace_back(engine::at_origin(x.rank()));
    at.starts[axis] = phase;
    at.steps[axis] = period;
  }
  Shape shape = x.shape();
  shape[axis] = size;
  return engine::piecewise(x.dtype(), shape, std::move(phases), std::move(placements));
}

Expr near_cubic(const Expr& distance, double a) { return ((a + 2) * distance - (a + 3)) * distance * distance + 1; }
Expr far_cubic(const Expr& distance, double a) {
  return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

std::vector<Expr> cubic_weights(const Expr& t) {
  constexpr double kA = -0.75;
  return {far_cubic(t + 1, kA), near_cubic(t, kA), near_cubic(1 - t, kA), far_cubic(1 - t + 1, kA)};
}

}  // namespace weft::frontend
