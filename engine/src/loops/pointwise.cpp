#include "loops/pointwise.h"

#include <engine/indexed_graph.h>
#include <engine/loop_ir.h>
#include <engine/traits.h>

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include "index_maps.h"
#include "planned_nodes.h"

namespace weft::engine {
namespace {

// Bounds compile time. A math function is inlined, and counts as many nodes.
constexpr std::size_t kMaxNodes = 1536;
constexpr std::size_t kNodesInFunction = 40;
// Up to here, the elements of an axis can be values of their own.
constexpr std::int64_t kMaxSpeltOut = 8;
// So few points run faster as scalars side by side than as lanes of one vector.
constexpr std::int64_t kFewPoints = 2;
// Points may repeat work, as on a state that they share, or leave lanes idle. That is set against the instructions that
// a plan of the body takes to start its nests at each step.
constexpr double kMaxRepetition = 2;
constexpr double kStartingCostPerNode = 16;
constexpr std::int64_t kUsualLanes = 8;

std::size_t size_in_code(const Node& node) { return cost_of(node) >= kVerySlow ? kNodesInFunction : 1; }

double vectors_in(const Shape& shape) { return static_cast<double>(ceil_div(element_count(shape), kUsualLanes)); }

/// An element of a node of the body, for each point of the new loop.
struct Element {
  NodeId node;
  IndexMap map;
  auto operator<=>(const Element&) const = default;
};

/// One part of a result: where it lies, and for each of the result's axes the axis of the points that runs along it.
struct Slab {
  IndexMap map;
  PerAxis<std::size_t> axes;
};

/// Lays the points along the first axes that fit, and counts through the others.
std::optional<std::vector<Slab>> slabs_of(const Shape& shape, const Shape& points) {
  std::vector<Slab> slabs{{IndexMap(shape.size(), Affine::constant(0, points.size())), {}}};
  std::size_t next = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto fit = std::find(points.begin() + static_cast<std::ptrdiff_t>(next), points.end(), shape[axis]);
    const bool runs = fit != points.end();
    if (!runs && (shape[axis] > kMaxSpeltOut || slabs.size() > kMaxNodes)) return std::nullopt;
    if (runs) next = static_cast<std::size_t>(fit - points.begin()) + 1;
    for (Slab& slab : std::exchange(slabs, {})) {
      slab.axes.push_back(runs ? next - 1 : kNoAxis);
      if (runs) slab.map[axis].factors[next - 1] = 1;
      for (std::int64_t i = 0; i < (runs ? 1 : shape[axis]); ++i) slabs.emplace_back(slab).map[axis].offset = i;
    }
  }
  return slabs;
}

Shape after_steps(std::int64_t steps, Shape shape) {
  shape.insert(shape.begin(), steps);
  return shape;
}

/// The same map, of a step and then the points.
IndexMap at_any_step(IndexMap map) {
  for (Affine& index : map) index.factors.insert(index.factors.begin(), 0);
  return map;
}

/// Follows each element that the results need down to the body's leaves. Any way to cut the results is right, since
/// a state gets a copy for each map at which it is read.
class Tracer {
 public:
  Tracer(const Node& node, const IndexedGraph& body, Shape points)
      : node_(node),
        loop_(*node.as<Loop>()),
        body_(body),
        points_(std::move(points)),
        has_state_(loop_.body->states > 0),
        parts_{loop_.steps, loop_.is_reversed} {}

  /// Fills in the missing results, or else none. It leaves out an output that would be stacked wider than it is.
  bool run(NodeList& results) {
    std::map<std::size_t, std::vector<Slab>> slabs;
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      if (results[slot]) continue;
      const Shape& shape = body_.outputs()[slot].node->shape;
      std::optional<std::vector<Slab>> own = slabs_of(shape, points_);
      if (!own) return false;
      if (!loop_.body->is_state(slot) && std::ssize(*own) * element_count(points_) > element_count(shape)) continue;
      for (const Slab& slab : slabs[slot] = std::move(*own)) {
        if (loop_.body->is_state(slot)) {
          state_at(slot, slab.map);
        } else if (parts_.outputs.emplace_back(traced({body_.output(slot), slab.map})) == nullptr) {
          return false;
        }
      }
    }
    for (std::size_t i = 0; i < parts_.states.size(); ++i) {
      const NodePtr next = traced({body_.output(states_in_order_[i].first), states_in_order_[i].second});
      if (!next) return false;
      parts_.states[i].next = next;
    }
    if (slabs.empty() || repeats_much()) return false;
    assemble(slabs, results);
    return true;
  }

 private:
  using Leaf = std::pair<std::size_t, IndexMap>;

  [[nodiscard]] bool repeats_much() const {
    double before = 0;
    for (const NodePtr& node : body_.nodes()) {
      if (does_work(*node)) before += static_cast<double>(cost_of(*node)) * vectors_in(node->shape);
    }
    const double after = static_cast<double>(cost_) * vectors_in(points_);
    return after > kMaxRepetition * before + kStartingCostPerNode * static_cast<double>(body_.size());
  }

  std::size_t state_at(std::size_t slot, const IndexMap& map) {
    const auto [known, is_new] = states_.try_emplace({slot, map}, parts_.states.size());
    if (is_new) {
      states_in_order_.push_back(known->first);
      parts_.states.push_back({view(node_.inputs[slot], points_, map), stand_in(node_.inputs[slot]->dtype, points_)});
    }
    return known->second;
  }

  /// With no state, all steps are computed at once.
  NodePtr leaf_at(std::size_t slot, const IndexMap& map) {
    if (loop_.body->is_state(slot)) return parts_.states[state_at(slot, map)].stand_in;
    const NodePtr& input = node_.inputs[slot];
    const bool is_sequence = loop_.body->is_sequence(slot);
    if (has_state_ && !is_sequence) return view(input, points_, map);
    IndexMap in_whole = at_any_step(map);
    if (is_sequence) in_whole.insert(in_whole.begin(), Affine::variable(0, points_.size() + 1));
    NodePtr whole = view(input, after_steps(loop_.steps, points_), std::move(in_whole));
    if (!has_state_) return whole;
    return parts_.sequences.emplace_back(LoopParts::Sequence{std::move(whole), stand_in(input->dtype, points_)})
        .stand_in;
  }

  [[nodiscard]] std::optional<std::vector<Element>> operands_of(const Element& element) const {
    const Node& node = body_[element.node];
    const Box box = whole_box(points_);
    std::vector<Element> operands;
    const auto read = [&](std::size_t input, IndexMap map) {
      operands.push_back({body_.input(element.node, input), std::move(map)});
    };
    if (const auto* window = node.as<View>()) {
      read(0, compose(window->map, element.map, points_.size()));
    } else if (node.as<Reshape>() != nullptr) {
      std::optional<IndexMap> map = unflatten(flat_index(element.map, node.shape), box, node.inputs[0]->shape);
      if (!map) return std::nullopt;
      read(0, std::move(*map));
    } else if (const auto* pieces = node.as<Piecewise>()) {
      for (std::size_t i = node.inputs.size(); operands.empty() && i-- > 0;) {
        PieceHit hit = hit_piece(box, element.map, pieces->placements[i], node.inputs[i]->shape);
        if (hit.kind == PieceHit::Kind::Misses) continue;
        if (hit.kind != PieceHit::Kind::Inside) return std::nullopt;
        read(i, std::move(hit.map));
      }
    } else if (node.as<Elementwise>() != nullptr || node.as<StandIn>() != nullptr) {
      for (std::size_t i = 0; i < node.inputs.size(); ++i) read(i, element.map);
    } else {
      return std::nullopt;
    }
    return operands;
  }

  NodePtr built(const Element& element, NodeList operands) {
    const Node& node = body_[element.node];
    if (!node.inputs.empty() && node.as<Elementwise>() == nullptr) return operands[0];
    size_ += size_in_code(node);
    if (const auto* leaf = node.as<StandIn>()) return leaf_at(leaf->slot, element.map);
    cost_ += cost_of(node);
    return same_op(node, std::move(operands));
  }

  /// Null if the points are not independent, or the body grows too long.
  NodePtr traced(const Element& root) {
    for (std::vector path{root}; !path.empty();) {
      const Element element = path.back();
      if (known_.contains(element)) {
        path.pop_back();
        continue;
      }
      const std::optional<std::vector<Element>> operands = operands_of(element);
      if (!operands || size_ + parts_.states.size() + kNodesInFunction > kMaxNodes) return nullptr;
      NodeList values;
      for (const Element& operand : *operands) {
        const auto found = known_.find(operand);
        if (found != known_.end()) values.push_back(found->second);
        if (found == known_.end()) path.push_back(operand);
      }
      if (values.size() == operands->size()) known_.emplace(element, built(element, std::move(values)));
    }
    return known_.at(root);
  }

  /// `values` has the shape of the points, after one of steps if it is stacked.
  [[nodiscard]] NodePtr as_piece(const NodePtr& values, const Slab& slab, bool is_stacked, Placement& at) const {
    const std::size_t lead = is_stacked ? 1 : 0;
    Shape shape(lead + slab.axes.size(), 1);
    IndexMap map(values->rank(), Affine::constant(0, shape.size()));
    at = at_origin(shape.size());
    if (is_stacked) shape[0] = loop_.steps;
    if (is_stacked) map[0].factors[0] = 1;
    for (std::size_t axis = 0; axis < slab.axes.size(); ++axis) {
      at.starts[lead + axis] = slab.map[axis].offset;
      if (slab.axes[axis] == kNoAxis) continue;
      shape[lead + axis] = points_[slab.axes[axis]];
      map[lead + slab.axes[axis]].factors[lead + axis] = 1;
    }
    return view(values, shape, std::move(map));
  }

  void assemble(const std::map<std::size_t, std::vector<Slab>>& slabs, NodeList& results) {
    const NodeList values = has_state_ ? loop(parts_) : NodeList(parts_.outputs.begin(), parts_.outputs.end());
    const std::vector<TensorType> types = result_types(node_);
    std::size_t next_output = parts_.states.size();
    for (const auto& [slot, own] : slabs) {
      const bool is_stacked = !loop_.body->is_state(slot);
      NodeList pieces;
      std::vector<Placement> placements;
      for (const Slab& slab : own) {
        const NodePtr& value = values[is_stacked ? next_output++ : state_at(slot, slab.map)];
        pieces.push_back(as_piece(value, slab, is_stacked, placements.emplace_back()));
      }
      results[slot] = piecewise(types[slot].dtype, types[slot].shape, std::move(pieces), std::move(placements));
    }
  }

  const Node& node_;
  const Loop& loop_;
  const IndexedGraph& body_;
  const Shape points_;
  const bool has_state_;
  LoopParts parts_;
  std::map<Element, NodePtr> known_;
  /// By the slot of the old state and the map into it.
  std::map<Leaf, std::size_t> states_;
  std::vector<Leaf> states_in_order_;
  /// Of the new body.
  std::size_t size_ = 0;
  std::int64_t cost_ = 0;
};

/// Shapes for the points, with more and more short axes spelt out, the last first.
std::vector<Shape> shapes_to_try(Shape shape) {
  shape.erase(std::remove(shape.begin(), shape.end(), 1), shape.end());
  std::vector<Shape> shapes;
  if (element_count(shape) <= kFewPoints) shapes.emplace_back();
  shapes.push_back(shape);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] > kMaxSpeltOut) continue;
    shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
    shapes.push_back(shape);
  }
  return shapes;
}

}  // namespace

bool is_pointwise(const Node& node) {
  const auto* repeat = node.as<Loop>();
  if (repeat == nullptr) return false;
  const IndexedGraph body(repeat->body->graph);
  std::size_t size = 0;
  for (const NodePtr& x : body.nodes()) size += size_in_code(*x);
  return size <= kMaxNodes && std::ranges::all_of(body.nodes(), [&](const NodePtr& x) {
           return (x->inputs.empty() || x->as<Elementwise>() != nullptr) && x->shape == body[0].shape;
         });
}

Shape points_of(const Node& node) {
  const auto* repeat = node.as<Loop>();
  return repeat != nullptr ? after_steps(repeat->steps, repeat->body->graph.outputs[0].node->shape) : node.shape;
}

std::int64_t cost_of_step(const Node& loop) {
  const IndexedGraph body(loop.as<Loop>()->body->graph);
  std::int64_t cost = 0;
  for (const NodePtr& node : body.nodes()) cost += cost_of(*node);
  return cost;
}

NodeList made_pointwise(const Node& loop) {
  const IndexedGraph body(loop.as<Loop>()->body->graph);
  NodeList results(body.outputs().size());
  // The largest result that is missing shapes the next loop.
  const auto missing = [&](std::size_t slot) {
    return results[slot] ? 0 : element_count(body[body.output(slot)].shape);
  };
  while (std::ranges::count(results, nullptr) > 0) {
    const std::size_t largest = std::ranges::max(std::views::iota(std::size_t{0}, results.size()), {}, missing);
    const auto fits = [&](const Shape& points) { return Tracer(loop, body, points).run(results); };
    if (std::ranges::none_of(shapes_to_try(body[body.output(largest)].shape), fits)) return {};
  }
  return results;
}

}  // namespace weft::engine
