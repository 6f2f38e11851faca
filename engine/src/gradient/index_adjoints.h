// The adjoints of the primitives that move elements by an index: each sends the gradient back where the value came
// from.
#pragma once

#include "gradient/sum.h"

namespace weft::engine {

/// A slice gives a piece, a broadcast a sum, and overlapping windows a sum along their diagonals.
Term view_adjoint(NodePtr gradient, IndexMap map, const Shape& source);

Term gather_adjoint(const NodePtr& gradient, const std::vector<int>& axes, std::span<const NodePtr> indices,
                    const Shape& source);

}  // namespace weft::engine
