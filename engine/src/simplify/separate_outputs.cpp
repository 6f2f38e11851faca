#include "simplify/separate_outputs.h"

#include <engine/layout.h>

#include <unordered_set>

namespace weft::engine {
namespace {

bool only_changes_shape(const Node& node) {
  if (node.as<View>() == nullptr) return node.as<Reshape>() != nullptr;
  const Shape& source = node.inputs[0]->shape;
  return element_count(node.shape) == element_count(source) &&
         is_row_major(node.shape, layout_through(node, {0, row_major_strides(source)})->strides);
}

}  // namespace

Graph separate_outputs(Graph graph) {
  std::unordered_set<const Node*> taken;
  for (Output& output : graph.outputs) {
    NodePtr& node = output.node;
    if (!output.strides.empty() && is_row_major(node->shape, output.strides)) output.strides.clear();
    while (output.strides.empty() && only_changes_shape(*node)) node = node->inputs[0];
    // Other readers of a leaf or a view do better to look through it than to wait for its copy.
    const bool is_free = node->inputs.empty() || node->as<View>() != nullptr;
    if (is_free || !output.strides.empty() || !taken.insert(node.get()).second) {
      node = std::make_shared<Node>(node->dtype, node->shape, Elementwise{Op::Cast}, std::vector{node});
    }
  }
  return graph;
}

}  // namespace weft::engine
