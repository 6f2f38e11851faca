#include "loops/narrow_outputs.h"

#include <engine/loop.h>

#include <algorithm>
#include <map>
#include <optional>

#include "loops/pointwise.h"

namespace weft::engine {
namespace {

bool shows_last_step(const Node& window, const Loop& repeat) {
  const Affine& step = window.as<View>()->map[0];
  return step.variables_used() == 0 && step.offset == (repeat.is_reversed ? 0 : repeat.steps - 1);
}

/// The view's axis that runs along the steps, if it shows the same part of each.
std::optional<std::size_t> axis_of_steps(const Node& window) {
  const IndexMap& map = window.as<View>()->map;
  const std::size_t v = map[0].first_variable();
  if (map[0].variables_used() != 1) return std::nullopt;
  const bool moves_others = std::any_of(map.begin() + 1, map.end(), [&](const Affine& x) { return x.factors[v] != 0; });
  return moves_others ? std::nullopt : std::optional(v);
}

/// By loop.
std::map<NodeId, std::vector<NodeId>> find_narrow_views(const IndexedGraph& graph) {
  struct Reads {
    std::vector<NodeId> views;
    std::int64_t elements_per_step = 0;
  };
  std::map<NodeId, Reads> by_result;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const auto* result = node.as<View>() != nullptr ? node.inputs[0]->as<Result>() : nullptr;
    const Node* whole = result != nullptr ? node.inputs[0]->inputs[0].get() : nullptr;
    const auto* repeat = whole != nullptr ? whole->as<Loop>() : nullptr;
    if (repeat == nullptr || repeat->body->is_state(result->index)) continue;
    const std::optional<std::size_t> axis = is_pointwise(*whole) ? std::nullopt : axis_of_steps(node);
    if (!axis && !shows_last_step(node, *repeat)) continue;
    Reads& reads = by_result[graph.input(id, 0)];
    reads.views.push_back(id);
    if (axis) reads.elements_per_step += element_count(node.shape) / node.shape[*axis];
  }
  std::map<NodeId, std::vector<NodeId>> by_loop;
  for (const auto& [result, reads] : by_result) {
    const Shape& shape = graph[result].shape;
    if (reads.views.size() < graph.uses(result) || 2 * reads.elements_per_step * shape[0] > element_count(shape))
      continue;
    std::ranges::copy(reads.views, std::back_inserter(by_loop[graph.input(result, 0)]));
  }
  return by_loop;
}

/// Gives the loop a result for each view, and notes what then stands for the views and for its old results.
void add_results(const IndexedGraph& graph, const Node& node, const std::vector<NodeId>& views, NodeList& results,
                 std::map<NodeId, NodePtr>& narrowed) {
  LoopParts parts = parts_of(node);
  const std::size_t states = parts.states.size();
  const std::size_t outputs = parts.outputs.size();
  for (const NodeId id : views) {
    const Node& window = graph[id];
    const NodePtr value = parts.outputs[window.inputs[0]->as<Result>()->index - states];
    if (const std::optional<std::size_t> axis = axis_of_steps(window)) {
      Shape shape = window.shape;
      shape[*axis] = 1;
      parts.outputs.push_back(view(value, shape, {window.as<View>()->map.begin() + 1, window.as<View>()->map.end()}));
    } else {
      parts.states.push_back({constant(value->dtype, value->shape, 0), stand_in(value->dtype, value->shape), value});
    }
  }
  results = loop(parts);
  std::size_t next_state = states;
  std::size_t next_output = parts.states.size() + outputs;
  for (const NodeId id : views) {
    const Node& window = graph[id];
    IndexMap map = window.as<View>()->map;
    if (axis_of_steps(window)) {
      IndexMap inner = identity_map(window.rank());
      inner[*axis_of_steps(window)] = Affine::constant(0, window.rank());
      inner.insert(inner.begin(), map[0]);
      narrowed[id] = view(results[next_output++], window.shape, std::move(inner));
    } else {
      narrowed[id] = view(results[next_state++], window.shape, {map.begin() + 1, map.end()});
    }
  }
  results.erase(results.begin() + static_cast<std::ptrdiff_t>(states), results.begin() + std::ssize(parts.states));
}

}  // namespace

IndexedGraph narrow_outputs(IndexedGraph graph) {
  const std::map<NodeId, std::vector<NodeId>> views = find_narrow_views(graph);
  if (views.empty()) return graph;
  std::map<NodeId, NodeList> results;
  std::map<NodeId, NodePtr> narrowed;
  return IndexedGraph(graph).rewritten([&](NodeId id, const NodePtr& node) {
    if (views.contains(id)) add_results(graph, *node, views.at(id), results[id], narrowed);
    if (narrowed.contains(id)) return narrowed[id];
    const auto* result = node->as<Result>();
    return result != nullptr && results.contains(graph.input(id, 0)) ? results[graph.input(id, 0)][result->index]
                                                                     : node;
  });
}

}  // namespace weft::engine
