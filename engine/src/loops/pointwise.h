// A loop is pointwise if its body is elementwise work on tensors of one shape. Each point then has states of its own,
// which a loop nest carries in registers. Many more loops become so once their short axes are spelt out.
//
//   h = h * x[t, :, 0] + x[t, :, 1]          ->  the same, on the two sequences x[:, :, 0] and x[:, :, 1]
//   p = f @ p @ f.t(), of [n, 2, 2]          ->  four states of shape [n], and a piecewise node for each result
#pragma once

#include <engine/loop.h>

namespace weft::engine {

bool is_pointwise(const Node& node);
/// A node's shape, or that of a pointwise loop's outputs.
Shape points_of(const Node& node);
/// Of a pointwise loop's body, in plain instructions.
std::int64_t cost_of_step(const Node& loop);

/// The results of the loop as those of pointwise ones, or of none if it has no state. Empty if there are no such loops,
/// or if they would do much more work.
NodeList made_pointwise(const Node& loop);

}  // namespace weft::engine
