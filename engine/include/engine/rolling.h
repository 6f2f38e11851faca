// Finds the loops in a graph that was built step by step, and gives each one Loop node. Every op still rounds once, on
// operands of the same shapes, so no bit changes.
//
//   h1 = w * h0 + x[0];  h2 = w * h1 + x[1];  ...;  stack([h1, h2, ...])
//       ->  the outputs of loop({.states = {{h0, h, w * h + s}}, .sequences = {{x, s}}, .outputs = {w * h + s}})
#pragma once

#include <engine/graph.h>

#include <string>
#include <vector>

namespace weft::engine {

struct RollingReport {
  /// A line for each kind of loop that was rolled, and for each repetition that was not, with the reason.
  std::vector<std::string> notes;
  /// How many nodes and operands were looked at.
  std::int64_t effort = 0;
};

/// Where it rolls nothing, the result has the very nodes of `graph`.
Graph roll_loops(const Graph& graph, RollingReport* report = nullptr);

}  // namespace weft::engine
