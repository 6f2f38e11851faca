#include "simplify/separate_outputs.h"

#include <engine/layout.h>
#include <engine/loop.h>

#include <algorithm>
#include <unordered_set>

#include "fusion/buffers.h"
#include "index_maps.h"
#include "planned_nodes.h"

namespace weft::engine {
namespace {

bool only_changes_shape(const Node& node) {
  if (node.as<View>() == nullptr) return node.as<Reshape>() != nullptr;
  const Shape& source = node.inputs[0]->shape;
  return element_count(node.shape) == element_count(source) &&
         is_row_major(node.shape, layout_through(node, {0, row_major_strides(source)})->strides);
}

const Loop* loop_behind(const Node& node) {
  return node.as<Result>() != nullptr ? node.inputs[0]->as<Loop>() : nullptr;
}

/// It stays in the buffer in which its loop's steps took turns.
bool is_last_state_of_call(const Node& node) {
  const Loop* repeat = loop_behind(node);
  return repeat != nullptr && repeat->body->is_state(node.as<Result>()->index) && is_call(*node.inputs[0]);
}

/// If the output shows a loop's result in any order of axes, and nothing else reads that, the loop can write it there.
std::optional<Output> as_result_of_loop(const IndexedGraph& graph, std::size_t slot) {
  const NodeId shown = graph.output(slot);
  const Node& node = graph[shown];
  const auto* window = node.as<View>();
  const NodeId id = window != nullptr ? graph.input(shown, 0) : shown;
  if (loop_behind(graph[id]) == nullptr || is_last_state_of_call(graph[id])) return std::nullopt;
  if (graph.uses(shown) > 1 || graph.uses(id) > 1) return std::nullopt;
  if (window == nullptr) return graph.outputs()[slot];
  const std::optional<IndexMap> inverse = inverse_of(window->map, node.shape, graph[id].shape);
  if (!inverse) return std::nullopt;
  const Strides& given = graph.outputs()[slot].strides;
  const Affine address{0, given.empty() ? row_major_strides(node.shape) : given};
  return Output{graph.nodes()[id], compose(address, *inverse, graph[id].rank()).factors};
}

}  // namespace

IndexedGraph separate_outputs(IndexedGraph graph) {
  Graph separate{graph.outputs()};
  std::unordered_set<const Node*> taken;
  for (std::size_t slot = 0; slot < separate.outputs.size(); ++slot) {
    Output& output = separate.outputs[slot];
    if (std::optional<Output> direct = as_result_of_loop(graph, slot)) {
      output = std::move(*direct);
      continue;
    }
    NodePtr& node = output.node;
    const bool is_plain = output.strides.empty() || is_row_major(node->shape, output.strides);
    while (is_plain && only_changes_shape(*node)) node = node->inputs[0];
    if (is_plain) output.strides.clear();
    // Other readers of a leaf or a view do better to look through it than to wait for its copy.
    const bool is_free = node->inputs.empty() || node->as<View>() != nullptr;
    if (is_free || !is_plain || is_last_state_of_call(*node) || !taken.insert(node.get()).second) node = copy_of(node);
  }
  return std::ranges::equal(separate.outputs, graph.outputs(), {}, &Output::node, &Output::node)
             ? std::move(graph)
             : IndexedGraph(separate);
}

}  // namespace weft::engine
