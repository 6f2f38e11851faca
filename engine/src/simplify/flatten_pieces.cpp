#include "simplify/flatten_pieces.h"

#include <algorithm>
#include <unordered_set>

#include "box_index.h"
#include "index_maps.h"

namespace weft::engine {
namespace {

// Bounds the work of finding out that several later pieces hide one between them.
constexpr std::size_t kMaxFragments = 32;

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

/// The pieces that show, the latest first.
class VisiblePieces {
 public:
  /// Adds a piece under all the others, unless they hide it.
  void add(Piece piece) {
    const Box span = span_of(piece.at, piece.node->shape);
    if (hides(piece, span)) return;
    spans_.push_back(span);
    pieces_.push_back(std::move(piece));
  }

  [[nodiscard]] const std::vector<Piece>& latest_first() const { return pieces_; }

 private:
  bool hides(const Piece& piece, const Box& span) {
    std::vector<Box> fragments{span};
    std::size_t unasked = pieces_.size();
    for (std::size_t round = 0; round < kMaxFragments && fragments.size() <= kMaxFragments; ++round) {
      const std::optional<std::size_t> found = spans_.last_meeting(span, unasked);
      if (!found) return false;
      const auto& [later, at] = pieces_[unasked = *found];
      const PieceHit hit = hit_piece(whole_box(piece.node->shape), placement_map(piece.at), at, later->shape);
      if (hit.kind == PieceHit::Kind::Inside) return true;
      if (const Box cover = span_of(at, later->shape); volume(cover) == element_count(later->shape)) {
        fragments = outside(fragments, cover);
      }
      if (fragments.empty()) return true;
    }
    return false;
  }

  static std::vector<Box> outside(const std::vector<Box>& boxes, const Box& cover) {
    std::vector<Box> rest;
    for (Box box : boxes) {
      if (!meet(box, cover)) rest.push_back(box);
      for (std::size_t axis = 0; axis < box.size() && meet(box, cover); ++axis) {
        const Interval side = box[axis];
        for (const Interval beside : {Interval{side.begin, cover[axis].begin}, Interval{cover[axis].end, side.end}}) {
          if (!beside.empty()) rest.emplace_back(box)[axis] = beside;
        }
        box[axis] = intersect(side, cover[axis]);
      }
    }
    return rest;
  }

  std::vector<Piece> pieces_;
  BoxIndex spans_;
};

NodePtr flattened(const NodePtr& root, const std::unordered_set<const Node*>& dissolves) {
  VisiblePieces pieces;
  std::vector<Piece> to_visit;
  const auto open = [&](const Node& node, const Placement* at) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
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
      pieces.add(std::move(piece));
    }
  }

  NodeList nodes;
  std::vector<Placement> placements;
  for (std::size_t i = pieces.latest_first().size(); i-- > 0;) {
    nodes.push_back(pieces.latest_first()[i].node);
    placements.push_back(pieces.latest_first()[i].at);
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
