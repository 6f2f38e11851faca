#include "fusion/reuse.h"

#include <engine/traits.h>

#include <algorithm>

namespace weft::engine {
namespace {

constexpr std::int64_t kMaxCost = 1000;
// About what it costs to store a value in the cache and load it again.
constexpr double kMaxRepeatedCost = 6;
// Beyond these, code size and planning time matter even if no element is computed twice.
constexpr std::size_t kManyUses = 16;
constexpr std::int64_t kMaxCostOfManyUses = 64;
constexpr std::int64_t kMinorShare = 8;
// A window of 3 x 3, and the row beyond which its two edges no longer count.
constexpr std::size_t kManyTaps = 9;
constexpr std::int64_t kVectorsInLongRow = 16;

double points_in(const Box& box) {
  double points = 1;
  for (const Interval side : box) points *= static_cast<double>(side.size());
  return points;
}

/// Leaves out the loops along which the use stands still.
double elements_touched(const IndexMap& map, const Box& box) {
  double elements = 1;
  for (std::size_t v = 0; v < box.size(); ++v) {
    const bool moves = std::ranges::any_of(map, [&](const Affine& index) { return index.factors[v] != 0; });
    if (moves) elements *= static_cast<double>(box[v].size());
  }
  return elements;
}

/// The operand of an elementwise node or a view, if all the others are much smaller, and if it is no larger itself.
std::optional<NodeId> only_large_operand(const IndexedGraph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.as<Elementwise>() == nullptr && node.as<View>() == nullptr) return std::nullopt;
  std::optional<NodeId> found;
  for (const NodeId input : graph.inputs(id)) {
    if (is_uniform(graph[input]) || source_of(graph[input]).bytes() <= node.bytes() / kMinorShare) continue;
    if (found.value_or(input) != input || graph[input].bytes() > node.bytes() + node.bytes() / kMinorShare) return {};
    found = input;
  }
  return found;
}

}  // namespace

std::vector<std::int64_t> estimate_costs(const IndexedGraph& graph, const std::vector<bool>& is_stored) {
  std::vector<std::int64_t> costs(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    std::int64_t inputs = 0;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (i > 0 && node.inputs[i] == node.inputs[i - 1]) continue;
      const NodeId input = graph.input(id, i);
      const std::int64_t cost = is_stored[input] ? 1 : costs[input];
      // Cells leave one piece at most points.
      inputs = node.as<Piecewise>() != nullptr ? std::max(inputs, cost) : inputs + cost;
    }
    costs[id] = std::min(cost_of(node) + inputs, kMaxCost);
  }
  // Rather than store a cheap function of a costly value that others read too, repeat it, and so have that one stored.
  const std::vector<std::int64_t> whole = costs;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const std::optional<NodeId> operand = only_large_operand(graph, id);
    if (!operand || is_stored[*operand]) continue;
    const bool is_shared = graph.uses(*operand) > 1 && static_cast<double>(costs[*operand]) > kMaxRepeatedCost;
    costs[id] = std::max(cost_of(graph[id]), whole[id] - whole[*operand]) + (is_shared ? 1 : costs[*operand]);
  }
  return costs;
}

bool is_cheap_to_repeat(std::span<const Leader> leaders, const std::vector<Use>& uses, std::int64_t cost) {
  if (leaders.size() > kManyUses && cost > kMaxCostOfManyUses) return false;
  double evaluations = 0;
  double touched = 0;
  Box reach;
  for (const Leader& leader : leaders) {
    const IndexMap& map = uses[leader.use].map;
    evaluations += points_in(leader.needed);
    touched += elements_touched(map, leader.needed);
    for (std::size_t axis = 0; axis < map.size(); ++axis) {
      const Interval range = map[axis].range(leader.needed);
      if (axis == reach.size()) reach.push_back(range);
      reach[axis] = hull(reach[axis], range);
    }
  }
  const double repeated_share = 1 - std::min(touched, points_in(reach)) / evaluations;
  return static_cast<double>(cost) * repeated_share <= kMaxRepeatedCost;
}

bool suits_a_padded_copy(const Node& node, std::span<const Leader> leaders, const std::vector<Use>& uses,
                         const Target& target) {
  if (node.as<Piecewise>() == nullptr || leaders.size() < kManyTaps || target.has_thread_blocks) return false;
  const Use& first = uses[leaders[0].use];
  std::size_t first_shifted = node.rank();
  for (const Leader& leader : leaders) {
    const Use& use = uses[leader.use];
    if (use.body != first.body || !std::ranges::equal(use.map, first.map, {}, &Affine::factors, &Affine::factors)) {
      return false;
    }
    const auto differs = std::ranges::mismatch(use.map, first.map).in1;
    first_shifted = std::min(first_shifted, static_cast<std::size_t>(differs - use.map.begin()));
  }
  const std::int64_t plane = element_count(std::span(node.shape).subspan(first_shifted));
  return first.map.back().variables_used() == 1 && node.shape.back() <= kVectorsInLongRow * target.lanes &&
         plane * size_of(node.dtype) <= target.scratch_bytes && element_count(node.shape) / plane >= target.min_tiles;
}

std::vector<Leader> share_along(Sweep sweep, std::span<const Leader> leaders, const std::vector<Use>& uses) {
  // Two uses walk the same track if their maps are equal once both are moved back to about the same start.
  struct Walker {
    IndexMap track;
    std::int64_t behind;
    const Leader* leader;
    auto operator<=>(const Walker&) const = default;
  };
  std::vector<Walker> walkers;
  for (const Leader& leader : leaders) {
    IndexMap track = uses[leader.use].map;
    const auto moving =
        std::ranges::find_if(track, [&](const Affine& index) { return index.factors[sweep.loop] != 0; });
    std::int64_t ahead = 0;
    if (moving != track.end()) {
      const std::int64_t factor = moving->factors[sweep.loop];
      ahead = floor_div(factor > 0 ? moving->offset : -moving->offset, std::abs(factor));
    }
    for (Affine& index : track) index.offset -= ahead * index.factors[sweep.loop];
    walkers.push_back({std::move(track), -ahead * sweep.direction, &leader});
  }
  std::sort(walkers.begin(), walkers.end());

  std::vector<Leader> shared;
  const Walker* front = nullptr;
  for (const Walker& walker : walkers) {
    if (front == nullptr || walker.track != front->track || walker.behind - front->behind > kMaxLag) {
      front = &walker;
      shared.push_back(*walker.leader);
      continue;
    }
    const std::int64_t lag = walker.behind - front->behind;
    Leader& leader = shared.back();
    leader.followers.push_back({walker.leader->use, lag});
    for (std::size_t v = 0; v < leader.needed.size(); ++v) {
      const std::int64_t shift = v == sweep.loop ? lag * sweep.direction : 0;
      const Interval side = walker.leader->needed[v];
      leader.needed[v] = hull(leader.needed[v], {side.begin - shift, side.end - shift});
    }
  }
  return shared;
}

}  // namespace weft::engine
