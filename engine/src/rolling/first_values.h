// The first step reads its state through the windows that the others do, but each has been composed with whatever
// window the first value is. This takes them apart again.
//
//   alpha[:, :, None] in each step, and e[0, :, :, None] in the first     ->  alpha begins as e[0]
#pragma once

#include <optional>

#include "rolling/trace.h"

namespace weft::engine::rolling {

/// A view of a node from before the loop.
struct FirstValue {
  NodeId node = 0;
  IndexMap map;
};

struct FirstRead {
  /// What a later step reads in its place: the state, or a view of it.
  NodeId window;
  NodeId operand;
};

/// A value of the state's shape, of which each window shows just what its operand does.
std::optional<FirstValue> first_value(const Trace& trace, const Shape& state, std::span<const FirstRead> reads);

}  // namespace weft::engine::rolling
