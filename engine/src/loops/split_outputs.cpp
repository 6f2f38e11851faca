#include "loops/split_outputs.h"

#include "fusion/buffers.h"
#include "index_maps.h"

namespace weft::engine {
namespace {

// Each costs a nest, and the first and last steps of a loop are few.
constexpr std::size_t kMaxPieces = 8;

bool holds_stored_loop(const IndexedGraph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.as<Piecewise>() == nullptr || graph.uses(id) > 1 || node.inputs.size() > kMaxPieces) return false;
  std::int64_t elements = 0;
  bool is_mostly_stored_loop = false;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const std::int64_t own = element_count(node.inputs[i]->shape);
    elements += own;
    const NodeId piece = graph.input(id, i);
    const NodeId source = graph[piece].as<View>() != nullptr ? graph.input(piece, 0) : piece;
    if (2 * own <= element_count(node.shape) || graph[source].as<Result>() == nullptr || graph.uses(source) > 1)
      continue;
    const NodeId whole = graph.input(source, 0);
    is_mostly_stored_loop = graph[whole].as<Loop>() != nullptr && (is_call(graph[whole]) || graph.uses(whole) > 1);
  }
  return is_mostly_stored_loop && elements == element_count(node.shape);
}

}  // namespace

IndexedGraph split_outputs(IndexedGraph graph, std::vector<Location>* places) {
  Graph split;
  for (std::size_t slot = 0; slot < graph.outputs().size(); ++slot) {
    const auto& [node, given] = graph.outputs()[slot];
    if (!holds_stored_loop(graph, graph.output(slot))) {
      split.outputs.push_back({node, given});
      places->push_back({Location::Space::Output, slot});
      continue;
    }
    const Strides strides = given.empty() ? row_major_strides(node->shape) : given;
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      const Affine address =
          compose(Affine{0, strides}, placement_map(node->as<Piecewise>()->placements[i]), node->rank());
      split.outputs.push_back({node->inputs[i], address.factors});
      places->push_back({Location::Space::Output, slot, address.offset * size_of(node->dtype)});
    }
  }
  return split.outputs.size() == graph.outputs().size() ? std::move(graph) : IndexedGraph(split);
}

}  // namespace weft::engine
