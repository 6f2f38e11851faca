#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// Takes out of each loop the outputs that nobody reads, and the states and sequences that only they needed. A loop of
/// one step becomes that step.
///
///   last, history = scan(...); last.sum()     ->  a loop with no output, which stores nothing on its way
IndexedGraph prune_loops(IndexedGraph graph);

}  // namespace weft::engine
