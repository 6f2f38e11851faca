// The passes, in order.
#include <engine/plan.h>

#include "fusion/lower.h"
#include "schedule/assemble.h"
#include "schedule/order_axes.h"
#include "simplify/flatten_pieces.h"
#include "simplify/separate_outputs.h"
#include "simplify/shape_folds.h"
#include "simplify/simplify.h"

namespace weft::engine {

Plan make_plan(const Graph& graph, const Target& target) {
  Graph simple = simplify(graph);
  simple = shape_folds(simple, target);
  simple = simplify(flatten_pieces(simple));
  const IndexedGraph indexed(separate_outputs(std::move(simple)));

  std::vector<Stage> stages = lower(indexed, inline_nodes(indexed, target));
  for (Stage& stage : stages) order_axes(stage, target);
  const std::vector<Group> groups = group_stages(indexed, stages, target);
  const MemoryPlan memory = plan_memory(indexed, groups, stages, target);
  return assemble(indexed, groups, std::move(stages), memory, target);
}

}  // namespace weft::engine
