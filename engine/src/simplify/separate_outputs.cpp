#include "simplify/separate_outputs.h"

#include <engine/layout.h>

#include <algorithm>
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

IndexedGraph separate_outputs(IndexedGraph graph) {
  Graph separate{graph.outputs()};
  std::unordered_set<const Node*> taken;
  for (Output& output : separate.outputs) {
    NodePtr& node = output.node;
    const bool is_plain = output.strides.empty() || is_row_major(node->shape, output.strides);
    while (is_plain && only_changes_shape(*node)) node = node->inputs[0];
    if (is_plain) output.strides.clear();
    // Other readers of a leaf or a view do better to look through it than to wait for its copy.
    const bool is_free = node->inputs.empty() || node->as<View>() != nullptr;
    if (is_free || !is_plain || !taken.insert(node.get()).second) {
      node = std::make_shared<Node>(node->dtype, node->shape, Elementwise{Op::Cast}, NodeList{node});
    }
  }
  return std::ranges::equal(separate.outputs, graph.outputs(), {}, &Output::node, &Output::node)
             ? std::move(graph)
             : IndexedGraph(separate);
}

}  // namespace weft::engine
