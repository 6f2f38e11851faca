// The chains that Weft exists for, and ways to count what they cost.
#pragma once

#include <weft/weft.h>

namespace weft::testing {

inline Tensor anova(const Tensor& x, int order = 3) {
  Tensor previous = ones({x.size(0), x.size(1) + 1, x.size(2)}, {.device = x.device()});
  for (int t = 0; t < order; ++t) {
    Tensor a = zeros_like(previous);
    a(":, {}:, :", t + 1) += x(":, {}:, :", t) * previous(":, {}:-1, :", t);
    previous = a.cumsum(1);
  }
  return previous;
}

/// Random normal values that are already in memory.
inline Tensor sample(const Shape& shape) { return randn(shape).eval(); }

/// How much the counts of the process grow during `work`.
template <class Work>
Stats cost_of(const Work& work) {
  const Stats before = stats();
  work();
  const Stats after = stats();
  return {after.kernels - before.kernels, after.compiled - before.compiled, after.compile_ms - before.compile_ms};
}

}  // namespace weft::testing
