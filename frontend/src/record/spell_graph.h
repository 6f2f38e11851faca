#pragma once

#include <engine/indexed_graph.h>

#include "record/script.h"

namespace weft::frontend {

/// Adds the calls and loops that give a graph's outputs, and returns their ids. `read` gives that of an Input.
std::vector<Id> spell_graph(Script& script, const engine::IndexedGraph& graph,
                            const std::function<Id(const engine::Node&)>& read);

}  // namespace weft::frontend
