#include "loops/lift_slow_work.h"

#include <engine/traits.h>

#include <algorithm>

#include "loops/pointwise.h"
#include "loops/replace_loops.h"
#include "planned_nodes.h"

namespace weft::engine {
namespace {

constexpr std::int64_t kMaxNarrowPoints = 3;

NodeList with_slow_work_outside(const Node& node) {
  const auto& [closed, steps, is_reversed] = *node.as<Loop>();
  const IndexedGraph body(closed->graph);
  std::vector<bool> follows_state(body.size());
  std::vector<bool> leads_to_state(body.size());
  for (NodeId id = 0; id < body.size(); ++id) {
    const auto* leaf = body[id].as<StandIn>();
    follows_state[id] = leaf != nullptr
                            ? closed->is_state(leaf->slot)
                            : std::ranges::any_of(body.inputs(id), [&](NodeId x) { return follows_state[x]; });
  }
  for (std::size_t slot = 0; closed->is_state(slot); ++slot) leads_to_state[body.output(slot)] = true;
  bool has_slow_work = false;
  for (NodeId id = body.size(); id-- > 0;) {
    for (const NodeId input : body.inputs(id)) leads_to_state[input] = leads_to_state[input] || leads_to_state[id];
    has_slow_work = has_slow_work || (cost_of(body[id]) >= kVerySlow && !(follows_state[id] && leads_to_state[id]));
  }
  if (!has_slow_work) return {};

  // Each node is built for one step, for all of them, or both.
  LoopParts parts{steps, is_reversed};
  std::vector<NodePtr> one(body.size());
  std::vector<NodePtr> all(body.size());
  for (std::size_t slot = 0; closed->is_state(slot); ++slot) {
    parts.states.push_back({node.inputs[slot], stand_in(node.inputs[slot]->dtype, node.inputs[slot]->shape)});
  }
  const auto from = [&](NodeId id, const auto& value_of) {
    NodeList inputs;
    for (const NodeId input : body.inputs(id)) inputs.push_back(value_of(input));
    return same_op(body[id], std::move(inputs));
  };
  const auto for_all = [&](NodeId id) { return all[id]; };
  const auto for_one = [&](NodeId id) {
    if (!one[id]) parts.sequences.push_back({all[id], one[id] = stand_in(body[id].dtype, body[id].shape)});
    return one[id];
  };
  std::vector<NodeId> stacked;
  for (NodeId id = 0; id < body.size(); ++id) {
    const auto* leaf = body[id].as<StandIn>();
    if (!follows_state[id]) {
      all[id] = leaf != nullptr ? broadcast(node.inputs[leaf->slot], points_of(node)) : from(id, for_all);
      if (leaf != nullptr && !closed->is_sequence(leaf->slot)) one[id] = node.inputs[leaf->slot];
    } else if (leaf != nullptr || leads_to_state[id]) {
      one[id] = leaf != nullptr ? parts.states[leaf->slot].stand_in : from(id, for_one);
      parts.outputs.push_back(one[stacked.emplace_back(id)]);
    }
  }
  for (std::size_t slot = 0; closed->is_state(slot); ++slot) parts.states[slot].next = for_one(body.output(slot));

  NodeList results = loop(parts);
  for (std::size_t i = 0; i < stacked.size(); ++i) all[stacked[i]] = results[closed->states + i];
  for (NodeId id = 0; id < body.size(); ++id) {
    if (!all[id]) all[id] = from(id, for_all);
  }
  results.resize(closed->states);
  for (std::size_t slot = closed->states; slot < body.outputs().size(); ++slot)
    results.push_back(all[body.output(slot)]);
  return results;
}

}  // namespace

bool is_narrow(const Node& loop) {
  return is_pointwise(loop) && element_count(points_of(loop)) / loop.as<Loop>()->steps <= kMaxNarrowPoints;
}

IndexedGraph lift_slow_work(IndexedGraph graph) {
  return replace_loops(std::move(graph), [](NodeId, const Node& node) {
    return is_narrow(node) ? with_slow_work_outside(node) : NodeList{};
  });
}

}  // namespace weft::engine
