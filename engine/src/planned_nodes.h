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

/// A Reduce of whole axes with two inputs of one shape, which it casts to `dtype`. A third is a scale on the second.
inline NodePtr dot(DType dtype, NodeList factors, PerAxis<std::int64_t> blocks) {
  Shape shape = factors[0]->shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] /= blocks[axis];
  return std::make_shared<Node>(dtype, shape, Reduce{Combiner::Dot, std::move(blocks)}, std::move(factors));
}

inline bool is_dot(const Node& node) {
  return node.as<Reduce>() != nullptr && node.as<Reduce>()->combiner == Combiner::Dot;
}

}  // namespace weft::engine
