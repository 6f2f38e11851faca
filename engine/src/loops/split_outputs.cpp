#include "loops/split_outputs.h"

#include <algorithm>
#include <map>

#include "fusion/buffers.h"
#include "index_maps.h"
#include "simplify/separate_outputs.h"

namespace weft::engine {
namespace {

// Each costs a nest, or a store in the loop's.
constexpr std::size_t kMaxPieces = 64;

/// Whether the loop will not be inlined into the node that has these pieces of it. They may differ along the last axis,
/// where the node's nest can hold them all at one point.
bool is_stored(const IndexedGraph& graph, NodeId loop, std::span<const Placement* const> pieces,
               bool has_same_last_axis) {
  const auto lies_elsewhere = [&](const Placement* at) {
    return !std::equal(at->starts.begin(), at->starts.end() - (has_same_last_axis ? 1 : 0), pieces[0]->starts.begin());
  };
  return is_call(graph[loop]) || graph.uses(loop) > pieces.size() || std::ranges::any_of(pieces, lies_elsewhere);
}

bool is_mostly_stored_loops(const IndexedGraph& graph, NodeId id, const Strides& strides) {
  const Node& node = graph[id];
  if (node.as<Piecewise>() == nullptr || graph.uses(id) > 1 || node.inputs.size() > kMaxPieces) return false;
  struct Share {
    std::vector<const Placement*> pieces;
    std::int64_t elements = 0;
  };
  std::map<NodeId, Share> by_loop;
  std::int64_t elements = 0;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const NodeId piece = graph.input(id, i);
    const NodeId source = graph[piece].as<View>() != nullptr ? graph.input(piece, 0) : piece;
    elements += element_count(graph[piece].shape);
    if (graph[source].as<Result>() == nullptr || graph.uses(source) > 1) continue;
    Share& share = by_loop[graph.input(source, 0)];
    share.pieces.push_back(&node.as<Piecewise>()->placements[i]);
    share.elements += element_count(graph[piece].shape);
  }
  return elements == element_count(node.shape) && std::ranges::any_of(by_loop, [&](const auto& entry) {
           const auto& [loop, share] = entry;
           return graph[loop].template as<Loop>() != nullptr && 2 * share.elements > elements &&
                  is_stored(graph, loop, share.pieces, strides.back() == 1);
         });
}

}  // namespace

IndexedGraph split_outputs(IndexedGraph graph, std::vector<Location>* places) {
  Graph split;
  for (std::size_t slot = 0; slot < graph.outputs().size(); ++slot) {
    const auto [id, strides] = behind_permutation(graph, slot);
    const Node& node = graph[id];
    if (!is_mostly_stored_loops(graph, id, strides)) {
      split.outputs.push_back(graph.outputs()[slot]);
      places->push_back({Location::Space::Output, slot});
      continue;
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Affine address =
          compose(Affine{0, strides}, placement_map(node.as<Piecewise>()->placements[i]), node.rank());
      split.outputs.push_back({node.inputs[i], address.factors});
      places->push_back({Location::Space::Output, slot, address.offset * size_of(node.dtype)});
    }
  }
  return split.outputs.size() == graph.outputs().size() ? std::move(graph) : IndexedGraph(split);
}

}  // namespace weft::engine
