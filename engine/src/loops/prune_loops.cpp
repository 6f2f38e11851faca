#include "loops/prune_loops.h"

#include <algorithm>
#include <map>

#include "loops/replace_loops.h"

namespace weft::engine {
namespace {

struct Needs {
  std::vector<bool> results;
  std::vector<bool> inputs;
};

/// A state that is needed needs its next value.
void follow_body(const LoopBody& body, Needs& needs) {
  const IndexedGraph graph(body.graph);
  std::vector<bool> is_seen(graph.size());
  std::vector<NodeId> to_visit;
  for (std::size_t slot = 0; slot < needs.results.size(); ++slot) {
    if (!needs.results[slot]) continue;
    to_visit.push_back(graph.output(slot));
    if (body.is_state(slot)) needs.inputs[slot] = true;
  }
  while (!to_visit.empty()) {
    const NodeId id = to_visit.back();
    to_visit.pop_back();
    if (is_seen[id]) continue;
    is_seen[id] = true;
    std::ranges::copy(graph.inputs(id), std::back_inserter(to_visit));
    const auto* leaf = graph[id].as<StandIn>();
    if (leaf == nullptr) continue;
    needs.inputs[leaf->slot] = true;
    if (!body.is_state(leaf->slot)) continue;
    needs.results[leaf->slot] = true;
    to_visit.push_back(graph.output(leaf->slot));
  }
}

/// Of the loops that are needed at all. Later ones go first, since what they drop may be all that reads an earlier one.
std::map<NodeId, Needs> find_needs(const IndexedGraph& graph) {
  std::map<NodeId, Needs> needs;
  std::vector<bool> is_needed(graph.size());
  for (std::size_t slot = 0; slot < graph.outputs().size(); ++slot) is_needed[graph.output(slot)] = true;
  for (NodeId id = graph.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    const auto* repeat = graph[id].as<Loop>();
    if (repeat != nullptr) follow_body(*repeat->body, needs.at(id));
    for (std::size_t i = 0; i < graph[id].inputs.size(); ++i) {
      if (repeat == nullptr || needs.at(id).inputs[i]) is_needed[graph.input(id, i)] = true;
    }
    const auto* result = graph[id].as<Result>();
    if (const auto* whole = result != nullptr ? graph[id].inputs[0]->as<Loop>() : nullptr) {
      Needs& own = needs[graph.input(id, 0)];
      own.results.resize(whole->body->graph.outputs.size());
      own.inputs.resize(graph[id].inputs[0]->inputs.size());
      own.results[result->index] = true;
    }
  }
  return needs;
}

NodeList as_one_step(const Node& node) {
  const LoopBody& body = *node.as<Loop>()->body;
  NodeList values = node.inputs;
  for (std::size_t slot = body.states; body.is_sequence(slot); ++slot) {
    values[slot] = reshape(values[slot], {values[slot]->shape.begin() + 1, values[slot]->shape.end()});
  }
  const std::vector<TensorType> types = result_types(node);
  NodeList results;
  for (NodePtr& output : applied(body.graph, values)) results.push_back(reshape(output, types[results.size()].shape));
  return results;
}

NodeList pruned(const Node& node, const Needs& needs) {
  if (node.as<Loop>()->steps == 1) return as_one_step(node);
  if (std::ranges::count(needs.results, false) + std::ranges::count(needs.inputs, false) == 0) return {};
  const LoopParts all = parts_of(node);
  LoopParts parts{all.steps, all.is_reversed};
  const std::size_t states = all.states.size();
  for (std::size_t i = 0; i < states; ++i) {
    if (needs.results[i]) parts.states.push_back(all.states[i]);
  }
  for (std::size_t i = 0; i < all.sequences.size(); ++i) {
    if (needs.inputs[states + i]) parts.sequences.push_back(all.sequences[i]);
  }
  for (std::size_t i = 0; i < all.outputs.size(); ++i) {
    if (needs.results[states + i]) parts.outputs.push_back(all.outputs[i]);
  }
  const NodeList kept = loop(parts);
  NodeList results(needs.results.size());
  for (std::size_t i = 0, next = 0; i < results.size(); ++i) {
    if (needs.results[i]) results[i] = kept[next++];
  }
  return results;
}

}  // namespace

IndexedGraph prune_loops(IndexedGraph graph) {
  if (!has_loops(graph)) return graph;
  const std::map<NodeId, Needs> needs = find_needs(graph);
  return replace_loops(std::move(graph), [&](NodeId id, const Node& node) {
    return needs.contains(id) ? pruned(node, needs.at(id)) : NodeList{};
  });
}

}  // namespace weft::engine
