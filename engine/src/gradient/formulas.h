// Arithmetic on nodes of one dtype and shape, in which the adjoints are written.
#pragma once

#include <engine/float_mode.h>
#include <engine/node.h>

#include <numeric>

namespace weft::engine {

inline NodePtr like(const NodePtr& x, double value) {
  const DefaultFloatMode mode;
  return constant(x->dtype, x->shape, bits_from_double(value, x->dtype));
}

template <class... Nodes>
NodePtr compute(Op op, Nodes&&... operands) {
  return elementwise(op, node_list(std::forward<Nodes>(operands)...));
}

inline NodePtr operator-(const NodePtr& x) { return compute(Op::Neg, x); }
inline NodePtr operator+(const NodePtr& a, const NodePtr& b) { return compute(Op::Add, a, b); }
inline NodePtr operator-(const NodePtr& a, const NodePtr& b) { return compute(Op::Sub, a, b); }
inline NodePtr operator*(const NodePtr& a, const NodePtr& b) { return compute(Op::Mul, a, b); }
inline NodePtr operator/(const NodePtr& a, const NodePtr& b) { return compute(Op::Div, a, b); }

inline NodePtr only_if(const NodePtr& condition, const NodePtr& x) {
  return compute(Op::Where, condition, x, like(x, 0));
}
inline NodePtr unless(const NodePtr& condition, const NodePtr& x) {
  return compute(Op::Where, condition, like(x, 0), x);
}
inline NodePtr is_zero(const NodePtr& x) { return compute(Op::Equal, x, like(x, 0)); }

inline NodePtr flipped(const NodePtr& x, std::size_t axis) {
  return slice(x, axis, x->shape[axis] - 1, x->shape[axis], -1);
}

inline NodePtr transposed(const NodePtr& x) {
  std::vector<std::size_t> order(x->rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[order.size() - 2], order.back());
  return permute(x, order);
}

/// What a scatter with this index would write to.
inline NodePtr gathered_along(const NodePtr& x, std::size_t axis, const NodePtr& index) {
  std::vector<int> axes(x->rank());
  std::iota(axes.begin(), axes.end(), 0);
  axes[axis] = Gather::kIndexed;
  return gather(x, std::move(axes), {index});
}

inline std::vector<std::size_t> inverse_of(const std::vector<std::size_t>& order) {
  std::vector<std::size_t> inverse(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

/// Half precision computes in float32.
inline NodePtr widened(const NodePtr& x) { return is_half(x->dtype) ? cast(x, DType::Float32) : x; }

}  // namespace weft::engine
