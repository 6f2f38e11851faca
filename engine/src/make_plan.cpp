// The passes, in order.
#include <engine/loop.h>
#include <engine/plan.h>

#include <algorithm>

#include "fusion/lower.h"
#include "loops/absorb_work.h"
#include "loops/body_graph.h"
#include "loops/lift_slow_work.h"
#include "loops/narrow_outputs.h"
#include "loops/prune_loops.h"
#include "loops/replace_loops.h"
#include "loops/shape_loops.h"
#include "loops/split_outputs.h"
#include "products/shape_products.h"
#include "products/store_factors.h"
#include "schedule/assemble.h"
#include "schedule/held_states.h"
#include "schedule/order_axes.h"
#include "schedule/step_in_tiles.h"
#include "simplify/absorb_windows.h"
#include "simplify/flatten_pieces.h"
#include "simplify/long_scans.h"
#include "simplify/narrow_uniforms.h"
#include "simplify/separate_outputs.h"
#include "simplify/shape_folds.h"
#include "simplify/simplify.h"
#include "simplify/sink_gathers.h"
#include "simplify/sink_views.h"

namespace weft::engine {
namespace {

/// The graph on its way through the passes. A loop's body takes the same way, in two legs: it is simplified while its
/// loop is still a node among others, and scheduled once its operands have their buffers.
class Planner {
 public:
  Planner(const Graph& graph, const Target& target, PassObserver observer = {})
      : graph_(graph), target_(target), observer_(std::move(observer)) {
    report("as built");
  }

  KernelPlan plan() && {
    rewrite("split_long_scans", split_long_scans, target_);
    simplify_all();
    move_work_around_loops();
    rewrite("split_outputs", split_outputs, &places_);
    return schedule_in_groups(make_stages(0));
  }

 private:
  void simplify_all() {
    // Simplifying first shows the other passes which reads are left, and again, clears up after them.
    rewrite("simplify", simplify);
    const std::vector<Output> simple = graph_.outputs();
    rewrite("prune_loops", prune_loops);
    rewrite("sink_gathers", sink_gathers);
    rewrite("sink_views", sink_views);
    rewrite("shape_products", shape_products, target_);
    rewrite("shape_folds", shape_folds, target_);
    rewrite("shape_loops", shape_loops, [&](const Graph& body) {
      Planner planner(body, target_);
      planner.simplify_all();
      return planner.graph_.graph();
    });
    rewrite("flatten_pieces", flatten_pieces);
    if (std::ranges::equal(graph_.outputs(), simple, {}, &Output::node, &Output::node)) return;
    rewrite("simplify", simplify);
  }

  /// The moves give a loop every output that might be of use, and leave it to pruning to find out.
  void move_work_around_loops() {
    if (!has_loops(graph_)) return;
    rewrite("prune_loops", prune_loops);
    rewrite("narrow_outputs", narrow_outputs);
    rewrite("lift_slow_work", lift_slow_work);
    rewrite("absorb_work", absorb_work);
    rewrite("prune_loops", prune_loops);
    rewrite("simplify", simplify);
  }

  std::vector<Stage> make_stages(std::size_t states) {
    rewrite("absorb_windows", absorb_windows);
    // Last, since the simplifier would merge their copies.
    rewrite("store_factors", store_factors, target_);
    rewrite("copy_first_states", copy_first_states);
    rewrite("narrow_uniforms", narrow_uniforms);
    rewrite("separate_outputs", separate_outputs, states);

    std::vector<Stage> stages = lower(graph_, inline_nodes(graph_, target_));
    for (Stage& stage : stages) {
      order_axes(stage, target_);
      const auto* repeat = graph_[stage.node].as<Loop>();
      if (repeat == nullptr || !stage.is_call()) continue;
      stage.repetition = Planner(body_graph(graph_, stage), target_).plan_steps(repeat->body->states);
    }
    report("inline_nodes, lower and order_axes");
    return stages;
  }

  Repetition plan_steps(std::size_t states) && {
    rewrite("simplify", simplify);
    move_work_around_loops();
    for (std::size_t slot = 0; slot < graph_.outputs().size(); ++slot)
      places_.push_back({Location::Space::Output, slot});
    std::vector<Stage> stages = make_stages(states);
    const auto whole = group_for_all_steps(graph_, stages, states, target_);
    if (const auto* reason = std::get_if<std::string>(&whole)) {
      return {.body = std::make_shared<KernelPlan>(schedule_in_groups(std::move(stages))), .reason = *reason};
    }
    std::vector groups{std::get<Group>(whole)};
    const Target target = target_for_all_steps(target_);
    const std::size_t held = target.has_thread_blocks ? states : 0;
    MemoryPlan memory = plan_memory(graph_, places_, groups, stages, target, bytes_to_hold(graph_, held));
    hold_states(graph_, held, groups[0], stages, memory, target);
    return {.body = std::make_shared<KernelPlan>(assemble(graph_, groups, std::move(stages), memory, target))};
  }

  [[nodiscard]] KernelPlan schedule_in_groups(std::vector<Stage> stages) const {
    const std::vector<Group> groups = group_stages(graph_, stages, target_);
    const MemoryPlan memory = plan_memory(graph_, places_, groups, stages, target_, 0);
    report("group_stages and plan_memory");
    KernelPlan plan = assemble(graph_, groups, std::move(stages), memory, target_);
    report("assemble");
    return plan;
  }

  void rewrite(std::string_view name, auto pass, const auto&... arguments) {
    graph_ = pass(std::move(graph_), arguments...);
    report(name);
  }

  void report(std::string_view pass) const {
    if (observer_) observer_(pass, graph_);
  }

  IndexedGraph graph_;
  const Target& target_;
  PassObserver observer_;
  /// Where each of its outputs lies.
  std::vector<Location> places_;
};

}  // namespace

KernelPlan make_plan(const Graph& graph, const Target& target, const PassObserver& observer) {
  return Planner(graph, target, observer).plan();
}

}  // namespace weft::engine
