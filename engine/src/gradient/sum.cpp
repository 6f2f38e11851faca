#include "gradient/sum.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "box_index.h"
#include "gradient/formulas.h"
#include "index_maps.h"

namespace weft::engine {
namespace {

// Pieces are small while together they are at most one part in this many of the whole.
constexpr std::int64_t kSmallShare = 4;
// Each layer costs a pass over the whole.
constexpr std::size_t kMaxLayers = 8;
constexpr std::int64_t kProductParts = 8;
constexpr std::int64_t kMinPartLength = 256;

bool is_small(std::int64_t elements, const Shape& whole) { return elements <= element_count(whole) / kSmallShare; }

/// Pieces with equal steps, of which no two meet.
class Layer {
 public:
  bool try_to_add(const Piece& piece) {
    if (!placements_.empty() && placements_[0].steps != piece.at.steps) return false;
    // By remainder and quotient of its steps, a strided box is a plain one.
    Box box;
    for (std::size_t axis = 0; axis < piece.value->rank(); ++axis) {
      const auto [quotient, remainder] = std::div(piece.at.starts[axis], piece.at.steps[axis]);
      box.push_back({quotient, quotient + piece.value->shape[axis]});
      if (piece.at.steps[axis] > 1) box.push_back({remainder, remainder + 1});
    }
    if (boxes_.last_meeting(box, boxes_.size())) return false;
    boxes_.push_back(std::move(box));
    values_.push_back(piece.value);
    placements_.push_back(piece.at);
    covered_ += element_count(piece.value->shape);
    return true;
  }

  NodePtr over_zeros(DType dtype, const Shape& shape) && {
    if (covered_ < element_count(shape)) {
      values_.insert(values_.begin(), constant(dtype, shape, 0));
      placements_.insert(placements_.begin(), at_origin(shape.size()));
    }
    return piecewise(dtype, shape, std::move(values_), std::move(placements_));
  }

 private:
  BoxIndex boxes_;
  NodeList values_;
  std::vector<Placement> placements_;
  std::int64_t covered_ = 0;
};

bool can_join(const Scattered& a, const Scattered& b) {
  Shape shape = b.values->shape;
  if (a.order != b.order || a.merged != b.merged || a.axis != b.axis) return false;
  shape[a.axis] = a.values->shape[a.axis];
  return shape == a.values->shape;
}

}  // namespace

NodePtr part_at(const NodePtr& x, const Placement& at, const Shape& shape) { return view(x, shape, placement_map(at)); }

/// A weight's gradient is small and sums over a whole batch, so its terms are shared out among threads, in parts.
NodePtr multiplied(const Product& product) {
  const auto& [left, right, narrow] = product;
  const std::int64_t terms = left->shape[0];
  const std::int64_t length = terms / kProductParts;
  if (left->rank() > 2 || length < std::max({kMinPartLength, left->shape[1], right->shape[1]})) {
    return matmul(transposed(left), right, narrow);
  }
  const std::int64_t in_parts = kProductParts * length;
  const auto parts = [&](const NodePtr& x) {
    return reshape(slice(x, 0, 0, in_parts), {kProductParts, length, x->shape[1]});
  };
  const auto rest = [&](const NodePtr& x) { return slice(x, 0, in_parts, terms - in_parts); };
  const NodePtr sum = reshape(reduce(Combiner::Sum, matmul(transposed(parts(left)), parts(right), narrow), {0}),
                              {left->shape[1], right->shape[1]});
  return in_parts == terms ? sum : sum + matmul(transposed(rest(left)), rest(right), narrow);
}

void GradientSum::add(Term term) {
  std::visit(Cases{[](std::monostate) {}, [&](NodePtr& dense) { add_dense(std::move(dense)); },
                   [&](Piece& piece) { pieces_.push_back(std::move(piece)); },
                   [&](Holed& holed) { holed_.push_back(std::move(holed)); },
                   [&](Scattered& scattered) { scatters.push_back(std::move(scattered)); },
                   [&](Product& product) { products.push_back(std::move(product)); }},
             term);
}

NodePtr GradientSum::take_total(DType dtype, const Shape& shape) {
  for (Holed& holed : holed_) fill_hole(std::move(holed));
  add_products();
  add_pieces(dtype, shape);
  add_scatters(dtype, shape);
  return std::exchange(*this, {}).dense_;
}

void GradientSum::add_dense(NodePtr term) {
  if (term) dense_ = dense_ ? dense_ + term : std::move(term);
}

/// `x[box] += y` reads what it replaces, so a piece fits the hole. The simplifier then sees a write of what is there.
void GradientSum::fill_hole(Holed holed) {
  const auto fits = [&](const Piece& piece) { return piece.at == holed.at && piece.value->shape == holed.hole; };
  const auto found = std::ranges::find_if(pieces_, fits);
  const NodePtr filling = found != pieces_.end() ? found->value : constant(holed.value->dtype, holed.hole, 0);
  if (found != pieces_.end()) pieces_.erase(found);
  add_dense(overwrite(holed.value, filling, std::move(holed.at)));
}

void GradientSum::add_pieces(DType dtype, const Shape& shape) {
  std::ranges::reverse(pieces_);  // Into the order of the forward pass.
  std::int64_t elements = 0;
  for (const Piece& piece : pieces_) elements = checked_add(elements, element_count(piece.value->shape));
  // So the adjoint of a chain of writes is another such chain, whose reads the simplifier traces to their writes.
  const bool are_writes = dense_ && is_small(elements, shape);

  std::vector<Layer> layers;
  std::vector<const Piece*> writes;
  for (const Piece& piece : pieces_) {
    const auto takes_it = [&](Layer& layer) { return layer.try_to_add(piece); };
    if (std::ranges::any_of(std::span(layers).first(std::min(layers.size(), kMaxLayers)), takes_it)) continue;
    if (are_writes || (layers.size() >= kMaxLayers && is_small(element_count(piece.value->shape), shape))) {
      writes.push_back(&piece);
    } else {
      takes_it(layers.emplace_back());
    }
  }
  for (Layer& layer : layers) add_dense(std::move(layer).over_zeros(dtype, shape));
  for (const Piece* piece : writes) add_in_place(*piece);
}

void GradientSum::add_in_place(const Piece& piece) {
  dense_ = overwrite(dense_, part_at(dense_, piece.at, piece.value->shape) + piece.value, piece.at);
}

void GradientSum::add_products() {
  if (products.empty()) return;
  std::vector<NodePtr> lefts;
  std::vector<NodePtr> rights;
  std::optional<DType> narrow = products[0].narrow;
  for (std::size_t i = products.size(); i-- > 0;) {
    if (products[i].narrow != narrow) narrow.reset();
    lefts.push_back(products[i].left);
    rights.push_back(products[i].right);
  }
  const std::size_t inner = lefts[0]->rank() - 2;
  add_dense(multiplied({concatenate(lefts, inner), concatenate(rights, inner), narrow}));
}

void GradientSum::add_scatters(DType dtype, const Shape& shape) {
  for (auto next = scatters.rbegin(); next != scatters.rend();) {
    const Scattered& first = *next;
    std::vector<NodePtr> indices;
    std::vector<NodePtr> values;
    for (; next != scatters.rend() && can_join(first, *next); ++next) {
      indices.push_back(next->index);
      values.push_back(next->values);
    }
    const NodePtr base = permute(widened(dense_ ? dense_ : constant(dtype, shape, 0)), first.order);
    const NodePtr sum = scatter(reshape(base, first.merged), first.axis, concatenate(indices, first.axis),
                                widened(concatenate(values, first.axis)), Op::Add);
    dense_ = cast(permute(reshape(sum, base->shape), inverse_of(first.order)), dtype);
  }
}

}  // namespace weft::engine
