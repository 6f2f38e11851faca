// A look at the planner while it works, for `explain` and for tests.
#pragma once

#include <engine/indexed_graph.h>

#include <functional>
#include <string>

namespace weft::engine {

/// Is called after each pass, with the graph as it then stands.
using PassObserver = std::function<void(std::string_view pass, const IndexedGraph& graph)>;

/// Each pass that `plan` reports, with its time, and with the graph unless it is unchanged.
std::string describe_passes(const std::function<void(const PassObserver&)>& plan);

}  // namespace weft::engine
