#include "loops/absorb_work.h"

#include <engine/loop.h>
#include <engine/traits.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "fusion/buffers.h"
#include "index_maps.h"
#include "planned_nodes.h"

namespace weft::engine {
namespace {

// Work on a shorter slice has more lanes in a pass over all the steps.
constexpr std::int64_t kMinAbsorbedSlice = 8;
// Also bounds the recursion.
constexpr int kMaxAbsorbedDepth = 32;

/// How a node's elements are laid over the steps and the axes of a slice.
struct Slicing {
  Shape shape;
  IndexMap map;
  auto operator<=>(const Slicing&) const = default;
};

bool is_worth_absorbing(const Node& stacked) {
  return element_count(stacked.shape) / stacked.shape[0] >= kMinAbsorbedSlice;
}

/// Nodes that follow a loop's outputs, and can be computed in its body.
struct Follower {
  NodeId loop;
  Slicing slicing;
};

std::map<NodeId, Follower> find_followers(const IndexedGraph& graph, const std::unordered_set<NodeId>& loops) {
  std::map<NodeId, Follower> followers;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (const auto* result = node.as<Result>(); result != nullptr && loops.contains(graph.input(id, 0))) {
      if (node.inputs[0]->as<Loop>()->body->is_state(result->index) || !is_worth_absorbing(node)) continue;
      followers[id] = {graph.input(id, 0), {node.shape, identity_map(node.rank())}};
      continue;
    }
    const auto inputs = graph.inputs(id);
    const auto lead = std::ranges::find_if(inputs, [&](NodeId input) { return followers.contains(input); });
    if (lead == inputs.end()) continue;
    Follower own = followers[*lead];
    if (node.as<View>() != nullptr) {
      const std::optional<IndexMap> inverse = inverse_of(node.as<View>()->map, node.shape, node.inputs[0]->shape);
      if (inverse)
        followers[id] = {own.loop, {own.slicing.shape, compose(*inverse, own.slicing.map, own.slicing.shape.size())}};
      continue;
    }
    const auto is_ready = [&](NodeId input) {
      const auto other = followers.find(input);
      if (other == followers.end()) return input < own.loop || graph[input].inputs.empty();
      return other->second.loop == own.loop && other->second.slicing == own.slicing;
    };
    // What is read only in part, or not at all, must not fault.
    if (node.as<Elementwise>() != nullptr && !can_fault(node) && std::ranges::all_of(inputs, is_ready))
      followers[id] = own;
  }
  return followers;
}

/// Leaves out the followers of a loop that would then store more for its readers than it does now.
void drop_costly_followers(const IndexedGraph& graph, std::map<NodeId, Follower>& followers) {
  std::set<NodeId> stored;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (followers.contains(id)) continue;
    for (const NodeId input : graph.inputs(id)) {
      if (followers.contains(input)) stored.insert(rearranges(graph[input]) ? graph.input(input, 0) : input);
    }
  }
  std::map<NodeId, std::int64_t> growth;
  for (const auto& [id, follower] : followers) {
    if (stored.contains(id)) growth[follower.loop] += graph[id].bytes();
    if (graph[id].as<Result>() != nullptr) growth[follower.loop] -= graph[id].bytes();
  }
  std::erase_if(followers, [&](const auto& entry) { return growth[entry.second.loop] > 0; });
}

class Absorber {
 public:
  Absorber(const IndexedGraph& graph, const std::unordered_set<NodeId>& loops)
      : graph_(graph), loops_(loops), followers_(find_followers(graph, loops)), now_(graph.nodes()) {
    drop_costly_followers(graph, followers_);
    for (const auto& [id, follower] : followers_) followers_of_[follower.loop].push_back(id);
  }

  NodePtr replaced(NodeId id, NodePtr node) {
    if (loops_.contains(id)) absorb(id, *node);
    if (const auto found = stacked_.find(id); found != stacked_.end()) return now_[id] = found->second;
    const auto* result = node->as<Result>();
    const auto found = result != nullptr ? results_.find(graph_.input(id, 0)) : results_.end();
    return now_[id] = found != results_.end() ? found->second[result->index] : std::move(node);
  }

 private:
  void absorb(NodeId id, const Node& node) {
    const LoopBody& body = *node.as<Loop>()->body;
    parts_ = {node.as<Loop>()->steps, node.as<Loop>()->is_reversed};
    slices_.clear();
    NodeList values = node.inputs;
    for (std::size_t slot = 0; slot < body.states + body.sequences; ++slot) {
      const Node& input = *node.inputs[slot];
      if (body.is_state(slot)) parts_.states.push_back({values[slot], stand_in(input.dtype, input.shape)});
      values[slot] = body.is_state(slot) ? parts_.states.back().stand_in
                                         : slice_of(graph_.input(id, slot), {input.shape, identity_map(input.rank())},
                                                    is_worth_absorbing(input) ? kMaxAbsorbedDepth : 0);
    }
    const std::vector<NodePtr> outputs = applied(body.graph, values);
    for (std::size_t slot = 0; slot < body.states; ++slot) parts_.states[slot].next = outputs[slot];
    parts_.outputs.assign(outputs.begin() + std::ssize(parts_.states), outputs.end());

    std::map<NodeId, NodePtr> in_step;
    std::vector<NodeId> added;
    for (const NodeId follower : followers_of_[id]) {
      const Node& own = graph_[follower];
      NodeList operands;
      for (const NodeId input : graph_.inputs(follower)) {
        if (input == id) continue;
        operands.push_back(in_step.contains(input)
                               ? in_step[input]
                               : slice_of(input, followers_.at(follower).slicing, kMaxAbsorbedDepth));
      }
      in_step[follower] = own.as<Result>() != nullptr ? outputs[own.as<Result>()->index]
                          : own.as<View>() != nullptr ? operands[0]
                                                      : same_op(own, operands);
      if (own.as<Elementwise>() != nullptr) parts_.outputs.push_back(in_step[added.emplace_back(follower)]);
    }

    const NodeList& results = results_[id] = loop(parts_);
    for (std::size_t i = 0; i < added.size(); ++i) {
      const auto& [shape, map] = followers_.at(added[i]).slicing;
      const Shape& own = graph_[added[i]].shape;
      stacked_[added[i]] = view(results[outputs.size() + i], own, inverse_of(map, shape, own).value());
    }
  }

  /// One step's part of a node from before the loop.
  NodePtr slice_of(NodeId id, const Slicing& slicing, int depth) {
    NodePtr& slice = slices_[{id, slicing}];
    if (slice) return slice;
    const Node& node = graph_[id];
    const auto& [shape, map] = slicing;
    const Shape own(shape.begin() + 1, shape.end());
    if (std::ranges::all_of(map, [](const Affine& index) { return index.factors[0] == 0; }) || is_uniform(node)) {
      IndexMap at_first_step = map;
      for (Affine& index : at_first_step) index.factors.erase(index.factors.begin());
      return slice = view(now_[id], own, std::move(at_first_step));
    }
    // Work that others read too, or that a step would see several times, stays where it is done once.
    const bool is_ours = depth > 0 && graph_.uses(id) == 1 && !followers_.contains(id);
    if (const auto* window = node.as<View>(); window != nullptr && is_ours) {
      return slice = slice_of(graph_.input(id, 0), {shape, compose(window->map, map, shape.size())}, depth - 1);
    }
    if (node.as<Elementwise>() != nullptr && is_ours && element_count(node.shape) >= element_count(shape)) {
      NodeList operands;
      for (const NodeId input : graph_.inputs(id)) operands.push_back(slice_of(input, slicing, depth - 1));
      return slice = same_op(node, std::move(operands));
    }
    parts_.sequences.push_back({view(now_[id], shape, map), slice = stand_in(node.dtype, own)});
    return slice;
  }

  const IndexedGraph& graph_;
  const std::unordered_set<NodeId>& loops_;
  std::map<NodeId, Follower> followers_;
  std::map<NodeId, std::vector<NodeId>> followers_of_;
  /// What stands for each node so far.
  std::vector<NodePtr> now_;
  std::map<NodeId, NodeList> results_;
  std::map<NodeId, NodePtr> stacked_;
  /// Of the loop at hand.
  LoopParts parts_;
  std::map<std::pair<NodeId, Slicing>, NodePtr> slices_;
};

}  // namespace

IndexedGraph absorb_work(IndexedGraph graph) {
  std::unordered_set<NodeId> loops;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].as<Loop>() != nullptr && is_call(graph[id])) loops.insert(id);
  }
  if (loops.empty()) return graph;
  Absorber absorber(graph, loops);
  return IndexedGraph(graph).rewritten([&](NodeId id, NodePtr node) { return absorber.replaced(id, std::move(node)); });
}

}  // namespace weft::engine
