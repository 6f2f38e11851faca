// Cuts a graph of values and their gradients in two. The forward part also stores what is costly to compute again:
// products, reductions, library calls and the results of loops. The backward part reads those, and redoes the rest.
//
//   y = sin(x @ w);  dx = (dy * cos(x @ w)) @ w.t()   ->   forward:   s = x @ w;  y = sin(s)
//                                                          backward:  dx = (dy * cos(s)) @ w.t()
#pragma once

#include <compare>

#include "plan/trace.h"

namespace weft::frontend {

/// A value of the forward pass, in terms that hold for each trace of it, whichever gradients follow.
struct ForwardValue {
  std::size_t node = 0;
  /// Which of its results, if it has several.
  std::size_t result = 0;
  auto operator<=>(const ForwardValue&) const = default;
};

struct SavedValues {
  std::vector<ForwardValue> values;
  std::vector<TensorSpec> specs;
};

/// Leaves the first `forward_outputs` outputs, and adds the values that the others need, which it returns. The
/// `unsteady` inputs count as costly.
SavedValues keep_forward_part(Trace& trace, std::size_t forward_outputs, std::span<const std::size_t> unsteady);

/// Leaves the other outputs. The saved values become inputs, after the first `inputs`.
void keep_backward_part(Trace& trace, std::size_t forward_outputs, std::size_t inputs, const SavedValues& saved);

/// Those below `inputs` that the trace reads, rising.
std::vector<std::size_t> inputs_read(const Trace& trace, std::size_t inputs);

}  // namespace weft::frontend
