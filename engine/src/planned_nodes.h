// Nodes that only the planner builds.
#pragma once

#include <engine/node.h>

namespace weft::engine {

/// A Cast that changes nothing, which gives a value a buffer of its own.
inline NodePtr copy_of(const NodePtr& x) {
  return std::make_shared<Node>(x->dtype, x->shape, Elementwise{Op::Cast}, NodeList{x});
}

/// An elementwise node's op, on operands of any shape.
inline NodePtr same_op(const Node& node, NodeList inputs) {
  const Shape shape = inputs[0]->shape;
  return std::make_shared<Node>(node.dtype, shape, node.primitive, std::move(inputs));
}

/// A Reduce with two inputs of one shape, which leaves size 1 on the axis.
inline NodePtr dot(NodeList factors, std::size_t axis) {
  const DType dtype = factors[0]->dtype;
  Shape shape = factors[0]->shape;
  Reduce products{Combiner::Dot, PerAxis<std::int64_t>(shape.size(), 1)};
  std::swap(products.blocks[axis], shape[axis]);
  return std::make_shared<Node>(dtype, shape, std::move(products), std::move(factors));
}

inline bool is_dot(const Node& node) {
  return node.as<Reduce>() != nullptr && node.as<Reduce>()->combiner == Combiner::Dot;
}

}  // namespace weft::engine
