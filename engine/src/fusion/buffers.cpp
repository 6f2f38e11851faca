#include "fusion/buffers.h"

#include <engine/traits.h>

#include "loops/pointwise.h"
#include "planned_nodes.h"

namespace weft::engine {

bool is_call(const Node& node) {
  return node.as<Call>() != nullptr || (node.as<Loop>() != nullptr && !is_pointwise(node));
}

std::vector<NodeId> inputs_in_memory(const IndexedGraph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.as<Gather>() != nullptr) return {graph.input(id, 0)};
  if (!is_call(node) && !is_dot(node)) return {};
  std::vector<NodeId> inputs(graph.inputs(id).begin(), graph.inputs(id).end());
  if (node.as<Call>() == nullptr) std::erase_if(inputs, [&](NodeId input) { return is_uniform(graph[input]); });
  return inputs;
}

BufferView find_in_memory(const IndexedGraph& graph, NodeId id) {
  const Node& node = graph[id];
  if (const auto* buffer = node.as<Input>()) return {{true, buffer->slot}, {buffer->offset, buffer->strides}};
  // The simplifier leaves at most a view of a reshape, and the elements of a stored node are in row-major order.
  const bool is_window = node.as<View>() != nullptr;
  const NodeId whole = is_window ? graph.input(id, 0) : id;
  const Layout layout{0, row_major_strides(graph[whole].shape)};
  const NodeId stored = graph[whole].as<Reshape>() != nullptr ? graph.input(whole, 0) : whole;
  return {{false, stored}, is_window ? *layout_through(node, layout) : layout};
}

}  // namespace weft::engine
