// Finds what a product can read in place of its factors, and the axes that this takes.
//
//   w @ x.unfold(1, 3, 1).permute(0, 2, 1).reshape(3 * c, n)    the depth splits into c x 3, and x is read at [c, n +
//   j] x @ (q.float() * scale[:, None]).t()                        q is read as int8, and the scale is a third factor
#pragma once

#include <engine/node.h>

namespace weft::engine {

/// The same value as a Matmul, from a Dot. The product's readers would like axes as in `wanted`, a shape of its size.
NodePtr as_dot(const Node& product, const Shape& wanted);

/// Exchanges the axes `from_end` and `from_end + 1` places before the last.
NodePtr exchanged(NodePtr x, std::size_t from_end);

/// Those with which the node is read, if it or the source of its view is stored.
Strides strides_in_memory(const Node& node);

}  // namespace weft::engine
