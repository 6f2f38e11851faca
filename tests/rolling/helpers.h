#pragma once

#include <engine/indexed_graph.h>
#include <engine/loop.h>
#include <engine/rolling.h>
#include <engine/traits.h>
#include <fmt/format.h>
#include <frontend/tensor_access.h>
#include <runtime/variable.h>

#include "support/catch.h"
#include "support/random_loop.h"
#include "support/recurrences.h"
#include "support/workloads.h"

namespace weft::testing {

/// What the pass makes of the work behind some tensors.
struct Rolled {
  explicit Rolled(const Tensors& results) : unrolled(capture_of(results).graph), graph(roll_loops(unrolled, &report)) {
    const engine::IndexedGraph indexed(graph);
    verify(indexed);
    for (const engine::NodePtr& node : indexed.nodes()) {
      const bool is_join = node->as<engine::Piecewise>() != nullptr;
      if (is_join) widest = std::max(widest, std::ssize(node->inputs));
      if (does_work(*node) && !is_join && node->as<engine::Loop>() == nullptr && node->as<engine::Result>() == nullptr)
        ++ops;
      const auto* loop = node->as<engine::Loop>();
      if (loop == nullptr) continue;
      const engine::LoopBody& body = *loop->body;
      loops.push_back(fmt::format("{}{}: {} states, {} in, {} out", loop->steps, loop->is_reversed ? " reversed" : "",
                                  body.states, body.sequences, body.graph.outputs.size() - body.states));
    }
  }

  [[nodiscard]] std::string notes() const { return fmt::format("{}", fmt::join(report.notes, "\n")); }

  engine::RollingReport report;
  engine::Graph unrolled;
  engine::Graph graph;
  /// The steps of each, and how many states, sequences and outputs it has.
  std::vector<std::string> loops;
  /// Outside the loops: the ops other than joins, and the most pieces of a join.
  std::int64_t ops = 0;
  std::int64_t widest = 0;
};

}  // namespace weft::testing
