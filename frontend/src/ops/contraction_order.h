// The order in which to multiply the operands of an einsum, two at a time.
#pragma once

#include <engine/shape.h>

#include <cstdint>
#include <vector>

namespace weft::frontend {

/// A set of axes, one bit each.
using AxisSet = std::uint64_t;

/// Takes the operands at two positions out of the list, and appends their product.
struct Contraction {
  std::size_t first = 0;
  std::size_t second = 0;
  /// Those of their axes that neither the result nor another operand has.
  AxisSet summed = 0;
};

/// The order with the least work and the smallest intermediates. With many operands it is the best that a bounded
/// search finds, which starts with the greedy one. `sizes` has the size of each axis.
std::vector<Contraction> contraction_order(const std::vector<AxisSet>& operands, AxisSet result, const Shape& sizes);

}  // namespace weft::frontend
