#pragma once

#include "schedule/hoist.h"

namespace weft::engine {

/// A row is cut only if that leaves a stretch of this many vectors.
constexpr std::int64_t kMinVectorsInRow = 4;

struct CellDraft {
  std::vector<CellAxis> axes;
  Hoisted hoisted;
};

/// Cuts a part at the boundaries of its pieces, so that long stretches run without choices. Short edges mostly
/// keep the whole body, and so share one code however many there are. An axis of many pieces is cut first, into slabs,
/// and each slab then only at its own boundaries.
///
///   where(i < 1000, a[i], b[i - 1000]) * 2     ->     [0, 1000): a[i] * 2;  [1000, n): the same code on b
std::vector<CellDraft> cut_into_cells(const Part& part, const Target& target);

}  // namespace weft::engine
