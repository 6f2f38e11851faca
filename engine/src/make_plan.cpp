// The passes, in order.
#include <engine/plan.h>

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

Plan make_plan(const Graph& graph, const Target& target) {
  IndexedGraph indexed = simplify(IndexedGraph(graph));
  const std::vector<NodePtr> simple = Graph{indexed.outputs()}.roots();
  indexed = sink_gathers(std::move(indexed));
  indexed = sink_views(std::move(indexed));
  indexed = shape_folds(std::move(indexed), target);
  indexed = flatten_pieces(std::move(indexed));
  if (Graph{indexed.outputs()}.roots() != simple) indexed = simplify(std::move(indexed));
  indexed = separate_outputs(std::move(indexed));

  std::vector<Stage> stages = lower(indexed, inline_nodes(indexed, target));
  for (Stage& stage : stages) order_axes(stage, target);
  const std::vector<Group> groups = group_stages(indexed, stages, target);
  const MemoryPlan memory = plan_memory(indexed, groups, stages, target);
  return assemble(indexed, groups, std::move(stages), memory, target);
}

}  // namespace weft::engine
