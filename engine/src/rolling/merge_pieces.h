#pragma once

#include <engine/node.h>

namespace weft::engine::rolling {

/// Joins the pieces of a piecewise node that are evenly spaced windows on one source, and lie evenly spaced.
///
///   stack([y[0], y[1], y[2]], 1)          ->  y.t()
///   cat([a, y[2], y[1], y[0]])            ->  cat([a, y.flip(0).flatten(0, 1)])
NodePtr merge_pieces(const NodePtr& node);

}  // namespace weft::engine::rolling
