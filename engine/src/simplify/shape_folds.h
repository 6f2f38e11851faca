#pragma once

#include <engine/plan.h>

#include "indexed_graph.h"

namespace weft::engine {

/// Gives scans and reductions the form that suits their shape. Afterwards a Reduce has its accumulator's dtype.
///
///   x.cumsum(1)[:, -1]        ->  x.sum(1)
///   xyz.sum(-1)               ->  x + y + z
///   xyz.cumsum(-1)            ->  stack([x, x + y, x + y + z])
///   huge.sum()                ->  the sum of the sums of its blocks
IndexedGraph shape_folds(IndexedGraph graph, const Target& target);

}  // namespace weft::engine
