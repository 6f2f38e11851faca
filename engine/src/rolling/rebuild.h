#pragma once

#include "rolling/step.h"

namespace weft::engine::rolling {

/// The graph with a Loop node for each of the loops. What reads a value of a step reads a last state, or a slice of a
/// stacked output, or computes it again from those.
Graph with_loops(const Trace& trace, const FoundLoops& loops);

}  // namespace weft::engine::rolling
