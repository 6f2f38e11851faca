#include "products/store_factors.h"

#include <engine/loop.h>
#include <engine/traits.h>

#include <algorithm>

#include "planned_nodes.h"
#include "products/factors.h"

namespace weft::engine {
namespace {

NodePtr with_contiguous_rows(const NodePtr& factor) {
  const Strides strides = strides_in_memory(*factor);
  if (std::abs(strides.back()) <= 1) return factor;
  Shape distinct = factor->shape;
  for (std::size_t axis = 0; axis < distinct.size(); ++axis) {
    if (strides[axis] == 0) distinct[axis] = 1;
  }
  return broadcast(copy_of(view(factor, distinct, identity_map(distinct.size()))), factor->shape);
}

void store_invariants(const LoopBody& closed, NodeList& inputs) {
  const IndexedGraph body(closed.graph);
  for (const NodePtr& inner : body.nodes()) {
    const auto* leaf = is_dot(*inner) ? inner->inputs[1]->as<StandIn>() : nullptr;
    if (leaf != nullptr && leaf->slot >= closed.states + closed.sequences) {
      inputs[leaf->slot] = with_contiguous_rows(inputs[leaf->slot]);
    }
  }
}

}  // namespace

IndexedGraph store_factors(IndexedGraph graph, const Target& target) {
  if (std::ranges::none_of(graph.nodes(), [](const NodePtr& x) { return is_dot(*x) || x->as<Loop>() != nullptr; })) {
    return graph;
  }
  return std::move(graph).rewritten([&](NodeId, NodePtr node) {
    const auto* repeat = node->as<Loop>();
    if (repeat == nullptr && !is_dot(*node)) return node;
    NodeList inputs = node->inputs;
    if (repeat != nullptr) {
      store_invariants(*repeat->body, inputs);
    } else if (target.has_thread_blocks) {
      inputs[1] = with_contiguous_rows(inputs[1]);
    } else {
      for (NodePtr& factor : inputs) {
        if (is_uniform(*factor)) factor = broadcast(copy_of(resized(*factor, {})), factor->shape);
      }
    }
    return inputs == node->inputs ? node : with_inputs(*node, std::move(inputs));
  });
}

}  // namespace weft::engine
