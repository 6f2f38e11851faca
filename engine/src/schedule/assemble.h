#pragma once

#include "schedule/memory.h"

namespace weft::engine {

/// Turns each group into a step of the plan, with its cells, codes and pointers.
KernelPlan assemble(const IndexedGraph& graph, const std::vector<Group>& groups, std::vector<Stage> stages,
                    const MemoryPlan& memory, const Target& target);

}  // namespace weft::engine
