// Many small outputs of one type, such as the items of a list that a loop appends to, share a few buffers. Each is then
// one stack to the planner, and so one slice of a loop's result.
#pragma once

#include <engine/graph.h>

#include <span>

namespace weft::runtime {

/// The outputs that lie one after another in a buffer.
using Pack = std::vector<std::size_t>;

/// Each output is in one. Empty if no two share.
std::vector<Pack> find_packs(std::span<const engine::Output> outputs);
/// The graph with one output for each.
engine::Graph packed(const engine::Graph& graph, std::span<const Pack> packs);

}  // namespace weft::runtime
