#pragma once

#include <engine/indexed_graph.h>
#include <engine/plan.h>

namespace weft::engine {

/// Gives scans and reductions the form that suits their shape. Afterwards a Reduce has its accumulator's dtype. A rule
/// that changes how a fold rounds may look at nothing but the fold's own shape.
///
///   x.cumsum(0)[-1]           ->  x.sum(0), where that adds in the same order
///   x.cumsum(1)[:, -1]        ->  where(column < last, -inf, x.cumsum(1)).amax(1), which stores no scan
///   xyz.sum(-1)               ->  x + y + z
///   xyz.sum()                 ->  (x + y + z).sum()
///   xyz.cumsum(-1)            ->  stack([x, x + y, x + y + z])
///   linear_scan(a, b, -1)     ->  a loop, whose lanes run across the rows, if those are many and short
///   rows_of_17.cumprod(-1)    ->  the same, where rows would leave many lanes idle
///   wide.sum()                ->  wide.sum(-1).sum()
///   huge.sum()                ->  the sum of the sums of its blocks
IndexedGraph shape_folds(IndexedGraph graph, const Target& target);

}  // namespace weft::engine
