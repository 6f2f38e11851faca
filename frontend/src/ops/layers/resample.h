// One axis of an image at another size: each new element is a weighted sum of a few old ones.
#pragma once

#include <optional>

#include "tensor/expr.h"

namespace weft::frontend {

/// Each is [taps, new size].
struct Taps {
  /// In int64. One that lies outside the axis reads the element at that end.
  Expr positions;
  /// None stands for ones.
  std::optional<Expr> weights = {};
  /// Where windows differ in length. A weight of zero would let an infinity through as NaN.
  std::optional<Expr> is_used = {};
};

Expr resampled(const Expr& x, std::size_t axis, const Taps& taps);

/// The same where the taps repeat: after every `period` new elements they have moved on by `hop`. Slices then do what
/// takes a gather otherwise. Tap t of new element p is at firsts[p] + t, and the weights are [taps, period].
struct RepeatingTaps {
  Shape firsts;
  std::int64_t hop = 1;
  std::optional<Expr> weights = {};
};

Expr resampled(const Expr& x, std::size_t axis, const RepeatingTaps& taps, std::int64_t size);

/// The weight of a tap at this distance, up to 2, in Keys's cubic convolution with the parameter a.
Expr near_cubic(const Expr& distance, double a);
Expr far_cubic(const Expr& distance, double a);
/// For the four taps around a point that lies `t` past the second.
std::vector<Expr> cubic_weights(const Expr& t);

inline Expr clamped(const Expr& x, const Number& least, const Number& most) {
  return compute(Op::Min, compute(Op::Max, x, like(x, least)), like(x, most));
}

}  // namespace weft::frontend
