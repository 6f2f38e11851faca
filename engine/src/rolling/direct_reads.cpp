#include "rolling/direct_reads.h"

#include <engine/traits.h>

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "box_index.h"
#include "index_maps.h"
#include "rolling/windows.h"
#include "simplify/flatten_pieces.h"

namespace weft::engine::rolling {
namespace {

// A chain of fewer pieces is part of one step.
constexpr std::size_t kMinPieces = 8;
// Bounds the search for the pieces that one view shows.
constexpr std::size_t kMaxAsked = 32;
// So many versions of a chain may be read whole, since each is then stored.
constexpr std::size_t kFewReads = 4;
// Pieces that add up to more tensors than this overlap so much that writing them in place is better.
constexpr std::int64_t kMaxLayers = 3;

using Position = PerAxis<std::int64_t>;

Position plus(Position a, const Position& b, std::int64_t times = 1) {
  for (std::size_t axis = 0; axis < a.size(); ++axis) a[axis] += times * b[axis];
  return a;
}

Box common_part(Box a, const Box& b) {
  std::ranges::transform(a, b, a.begin(), intersect);
  return a;
}

bool is_dense(const Placement& at) { return std::ranges::count(at.steps, 1) == std::ssize(at.steps); }

struct Piece {
  NodeId node;
  Placement at;
};

/// Piecewise nodes, each of which is the largest piece of the next. Places count from the origin of the first.
struct Chain {
  std::vector<Piece> pieces;
  BoxIndex spans;
  NodeId last = 0;
  /// How many of its pieces are.
  std::size_t computed = 0;
  /// The places that its pieces have, and the elements of one piece for each.
  std::unordered_set<std::uint64_t> places;
  std::int64_t elements = 0;
  /// Reads of earlier versions that no few pieces answer, and that several do.
  std::size_t whole_reads = 0;
  std::size_t straddling_reads = 0;
};

struct Version {
  Chain* chain;
  std::size_t pieces;
  Position origin;
  std::size_t answered_reads = 0;
};

/// The pieces that a view shows, the latest first, and its map into the chain.
struct Answer {
  const Chain* chain;
  SmallVector<std::size_t, 2> pieces;
  IndexMap map;
};

class Chains {
 public:
  explicit Chains(const IndexedGraph& graph) : graph_(graph) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].as<Piecewise>() != nullptr) add_version(id);
    }
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].as<View>() != nullptr) add_read(id);
    }
    for (const auto& [id, version] : versions_) {
      if (id != version.chain->last && graph.uses(id) > version.answered_reads + 1) ++version.chain->whole_reads;
    }
    std::erase_if(answers_, [&](const auto& entry) { return !is_looked_through(graph.input(entry.first, 0)); });
  }

  [[nodiscard]] bool has_long_chain() const {
    return std::ranges::any_of(chains_, [&](const Chain& chain) { return dissolves(chain); });
  }

  /// What a view shows, from the new nodes for the pieces. Null if it stays as it is.
  [[nodiscard]] NodePtr answer(NodeId id, const NodePtr& view, std::span<const NodePtr> nodes) const {
    const auto found = answers_.find(id);
    if (found == answers_.end()) return nullptr;
    const auto& [chain, shown, map] = found->second;
    const std::vector<Piece>& all = chain->pieces;
    const Box box = whole_box(view->shape);
    if (shown.size() == 1) {
      const NodePtr& piece = nodes[all[shown[0]].node];
      return direct_view(piece, view->shape, hit_piece(box, map, all[shown[0]].at, piece->shape).map);
    }
    const Box hull = ranges(map, box);
    NodeList parts;
    std::vector<Placement> placements;
    placements.reserve(shown.size());
    for (std::size_t i = shown.size(); i-- > 0;) {
      const auto& [piece, at] = all[shown[i]];
      const Box part = common_part(span_of(at, nodes[piece]->shape), hull);
      Placement place = at_origin(part.size());
      place.starts = plus(corner(part), at.starts, -1);
      parts.push_back(direct_view(nodes[piece], sizes(part), placement_map(place)));
      place.starts = plus(corner(part), corner(hull), -1);
      placements.push_back(std::move(place));
    }
    NodePtr joined = piecewise(view->dtype, sizes(hull), std::move(parts), std::move(placements));
    if (joined->as<Piecewise>() != nullptr) joined->birth = view->birth;
    return direct_view(joined, view->shape, moved(map, corner(hull), -1));
  }

 private:
  static Position corner(const Box& box) {
    Position position(box.size());
    std::ranges::transform(box, position.begin(), &Interval::begin);
    return position;
  }
  static Shape sizes(const Box& box) {
    Shape shape(box.size());
    std::ranges::transform(box, shape.begin(), &Interval::size);
    return shape;
  }
  static IndexMap moved(IndexMap map, const Position& by, std::int64_t times) {
    for (std::size_t axis = 0; axis < map.size(); ++axis) map[axis].offset += times * by[axis];
    return map;
  }

  /// The piece that is the version before: the base of a write, or the larger part of a cat.
  [[nodiscard]] std::optional<std::size_t> link_of(NodeId id) const {
    const Node& node = graph_[id];
    std::int64_t uncovered = element_count(node.shape);
    std::size_t largest = 0;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      uncovered -= std::min(uncovered + 1, element_count(node.inputs[i]->shape));
      if (node.inputs[i]->bytes() > node.inputs[largest]->bytes()) largest = i;
    }
    const auto before = versions_.find(graph_.input(id, largest));
    const bool is_link = before != versions_.end() && before->second.chain->last == before->first &&
                         is_dense(node.as<Piecewise>()->placements[largest]) && (largest == 0 || uncovered == 0);
    return is_link ? std::optional(largest) : std::nullopt;
  }

  void add_version(NodeId id) {
    const std::vector<Placement>& placements = graph_[id].as<Piecewise>()->placements;
    const std::optional<std::size_t> link = link_of(id);
    Version version = link ? versions_.at(graph_.input(id, *link))
                           : Version{&chains_.emplace_back(), 0, Position(graph_[id].rank(), 0)};
    if (link) version.origin = plus(version.origin, placements[*link].starts, -1);
    Chain& chain = *version.chain;
    for (std::size_t i = 0; i < placements.size(); ++i) {
      if (i == link) continue;
      const Shape& shape = graph_[id].inputs[i]->shape;
      const Placement at{plus(placements[i].starts, version.origin), placements[i].steps};
      chain.pieces.push_back({graph_.input(id, i), at});
      chain.spans.push_back(span_of(at, shape));
      if (does_work(source_of(*graph_[id].inputs[i]))) ++chain.computed;
      if (chain.places.insert(mixed(mixed(0, at.starts), shape)).second) {
        chain.elements = std::min(chain.elements + element_count(shape), std::int64_t{1} << 60);
      }
    }
    chain.last = id;
    version.pieces = chain.pieces.size();
    versions_.emplace(id, std::move(version));
  }

  void add_read(NodeId id) {
    const auto source = versions_.find(graph_.input(id, 0));
    if (source == versions_.end()) return;
    Version& version = source->second;
    Chain& chain = *version.chain;
    const bool is_last = source->first == chain.last;
    const bool is_much_read = is_last && graph_.uses(chain.last) > kFewReads;
    if (chain.pieces.size() < kMinPieces || (is_much_read && 2 * chain.computed < chain.pieces.size())) return;
    Answer answer{&chain, {}, moved(graph_[id].as<View>()->map, version.origin, 1)};
    const Box box = whole_box(graph_[id].shape);
    const Box hull = ranges(answer.map, box);
    std::size_t unasked = version.pieces;
    SmallVector<Box, 2> parts;
    std::int64_t uncovered = volume(hull);
    for (std::size_t asked = 0; const auto found = chain.spans.last_meeting(hull, unasked); ++asked) {
      const auto& [piece, at] = chain.pieces[unasked = *found];
      const PieceHit::Kind hit = hit_piece(box, answer.map, at, graph_[piece].shape).kind;
      const bool is_all = hit == PieceHit::Kind::Inside && answer.pieces.empty();
      if (asked == kMaxAsked || (!is_all && (is_much_read || !is_dense(at) || volume(hull) > volume(box)))) return;
      answer.pieces.push_back(unasked);
      if (hit == PieceHit::Kind::Inside) break;
      const Box part = common_part(span_of(at, graph_[piece].shape), hull);
      if (std::ranges::none_of(parts, [&](const Box& other) { return meet(part, other); })) uncovered -= volume(part);
      if (uncovered == 0) break;
      parts.push_back(part);
    }
    if (answer.pieces.size() > 1 && !is_last) ++chain.straddling_reads;
    ++version.answered_reads;
    answers_.emplace(id, std::move(answer));
  }

  [[nodiscard]] bool dissolves(const Chain& chain) const {
    const bool moves = chain.places.size() * kFewReads >= chain.pieces.size();
    return chain.pieces.size() >= kMinPieces && chain.whole_reads + (moves ? 0 : chain.straddling_reads) <= kFewReads &&
           chain.elements <= kMaxLayers * element_count(graph_[chain.last].shape);
  }

  /// A last version that is needed anyway serves a later loop as it is.
  [[nodiscard]] bool is_looked_through(NodeId id) const {
    const Version& version = versions_.at(id);
    return dissolves(*version.chain) && (id != version.chain->last || version.answered_reads == graph_.uses(id));
  }

  const IndexedGraph& graph_;
  std::deque<Chain> chains_;
  std::unordered_map<NodeId, Version> versions_;
  std::unordered_map<NodeId, Answer> answers_;
};

NodePtr as_window(const NodePtr& node) {
  const NodePtr& source = node->inputs[0];
  const auto* window = node->as<View>();
  if (window != nullptr && source->as<View>() == nullptr && !is_uniform(*source)) return node;
  if (window != nullptr) return direct_view(source, node->shape, window->map);
  std::optional<IndexMap> map = unflatten({0, row_major_strides(node->shape)}, whole_box(node->shape), source->shape);
  return map ? direct_view(source, node->shape, std::move(*map)) : node;
}

}  // namespace

IndexedGraph direct_reads(IndexedGraph graph) {
  const Chains chains(graph);
  const bool has_long_chain = chains.has_long_chain();
  std::vector<NodePtr> nodes;
  nodes.reserve(graph.size());
  std::unordered_map<std::int64_t, NodePtr> iotas;
  graph = std::move(graph).rewritten([&](NodeId id, NodePtr node) {
    if (node->as<Iota>() != nullptr) node = iotas.try_emplace(node->shape[0], node).first->second;
    if (rearranges(*node)) {
      const NodePtr shown = chains.answer(id, node, nodes);
      node = shown ? shown : as_window(node);
    }
    return nodes.emplace_back(std::move(node));
  });
  return has_long_chain ? flatten_pieces(std::move(graph)) : std::move(graph);
}

}  // namespace weft::engine::rolling
