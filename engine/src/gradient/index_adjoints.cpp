#include "gradient/index_adjoints.h"

#include <engine/gradient.h>

#include <algorithm>
#include <numeric>

#include "gradient/formulas.h"

namespace weft::engine {
namespace {

/// Element i of the gradient belongs at map(i). Each step keeps that true, and brings the map nearer to a placement.
class ViewInverter {
 public:
  ViewInverter(NodePtr gradient, IndexMap map) : gradient_(std::move(gradient)), map_(std::move(map)) {}

  Piece run() && {
    sum_broadcasts();
    split_diagonals();
    for (Affine& index : map_) {
      turn_forwards(index);
      while (index.variables_used() > 1) merge_windows(index);
    }
    Shape shape(map_.size(), 1);
    Placement at = at_origin(map_.size());
    IndexMap inverse(gradient_->rank(), Affine::constant(0, map_.size()));
    for (std::size_t axis = 0; axis < map_.size(); ++axis) {
      at.starts[axis] = map_[axis].offset;
      const std::size_t variable = map_[axis].first_variable();
      if (variable == gradient_->rank() || gradient_->shape[variable] == 1) continue;
      shape[axis] = gradient_->shape[variable];
      at.steps[axis] = map_[axis].factors[variable];
      inverse[variable].factors[axis] = 1;
    }
    return {view(gradient_, shape, std::move(inverse)), std::move(at)};
  }

 private:
  [[nodiscard]] std::ptrdiff_t uses(std::size_t variable) const {
    return std::ranges::count_if(map_, [&](const Affine& index) { return index.factors[variable] != 0; });
  }

  void sum_broadcasts() {
    std::vector<std::size_t> axes;
    for (std::size_t variable = 0; variable < gradient_->rank(); ++variable) {
      if (gradient_->shape[variable] > 1 && uses(variable) == 0) axes.push_back(variable);
    }
    if (!axes.empty()) gradient_ = reduce(Combiner::Sum, gradient_, axes);
  }

  /// A variable that walks along two axes becomes two, with zeros where they differ.
  void split_diagonals() {
    for (Affine& index : map_) {
      for (std::size_t variable = 0; variable < gradient_->rank(); ++variable) {
        if (index.factors[variable] == 0 || uses(variable) == 1) continue;
        Shape shape = gradient_->shape;
        shape.push_back(gradient_->shape[variable]);
        IndexMap same = identity_map(shape.size());
        const auto along = [&](std::size_t axis) { return view(iota(shape.back()), shape, {same[axis]}); };
        const NodePtr is_on_it = compute(Op::Equal, along(variable), along(shape.size() - 1));
        same.pop_back();
        gradient_ = only_if(is_on_it, view(gradient_, shape, std::move(same)));
        for (Affine& each : map_) each.factors.push_back(0);
        std::swap(index.factors[variable], index.factors.back());
      }
    }
  }

  void turn_forwards(Affine& index) {
    for (std::size_t variable = 0; variable < gradient_->rank(); ++variable) {
      if (index.factors[variable] >= 0) continue;
      gradient_ = flipped(gradient_, variable);
      index.offset += index.factors[variable] * (gradient_->shape[variable] - 1);
      index.factors[variable] *= -1;
    }
  }

  /// Moves the index's two finest variables to the end, the finer one last.
  void order_windows_last(const Affine& index) {
    std::vector<std::size_t> order(gradient_->rank());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t variable) {
      const std::int64_t factor = index.factors[variable];
      return std::tuple(factor != 0, -factor, factor != 0 ? -gradient_->shape[variable] : 0, variable);
    });
    gradient_ = permute(gradient_, order);
    for (Affine& each : map_) {
      const PerAxis<std::int64_t> old = each.factors;
      std::ranges::transform(order, each.factors.begin(), [&](std::size_t variable) { return old[variable]; });
    }
  }

  /// Where window i starts at hop * i, element q * hop + r gets the sum over c of window q - c's element c * hop + r.
  void merge_windows(Affine& index) {
    order_windows_last(index);
    const std::size_t inner = gradient_->rank() - 1;
    const std::size_t outer = inner - 1;
    const std::int64_t unit = std::gcd(index.factors[outer], index.factors[inner]);
    const std::int64_t hop = index.factors[outer] / unit;
    const std::int64_t windows = gradient_->shape[outer];
    Placement at = at_origin(gradient_->rank());
    at.steps[inner] = index.factors[inner] / unit;
    const std::int64_t width = (gradient_->shape[inner] - 1) * at.steps[inner] + 1;
    const std::int64_t depth = ceil_div(width, hop);
    at.starts[outer] = depth - 1;

    Shape shape = gradient_->shape;
    shape[outer] = windows + 2 * (depth - 1);
    shape[inner] = depth * hop;
    const NodePtr padded = overwrite(constant(gradient_->dtype, shape, 0), gradient_, std::move(at));
    shape[outer] = windows + depth - 1;
    shape[inner] = hop;
    shape.push_back(depth);
    IndexMap skew = identity_map(shape.size());
    skew.pop_back();
    skew[outer].offset = depth - 1;
    skew[outer].factors.back() = -1;
    skew[inner].factors.back() = hop;
    NodePtr sums = view(padded, shape, std::move(skew));
    if (depth > 1) sums = reduce(Combiner::Sum, sums, {inner + 1});

    shape.resize(inner);
    shape[outer] *= hop;
    gradient_ = slice(reshape(sums, shape), outer, 0, (windows - 1) * hop + width);
    for (Affine& each : map_) each.factors.pop_back();
    index.factors[outer] = unit;
  }

  NodePtr gradient_;
  IndexMap map_;
};

}  // namespace

Term view_adjoint(NodePtr gradient, IndexMap map, const Shape& source) {
  Piece piece = ViewInverter(std::move(gradient), std::move(map)).run();
  return piece.value->shape == source ? Term(std::move(piece.value)) : Term(std::move(piece));
}

NodePtr summed_into_source(NodePtr x, IndexMap map, const Shape& source) {
  const DType dtype = x->dtype;
  GradientSum sum;
  sum.add(view_adjoint(std::move(x), std::move(map), source));
  return sum.take_total(dtype, source);
}

Term gather_adjoint(const NodePtr& gradient, const std::vector<int>& axes, std::span<const NodePtr> indices,
                    const Shape& source) {
  // A scatter has one indexed axis. So the source's merge at the place of the first, as do the result's other axes.
  Scattered term;
  term.axis = static_cast<std::size_t>(std::ranges::find(axes, Gather::kIndexed) - axes.begin());
  std::vector<std::size_t> indexed;
  std::vector<std::size_t> result_order;
  Shape written;
  NodePtr index;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis] == Gather::kIndexed) {
      const NodePtr& next = indices[indexed.size()];
      index = index ? index * constant(DType::Int64, index->shape, static_cast<Bits>(source[axis])) + next : next;
      indexed.push_back(axis);
      continue;
    }
    term.order.push_back(axis);
    term.merged.push_back(source[axis]);
    written.push_back(gradient->shape[result_order.emplace_back(axes[axis])]);
  }
  std::vector<std::size_t> picking;
  for (std::size_t axis = 0; axis < gradient->rank(); ++axis) {
    if (std::ranges::count(result_order, axis) == 0) picking.push_back(axis);
  }
  const auto place = static_cast<std::ptrdiff_t>(term.axis);
  term.order.insert(term.order.begin() + place, indexed.begin(), indexed.end());
  result_order.insert(result_order.begin() + place, picking.begin(), picking.end());
  term.merged.insert(term.merged.begin() + place, element_count(source) / element_count(term.merged));
  written.insert(written.begin() + place, element_count(gradient->shape) / element_count(written));
  term.index = reshape(permute(index, result_order), written);
  term.values = reshape(permute(gradient, result_order), written);
  return term;
}

}  // namespace weft::engine
