#include "simplify/simplify.h"

#include <engine/layout.h>
#include <engine/signature.h>
#include <engine/traits.h>

#include <cmath>
#include <memory_resource>
#include <unordered_set>

#include "index_maps.h"
#include "simplify/piece_finder.h"

namespace weft::engine {
namespace {

Bits cast_bits(Bits bits, DType from, DType to) {
  if (std::isnan(double_from_bits(bits, from))) return bits_from_double(NAN, to);  // The one that kernels give.
  return is_floating(from) ? bits_from_double(double_from_bits(bits, from), to)
                           : bits_from_integer(integer_from_bits(bits, from), to);
}

/// A piecewise node that writes one piece over a whole base.
bool is_overwrite(const Node& node) {
  return node.as<Piecewise>() != nullptr && node.inputs.size() == 2 && node.inputs[0]->shape == node.shape;
}

/// The overwrites of most of a tensor that some view reads across the edge of, as the next step of a stencil does.
std::vector<bool> find_straddled(const IndexedGraph& graph) {
  std::vector<bool> is_straddled(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* window = graph[id].as<View>();
    if (window == nullptr || !is_overwrite(*graph[id].inputs[0])) continue;
    const Node& source = *graph[id].inputs[0];
    const Node& piece = *source.inputs[1];
    if (piece.as<Elementwise>() == nullptr || 2 * element_count(piece.shape) < element_count(source.shape)) continue;
    const Placement& at = source.as<Piecewise>()->placements[1];
    if (hit_piece(whole_box(graph[id].shape), window->map, at, piece.shape).kind == PieceHit::Kind::Partly) {
      is_straddled[graph.input(id, 0)] = true;
    }
  }
  return is_straddled;
}

class Simplifier {
 public:
  /// Views will not look through this piecewise node. It is needed whole, and its piece would be stored a second time.
  void keep_whole(const Node& node) { pieces_.remove(node); }

  /// The node's inputs have been through here already.
  NodePtr simplified(NodePtr node) {
    if (node->as<Reshape>() != nullptr) node = simplified_reshape(node);
    if (const auto* window = node->as<View>()) node = simplified_view(node->inputs[0], node->shape, window->map);
    if (const auto* map = node->as<Elementwise>(); map != nullptr && map->op == Op::Cast) {
      const Node& source = *node->inputs[0];
      if (const auto* value = source.as<Constant>()) {
        node = constant(node->dtype, node->shape, cast_bits(value->bits, source.dtype, node->dtype));
      }
    }
    if (node->as<Elementwise>() != nullptr) node = with_broadcast_last(std::move(node));
    if (is_overwrite(*node) && writes_what_is_there(*node)) return node->inputs[0];
    node = shared(std::move(node));
    if (node->as<Piecewise>() != nullptr) pieces_.add(node);
    return node;
  }

 private:
  /// Tells nodes apart by what they compute.
  struct SameValue {
    std::size_t operator()(const NodePtr& node) const {
      Signature signature;
      signature.reserve(32);
      append_signature(*node, node->primitive, signature);
      for (const NodePtr& input : node->inputs) signature.push_back(reinterpret_cast<std::intptr_t>(input.get()));
      return SignatureHash{}(signature);
    }
    bool operator()(const NodePtr& a, const NodePtr& b) const {
      return a->inputs == b->inputs && a->dtype == b->dtype && a->shape == b->shape && a->primitive == b->primitive;
    }
  };

  NodePtr shared(NodePtr node) { return *known_.insert(std::move(node)).first; }

  NodePtr simplified_reshape(const NodePtr& node) {
    NodePtr source = node->inputs[0];
    if (source->as<Reshape>() != nullptr) source = source->inputs[0];
    const Affine flat{0, row_major_strides(node->shape)};
    if (std::optional<IndexMap> map = unflatten(flat, whole_box(node->shape), source->shape)) {
      return view(source, node->shape, std::move(*map));
    }
    if (NodePtr direct = through_other_rows(*node, *source)) return direct;
    return absorbed_by_leaf(reshape(source, node->shape));
  }

  /// Relative attention reshapes to rows of another length, drops some, and reshapes back. Only the flat index is
  /// affine all the way through that. Gives null for other reshapes.
  NodePtr through_other_rows(const Node& node, const Node& source) {
    const auto* window = source.as<View>();
    if (window == nullptr || source.inputs[0]->as<Reshape>() == nullptr || element_count(node.shape) <= 1)
      return nullptr;
    const auto [shorter, longer] = std::minmax(node.shape.back(), source.shape.back());
    if (longer % shorter == 0) return nullptr;
    const Node& rows = *source.inputs[0];
    const Affine flat = flat_index(window->map, rows.shape);
    const std::optional<Layout> layout = layout_through(node, {flat.offset, flat.factors});
    if (!layout) return nullptr;
    NodePtr whole = rows.inputs[0];
    if (whole->rank() > 1) whole = simplified(reshape(whole, {element_count(rows.shape)}));
    return view(whole, node.shape, {{layout->offset, layout->strides}});
  }

  NodePtr simplified_view(NodePtr source, const Shape& shape, IndexMap map) {
    const Box box = whole_box(shape);
    for (bool moved = true; moved;) {
      if (const auto* inner = source->as<View>()) {
        map = compose(inner->map, map, shape.size());
        source = source->inputs[0];
      }
      moved = pieces_.look_through(source, map, box);
    }
    NodePtr result = view(source, shape, std::move(map));
    return result == source ? result : absorbed_by_leaf(std::move(result));
  }

  NodePtr with_broadcast_last(NodePtr node) {
    const auto all_inputs = [&](const auto& test) {
      return std::ranges::all_of(node->inputs, [&](const NodePtr& input) { return test(*input); });
    };
    Shape narrow = node->shape;
    for (std::size_t axis = 0; axis < narrow.size(); ++axis) {
      if (all_inputs([&](const Node& input) { return is_broadcast_along(input, axis); })) narrow[axis] = 1;
    }
    if (narrow == node->shape || element_count(node->shape) == 0) return node;
    NodeList inputs;
    for (const NodePtr& input : node->inputs) {
      inputs.push_back(shared(simplified_view(input, narrow, identity_map(narrow.size()))));
    }
    return broadcast(shared(std::make_shared<Node>(node->dtype, narrow, node->primitive, std::move(inputs))),
                     node->shape);
  }

  bool writes_what_is_there(const Node& node) {
    const NodePtr& piece = node.inputs[1];
    const IndexMap place = placement_map(node.as<Piecewise>()->placements[1]);
    const NodePtr old = view(node.inputs[0], piece->shape, place);
    return shared(simplified_view(node.inputs[0], piece->shape, old->as<View>()->map)) == piece;
  }

  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_set<NodePtr, SameValue, SameValue> known_{&arena_};
  PieceFinder pieces_;
};

}  // namespace

bool is_broadcast_along(const Node& node, std::size_t axis) {
  if (const auto* buffer = node.as<Input>()) return buffer->strides[axis] == 0;
  if (const auto* window = node.as<View>()) {
    return std::ranges::all_of(window->map, [&](const Affine& index) { return index.factors[axis] == 0; });
  }
  return is_uniform(node);
}

NodePtr absorbed_by_leaf(NodePtr node) {
  const Node& source = *node->inputs[0];
  if (is_uniform(source)) return resized(source, node->shape);
  if (const auto* buffer = source.as<Input>()) {
    if (std::optional<Layout> layout = layout_through(*node, {buffer->offset, buffer->strides})) {
      return input(node->dtype, node->shape, {buffer->slot, layout->offset, std::move(layout->strides)});
    }
  }
  return node;
}

IndexedGraph simplify(IndexedGraph graph) {
  Simplifier simplifier;
  const std::vector<bool> is_straddled = find_straddled(graph);
  return std::move(graph).rewritten([&](NodeId id, NodePtr node) {
    node = simplifier.simplified(std::move(node));
    if (is_straddled[id]) simplifier.keep_whole(*node);
    return node;
  });
}

}  // namespace weft::engine
