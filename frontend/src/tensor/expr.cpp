#include "tensor/expr.h"

#include <algorithm>
#include <numeric>

#include "tensor/checks.h"
#include "tensor/dtypes.h"

namespace weft::frontend {

Expr like(const Expr& x, const Number& value) { return filled(value, x.dtype(), x.shape()); }

Expr compute(Op op, Expr x) { return engine::elementwise(op, engine::node_list(std::move(x))); }

Expr compute(Op op, Expr a, Expr b) {
  if (a.shape() == b.shape()) return engine::elementwise(op, engine::node_list(std::move(a), std::move(b)));
  const Shape shape = broadcast_shapes("broadcast", a.shape(), b.shape());
  return compute(op, engine::broadcast(a, shape), engine::broadcast(b, shape));
}

Expr choose(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  const Shape shape =
      broadcast_shapes("where", condition.shape(), broadcast_shapes("where", if_true.shape(), if_false.shape()));
  return engine::elementwise(Op::Where, {engine::broadcast(condition, shape), engine::broadcast(if_true, shape),
                                         engine::broadcast(if_false, shape)});
}

ViewAxes whole_axes(const Shape& shape) {
  ViewAxes axes(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) axes[axis] = {shape[axis], axis, 1};
  return axes;
}

Shape shape_of(const ViewAxes& axes) {
  Shape shape(axes.size());
  std::ranges::transform(axes, shape.begin(), &ViewAxis::size);
  return shape;
}

engine::IndexMap map_of(const ViewAxes& axes, const PerAxis<std::int64_t>& starts) {
  engine::IndexMap map;
  map.reserve(starts.size());
  const PerAxis<std::int64_t> zeros(axes.size());
  for (const std::int64_t start : starts) map.emplace_back(start, zeros);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].size > 1 && axes[axis].step != 0) map[axes[axis].source].factors[axis] = axes[axis].step;
  }
  return map;
}

std::optional<ViewAxes> regrouping(const Shape& from, const Shape& to) {
  ViewAxes axes(to.size());
  std::size_t source = 0;
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1) continue;
    while (source < from.size() && from[source] == 1) ++source;
    if (source == from.size() || from[source] != to[axis]) return std::nullopt;
    axes[axis] = {to[axis], source++, 1};
  }
  return axes;
}

Expr view_node(const Expr& x, const ViewAxes& axes) {
  return engine::view(x, shape_of(axes), map_of(axes, Shape(x.rank(), 0)));
}

Expr reshaped(const Expr& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const std::optional<ViewAxes> axes = regrouping(x.shape(), shape);
  return axes ? view_node(x, *axes) : Expr(engine::reshape(x, shape));
}

Expr placed(const Expr& x, const Shape& shape, std::size_t first) {
  ViewAxes axes(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool own = axis >= first && axis - first < x.rank() && x.shape()[axis - first] != 1;
    axes[axis] = own ? ViewAxis{shape[axis], axis - first, 1} : ViewAxis{shape[axis]};
  }
  return view_node(x, axes);
}

Expr reversed(const Expr& x, std::size_t axis) {
  return engine::slice(x, axis, x.shape()[axis] - 1, x.shape()[axis], -1);
}

Expr moved_axis(const Expr& x, std::size_t from, std::size_t to) {
  std::vector<std::size_t> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::erase(order, from);
  order.insert(order.begin() + static_cast<std::ptrdiff_t>(to), from);
  return engine::permute(x, order);
}

Expr positions(const Shape& shape, std::size_t axis) { return placed(engine::iota(shape[axis]), shape, axis); }

Expr fold(Combiner combiner, const Expr& x, const std::vector<std::size_t>& axes) {
  if (std::ranges::any_of(axes, [&](std::size_t axis) { return x.shape()[axis] != 1; })) {
    return engine::reduce(combiner, x, axes);
  }
  if (combiner != Combiner::Sum || !is_floating(x.dtype())) return x;
  // A sum starts from 0, which takes the sign off -0.
  return (x.to(widened(x.dtype())) + 0).to(x.dtype());
}

Expr pick(const Expr& source, std::size_t axis, const Expr& index) {
  std::vector<int> axes(source.rank());
  std::iota(axes.begin(), axes.end(), 0);
  axes[axis] = engine::Gather::kIndexed;
  return engine::gather(source, std::move(axes), {index});
}

Parts parts_of(const Expr& z) {
  ViewAxes axes = whole_axes(z.shape());
  axes.pop_back();
  Shape starts(z.rank(), 0);
  const Expr real = engine::view(z, shape_of(axes), map_of(axes, starts));
  starts.back() = 1;
  return {real, engine::view(z, shape_of(axes), map_of(axes, starts))};
}

Expr join(const Parts& z) {
  Shape shape = z.real.shape();
  shape.push_back(1);
  return engine::concatenate({placed(z.real, shape, 0), placed(z.imag, shape, 0)}, shape.size() - 1);
}

Expr for_each_part(const Expr& x, DType dtype) {
  if (!is_complex(dtype)) return x;
  Shape shape = x.shape();
  shape.push_back(2);
  return placed(x, shape, 0);
}

}  // namespace weft::frontend
