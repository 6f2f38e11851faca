// Strided sets of bytes, and whether they meet.
#pragma once

#include <engine/affine.h>
#include <engine/shape.h>

namespace weft::engine {

struct Region {
  /// Of the element whose indices are all 0.
  std::int64_t address = 0;
  std::int64_t element_bytes = 1;
  Shape shape;
  Strides strides;
};

/// From the lowest byte to past the highest, relative to the first element. Empty strides stand for row-major.
/// Throws weft::Error if no memory is that large.
Interval byte_range(std::int64_t element_bytes, const Shape& shape, const Strides& strides);

/// Whether they share a byte, so two halves of a matrix's columns do not. Where a search for that byte would take too
/// long, the answer is yes.
bool overlap(const Region& a, const Region& b);

/// Ignores the strides of axes of size 1.
bool same_strides(const Shape& shape, const Strides& a, const Strides& b);

}  // namespace weft::engine
