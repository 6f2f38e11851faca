#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// A pointwise loop with so few points runs as scalars, or leaves most lanes idle.
bool is_narrow(const Node& loop);

/// Takes the math functions that no state waits for out of a narrow loop, so that the lanes can run along their steps.
///
///   e = 0.9 * e + x[t].log();  y[t] = e.exp()     ->     l = x.log();  e = 0.9 * e + l[t];  y = all_e.exp()
IndexedGraph lift_slow_work(IndexedGraph graph);

}  // namespace weft::engine
