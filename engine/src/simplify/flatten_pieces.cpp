#include "simplify/flatten_pieces.h"

#include <algorithm>
#include <unordered_set>

#include "index_maps.h"

namespace weft::engine {
namespace {

// How many later pieces are asked whether they hide a piece.
constexpr std::size_t kLookAhead = 8;

struct Piece {
  NodePtr node;
  Placement at;
};

Placement nested(const Placement& outer, Placement inner) {
  for (std::size_t axis = 0; axis < inner.starts.size(); ++axis) {
    inner.starts[axis] = outer.starts[axis] + outer.steps[axis] * inner.starts[axis];
    inner.steps[axis] *= outer.steps[axis];
  }
  return inner;
}

bool is_hidden(const std::vector<Piece>& pieces, std::size_t which) {
  const Box box = whole_box(pieces[which].node->shape);
  const IndexMap map = placement_map(pieces[which].at);
  for (std::size_t later = which + 1; later < std::min(pieces.size(), which + 1 + kLookAhead); ++later) {
    if (hit_piece(box, map, pieces[later].at, pieces[later].node->shape).kind == PieceHit::Kind::Inside) return true;
  }
  return false;
}

NodePtr flattened(const NodePtr& root, const std::unordered_set<const Node*>& dissolves) {
  std::vector<Piece> pieces;
  std::vector<Piece> to_visit;
  const auto open = [&](const Node& node, const Placement* at) {
    for (std::size_t i = node.inputs.size(); i-- > 0;) {
      const Placement& inner = node.as<Piecewise>()->placements[i];
      to_visit.push_back({node.inputs[i], at != nullptr ? nested(*at, inner) : inner});
    }
  };
  for (open(*root, nullptr); !to_visit.empty();) {
    Piece piece = std::move(to_visit.back());
    to_visit.pop_back();
    if (dissolves.contains(piece.node.get())) {
      open(*piece.node, &piece.at);
    } else {
      pieces.push_back(std::move(piece));
    }
  }

  NodeList nodes;
  std::vector<Placement> placements;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (is_hidden(pieces, i)) continue;
    nodes.push_back(pieces[i].node);
    placements.push_back(pieces[i].at);
  }
  if (nodes == root->inputs) return root;
  return piecewise(root->dtype, root->shape, std::move(nodes), std::move(placements));
}

}  // namespace

IndexedGraph flatten_pieces(IndexedGraph graph) {
  std::vector<bool> is_only_a_piece(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].as<Piecewise>() == nullptr) continue;
    for (std::size_t i = 0; i < graph[id].inputs.size(); ++i) {
      is_only_a_piece[graph.input(id, i)] = graph.uses(graph.input(id, i)) == 1;
    }
  }
  // Only the outermost node collects pieces, which keeps a long chain linear.
  std::unordered_set<const Node*> dissolves;
  return std::move(graph).rewritten([&](NodeId id, NodePtr node) {
    if (node->as<Piecewise>() == nullptr) return node;
    if (!is_only_a_piece[id]) return flattened(node, dissolves);
    dissolves.insert(node.get());
    return node;
  });
}

}  // namespace weft::engine
