#include "fusion/sweeps.h"

#include <algorithm>

#include "fold_widths.h"

namespace weft::engine {

Sweep sweep_along(std::size_t axis, const IndexMap& map) {
  const Affine& index = map[axis];
  if (index.variables_used() != 1) return {};
  const std::size_t v = index.first_variable();
  const auto axes_moved = std::ranges::count_if(map, [&](const Affine& other) { return other.factors[v] != 0; });
  return axes_moved == 1 && std::abs(index.factors[v]) == 1 ? Sweep{v, index.factors[v]} : Sweep{};
}

FoldOrder Sweeps::order_of(const Use& use) const {
  const Node& node = graph_[use.node];
  const auto* scan = node.as<Scan>();
  const std::size_t axis = scan != nullptr ? scan->axis : 0;
  const Sweep rising = sweep_along(axis, use.map);
  if (scan != nullptr) return {rising, fold_width(node, target_), -use.map[axis].offset * rising.direction};
  const Loop& repeat = *(node.as<Result>() != nullptr ? *node.inputs[0] : node).as<Loop>();
  const std::int64_t first = repeat.is_reversed ? repeat.steps - 1 : 0;
  return {{rising.loop, repeat.is_reversed ? -rising.direction : rising.direction},
          1,
          (first - use.map[axis].offset) * rising.direction};
}

Sweep Sweeps::sweep_of(std::size_t body) const {
  const auto found = std::ranges::lower_bound(chosen, body, {}, &std::pair<std::size_t, Sweep>::first);
  return found != chosen.end() && found->first == body ? found->second : bodies_[body].sweep;
}

bool Sweeps::align(std::vector<Leader>& leaders) {
  for (Leader& leader : leaders) {
    const Use& use = uses_[leader.use];
    const auto [sweep, width, start] = order_of(use);
    if (!sweep.exists() || !bodies_[use.body].may_sweep[sweep.loop]) return false;
    const Sweep so_far = sweep_of(use.body);
    if (so_far.exists() && so_far != sweep) return false;
    if (!so_far.exists()) chosen.emplace_back(use.body, sweep);
    // It has to run from its own first element, whichever part of it is needed.
    leader.needed[sweep.loop] = hull(leader.needed[sweep.loop], {start, start + 1});
  }
  return true;
}

bool Sweeps::keep_order(std::span<const Leader> leaders) const {
  for (std::size_t i = 0; i < leaders.size(); ++i) {
    const Use& use = uses_[leaders[i].use];
    const Use& previous = uses_[leaders[i > 0 ? i - 1 : 0].use];
    const auto agrees = [own = order_of(use)](const FoldOrder& other) { return own.agrees_with(other); };
    if (!std::ranges::all_of(bodies_[use.body].orders, agrees)) return false;
    if (previous.body == use.body && !agrees(order_of(previous))) return false;
  }
  return true;
}

/// For a body with no sweep, the innermost first.
std::vector<Sweep> Sweeps::options_for_delay(const BodyDraft& body) const {
  const Box box = body.box();
  std::vector<Sweep> options;
  for (std::size_t v = box.size(); v-- > 0;) {
    const bool has_rows = volume(box) / box[v].size() >= target_.enough_rows;
    if (body.may_sweep[v] && (has_rows || volume(box) <= target_.small_points)) options.push_back({v, 1});
  }
  return options;
}

std::vector<Leader> Sweeps::with_delays(std::span<const Leader> leaders) {
  std::vector<Leader> result;
  std::vector<std::pair<std::size_t, Sweep>> sweeps;
  while (!leaders.empty()) {
    const std::size_t body = uses_[leaders[0].use].body;
    const auto end = std::ranges::find_if(leaders, [&](const Leader& l) { return uses_[l.use].body != body; });
    const std::span<const Leader> of_body(leaders.begin(), end);
    leaders = leaders.subspan(of_body.size());

    Sweep sweep = sweep_of(body);
    std::vector<Leader> best(of_body.begin(), of_body.end());
    for (const Sweep option : sweep.exists() ? std::vector{sweep} : options_for_delay(bodies_[body])) {
      std::vector<Leader> shared = share_along(option, of_body, uses_);
      if (shared.size() >= best.size()) continue;
      best = std::move(shared);
      sweep = option;
    }
    sweeps.emplace_back(body, sweep);
    result.insert(result.end(), best.begin(), best.end());
  }
  chosen = std::move(sweeps);
  return result;
}

}  // namespace weft::engine
