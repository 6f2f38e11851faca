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

}  // namespace

std::pair<NodeId, Strides> behind_permutation(const IndexedGraph& graph, std::size_t slot) {
  const NodeId id = graph.output(slot);
  const Node& node = graph[id];
  const Strides& given = graph.outputs()[slot].strides;
  const Affine address{0, given.empty() ? row_major_strides(node.shape) : given};
  const auto* window = graph.uses(id) == 1 ? node.as<View>() : nullptr;
  const auto inverse = window != nullptr ? inverse_of(window->map, node.shape, node.inputs[0]->shape) : std::nullopt;
  if (!inverse) return {id, address.factors};
  return {graph.input(id, 0), compose(address, *inverse, node.inputs[0]->rank()).factors};
}

IndexedGraph separate_outputs(IndexedGraph graph, std::size_t states) {
  Graph separate{graph.outputs()};
  std::unordered_set<const Node*> taken;
  for (std::size_t slot = 0; slot < separate.outputs.size(); ++slot) {
    Output& output = separate.outputs[slot];
    // A loop or a matrix product can write a result that nothing else reads with any strides.
    const auto [id, strides] = behind_permutation(graph, slot);
    const bool takes_strides =
        is_dot(graph[id]) || (loop_behind(graph[id]) != nullptr && !is_last_state_of_call(graph[id]));
    if (takes_strides && graph.uses(id) == 1 && slot >= states) {
      output = {graph.nodes()[id], strides};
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
