// The passes, in order.
#include <engine/plan.h>

#include <algorithm>

#include "fusion/lower.h"
#include "schedule/assemble.h"
#include "schedule/order_axes.h"
#include "simplify/flatten_pieces.h"
#include "simplify/separate_outputs.h"
#include "simplify/shape_folds.h"
#include "simplify/simplify.h"
#include "simplify/sink_gathers.h"
#include "simplify/sink_views.h"

namespace weft::engine {

KernelPlan make_plan(const Graph& graph, const Target& target, const PassObserver& observer) {
  IndexedGraph indexed(graph);
  const auto report = [&](std::string_view pass) {
    if (observer) observer(pass, indexed);
  };
  const auto rewrite = [&](std::string_view name, auto pass, const auto&... arguments) {
    indexed = pass(std::move(indexed), arguments...);
    report(name);
  };
  report("as built");

  // Simplifying first shows the other passes which reads are left, and again, clears up after them.
  rewrite("simplify", simplify);
  const std::vector<Output> simple = indexed.outputs();
  rewrite("sink_gathers", sink_gathers);
  rewrite("sink_views", sink_views);
  rewrite("shape_folds", shape_folds, target);
  rewrite("flatten_pieces", flatten_pieces);
  if (!std::ranges::equal(indexed.outputs(), simple, {}, &Output::node, &Output::node)) {
    rewrite("simplify", simplify);
  }
  // Last, since the simplifier would remove its copies.
  rewrite("separate_outputs", separate_outputs);

  std::vector<Stage> stages = lower(indexed, inline_nodes(indexed, target));
  for (Stage& stage : stages) order_axes(stage, target);
  report("inline_nodes, lower and order_axes");
  const std::vector<Group> groups = group_stages(indexed, stages, target);
  const MemoryPlan memory = plan_memory(indexed, groups, stages, target);
  report("group_stages and plan_memory");
  KernelPlan plan = assemble(indexed, groups, std::move(stages), memory, target);
  report("assemble");
  return plan;
}

}  // namespace weft::engine
