#include "simplify/narrow_uniforms.h"

#include <engine/traits.h>

#include <algorithm>
#include <unordered_map>

namespace weft::engine {

IndexedGraph narrow_uniforms(IndexedGraph graph) {
  const auto is_scatter = [](const NodePtr& node) { return node->as<Scatter>() != nullptr; };
  if (std::ranges::none_of(graph.nodes(), is_scatter)) return graph;
  std::unordered_map<NodePtr, NodePtr> narrowed;
  return std::move(graph).rewritten([&](NodeId, NodePtr node) {
    if (!is_scatter(node)) return node;
    NodeList inputs = node->inputs;
    for (NodePtr& input : inputs) {
      if (!is_uniform(*input) || element_count(input->shape) == 1) continue;
      NodePtr& stand_in = narrowed[input];
      if (!stand_in) stand_in = broadcast(resized(*input, Shape(input->rank(), 1)), input->shape);
      input = stand_in;
    }
    return inputs == node->inputs ? node : with_inputs(*node, std::move(inputs));
  });
}

}  // namespace weft::engine
