// A loop that is not pointwise runs its body as a plan of its own, on buffers. Each state takes turns in the two halves
// of one buffer, which starts out with a copy of the first state, and in which the last state stays.
#pragma once

#include <engine/indexed_graph.h>

#include "stage.h"

namespace weft::engine {

/// Gives each state of such a loop that copy.
IndexedGraph copy_first_states(IndexedGraph graph);
/// How far the halves lie apart.
std::int64_t half_bytes(const Node& state);

/// The inputs are the stage's operands. The outputs are all next states, and then those of its results that are
/// stacked.
Graph body_graph(const IndexedGraph& graph, const Stage& stage);

}  // namespace weft::engine
