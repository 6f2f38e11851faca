#include "loops/body_graph.h"

#include <engine/traits.h>

#include "loops/pointwise.h"
#include "loops/replace_loops.h"
#include "planned_nodes.h"

namespace weft::engine {

IndexedGraph copy_first_states(IndexedGraph graph) {
  return replace_loops(std::move(graph), [](NodeId, const Node& node) {
    if (is_pointwise(node)) return NodeList{};
    NodeList inputs = node.inputs;
    for (std::size_t slot = 0; node.as<Loop>()->body->is_state(slot); ++slot) inputs[slot] = copy_of(inputs[slot]);
    return with_results(node.primitive, std::move(inputs));
  });
}

// A load waits for an earlier store whose address agrees with its own within a page.
std::int64_t half_bytes(const Node& state) {
  constexpr std::int64_t kPage = 4096;
  return state.bytes() < kPage ? round_up(state.bytes(), kBufferAlignment) : round_up(state.bytes(), kPage) + kPage / 2;
}

Graph body_graph(const IndexedGraph& graph, const Stage& stage) {
  const Node& node = graph[stage.node];
  const LoopBody& body = *node.as<Loop>()->body;
  NodeList leaves;
  std::size_t operand = 0;
  for (const NodePtr& whole : node.inputs) {
    const int skipped = body.is_sequence(leaves.size()) ? 1 : 0;
    const Shape shape(whole->shape.begin() + skipped, whole->shape.end());
    if (is_uniform(*whole)) {
      leaves.push_back(resized(*whole, shape));
      continue;
    }
    const Strides& strides = stage.operands[operand].layout.strides;
    leaves.push_back(input(whole->dtype, shape, {operand++, 0, {strides.begin() + skipped, strides.end()}}));
  }

  const std::vector<NodePtr> values = applied(body.graph, leaves);
  Graph result;
  for (std::size_t slot = 0; body.is_state(slot); ++slot) result.outputs.push_back({values[slot]});
  for (const auto& [id, strides] : stage.results) {
    const std::size_t slot = graph[id].as<Result>()->index;
    if (!body.is_state(slot)) result.outputs.push_back({values[slot], {strides.begin() + 1, strides.end()}});
  }
  return result;
}

}  // namespace weft::engine
