#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// Takes the elementwise work that feeds a loop's sequences, or follows its outputs, into a body that has a plan of its
/// own. Fusion in registers does the same for a pointwise loop.
///
///   scan(step, h, x.exp())[1] * gate     ->     a loop whose step reads x[t] and gate[t], and stores only the product
IndexedGraph absorb_work(IndexedGraph graph);

}  // namespace weft::engine
