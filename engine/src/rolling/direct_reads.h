#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine::rolling {

/// Makes each operand one window (windows.h) on the node that computed its elements. A tensor that is filled or grown
/// bit by bit becomes one piecewise node after the last step, which no step reads.
///
///   out[t] = f(out[t - 1])                ->  y_t = f(y_t-1), and pieces(out, y_0, y_1, ...)
///   out = cat([out, f(out[-1])])          ->  the same
///   u[1:-1] += f(u[2:], u[:-2])           stays, since each step writes the same place of what is really a state
///
/// Unlike the simplifier it shares no nodes and folds no constants, which would make the first steps differ.
IndexedGraph direct_reads(IndexedGraph graph);

}  // namespace weft::engine::rolling
