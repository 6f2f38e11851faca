#include "simplify/sink_views.h"

#include <engine/traits.h>

#include <algorithm>
#include <map>

namespace weft::engine {
namespace {

// A smaller result costs less to store than the divisions and choices cost to compile.
constexpr std::int64_t kMinElements = 1 << 24;
// An element that is traced costs far less than this many that are computed in a row.
constexpr std::int64_t kMinShrink = 1 << 10;
// Also bounds the recursion.
constexpr int kMaxVisits = 256;

/// For each axis of a node, the position that each element of the view reads: int64, in the view's shape.
using Positions = std::vector<NodePtr>;

class Tracer {
 public:
  explicit Tracer(const Node& view) : shape_(view.shape), largest_(element_count(view.inputs[0]->shape) / kMinShrink) {}

  /// Null if that would spare nothing, or would store something large all the same.
  NodePtr traced(const NodePtr& view) {
    Positions own;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      own.push_back(engine::view(iota(shape_[axis]), shape_, {Affine::variable(axis, shape_.size())}));
    }
    const NodePtr result = at(view, own);
    return spares_storage_ ? result : nullptr;
  }

 private:
  NodePtr at(const NodePtr& node, const Positions& positions) {
    const std::pair key(node.get(), positions);
    if (const auto known = known_.find(key); known != known_.end()) return known->second;
    return known_[key] = ++visits_ > kMaxVisits ? nullptr : found_at(node, positions);
  }

  NodePtr found_at(const NodePtr& node, const Positions& positions) {
    if (node->as<Iota>() != nullptr) return positions[0];
    if (const auto* window = node->as<View>()) {
      Positions inner;
      for (const Affine& index : window->map) inner.push_back(evaluated(index, positions));
      return at(node->inputs[0], inner);
    }
    if (node->inputs.empty() || element_count(node->shape) <= largest_) return read(node, positions);
    if (node->as<Elementwise>() != nullptr) return recomputed(*node, positions);
    spares_storage_ = true;
    if (node->as<Reshape>() != nullptr) return through_reshape(*node, positions);
    return node->as<Piecewise>() != nullptr ? among_pieces(*node, positions) : nullptr;
  }

  [[nodiscard]] NodePtr read(const NodePtr& node, const Positions& positions) const {
    if (is_uniform(*node)) return resized(*node, shape_);
    if (positions.empty()) return broadcast(node, shape_);
    return gather(node, std::vector(node->rank(), Gather::kIndexed), {positions.begin(), positions.end()});
  }

  NodePtr recomputed(const Node& node, const Positions& positions) {
    NodeList inputs;
    for (const NodePtr& input : node.inputs) {
      if (inputs.emplace_back(at(input, positions)) == nullptr) return nullptr;
    }
    return std::make_shared<Node>(node.dtype, shape_, node.primitive, std::move(inputs));
  }

  NodePtr through_reshape(const Node& node, const Positions& positions) {
    const Shape& sizes = node.inputs[0]->shape;
    NodePtr rest = evaluated({0, row_major_strides(node.shape)}, positions);
    Positions inner(sizes.size());
    for (std::size_t axis = sizes.size(); axis-- > 0;) {
      inner[axis] = with(Op::Rem, rest, sizes[axis]);
      rest = with(Op::Div, rest, sizes[axis]);
    }
    return at(node.inputs[0], inner);
  }

  NodePtr among_pieces(const Node& node, const Positions& positions) {
    NodePtr result;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Placement& place = node.as<Piecewise>()->placements[i];
      NodePtr is_inside = constant(DType::Bool, shape_, 1);
      Positions nearest;
      for (std::size_t axis = 0; axis < node.rank(); ++axis) {
        const NodePtr offset = with(Op::Sub, positions[axis], place.starts[axis]);
        const NodePtr index = place.steps[axis] == 1 ? offset : with(Op::Div, offset, place.steps[axis]);
        nearest.push_back(with(Op::Min, with(Op::Max, index, 0), node.inputs[i]->shape[axis] - 1));
        const NodePtr hits = elementwise(Op::Equal, {with(Op::Mul, nearest.back(), place.steps[axis]), offset});
        is_inside = elementwise(Op::And, {is_inside, hits});
      }
      const NodePtr piece = at(node.inputs[i], nearest);
      if (piece == nullptr) return nullptr;
      result = i == 0 ? piece : elementwise(Op::Where, {is_inside, piece, result});
    }
    return result;
  }

  [[nodiscard]] NodePtr evaluated(const Affine& index, const Positions& positions) const {
    NodePtr sum = integer(index.offset);
    for (std::size_t i = 0; i < positions.size(); ++i) {
      if (index.factors[i] != 0) sum = elementwise(Op::Add, {sum, with(Op::Mul, positions[i], index.factors[i])});
    }
    return sum;
  }

  [[nodiscard]] NodePtr integer(std::int64_t value) const {
    return constant(DType::Int64, shape_, bits_from_integer(value, DType::Int64));
  }
  [[nodiscard]] NodePtr with(Op op, const NodePtr& x, std::int64_t value) const {
    return elementwise(op, {x, integer(value)});
  }

  const Shape shape_;
  /// A result of up to this many elements may be stored.
  const std::int64_t largest_;
  std::map<std::pair<const Node*, Positions>, NodePtr> known_;
  int visits_ = 0;
  bool spares_storage_ = false;
};

bool shows_few_of_many(const Node& node) {
  if (node.as<View>() == nullptr) return false;
  const std::int64_t many = element_count(node.inputs[0]->shape);
  return many >= kMinElements && element_count(node.shape) <= many / kMinShrink;
}

}  // namespace

IndexedGraph sink_views(IndexedGraph graph) {
  // Every piece is read at its nearest element, which may be one that nothing needs and that faults.
  if (std::ranges::any_of(graph.nodes(), [](const NodePtr& node) { return can_fault(*node); })) return graph;
  std::vector<bool> is_worth_tracing(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    is_worth_tracing[id] = shows_few_of_many(graph[id]) && graph.uses(graph.input(id, 0)) == 1;
  }
  if (std::ranges::count(is_worth_tracing, true) == 0) return graph;
  return std::move(graph).rewritten([&](NodeId id, NodePtr node) {
    NodePtr traced = is_worth_tracing[id] ? Tracer(*node).traced(node) : nullptr;
    return std::move(traced ? traced : node);
  });
}

}  // namespace weft::engine
