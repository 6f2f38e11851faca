// A core's cache keeps a loop's states close by itself. A block of threads has to be told: while a tile runs all the
// steps, its part of a state takes turns in two halves of its scratch.
//
//   for each step: next = f(state)    ->    held = state; for each step: held = f(held); next = held
#pragma once

#include "schedule/memory.h"

namespace weft::engine {

/// What all tiles together need for that. The body's first inputs and outputs are its `states`.
std::int64_t bytes_to_hold(const IndexedGraph& body, std::size_t states);

/// Holds each state that fits beside the rest of the scratch, and adds its two copies to the group, which has all the
/// stages.
void hold_states(const IndexedGraph& body, std::size_t states, Group& group, std::vector<Stage>& stages,
                 MemoryPlan& memory, const Target& target);

}  // namespace weft::engine
