// The operands that are read from a buffer as they are, and so cannot be computed where they are used.
#pragma once

#include <engine/indexed_graph.h>

#include "fusion/uses.h"

namespace weft::engine {

/// Whether it is computed by something other than a loop nest: a library routine, or a plan for each of its steps.
bool is_call(const Node& node);
/// The inputs that a call, a gather or a matrix product reads from memory.
std::vector<NodeId> inputs_in_memory(const IndexedGraph& graph, NodeId id);
/// Where it finds one of them, looking through views.
BufferView find_in_memory(const IndexedGraph& graph, NodeId id);

}  // namespace weft::engine
