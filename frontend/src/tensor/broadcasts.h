// Each step of a loop broadcasts the same few coefficients, and those views would be half of its nodes. So each thread
// remembers its latest ones, for as long as pending work holds them.
#pragma once

#include "tensor/impl.h"

namespace weft::frontend {

/// The tensor's node, broadcast to a shape of nodes.
engine::NodePtr broadcast_node_of(const TensorImpl& x, const Shape& shape);
/// For a node that becomes a tensor's value, whose buffer a write could then take over.
void forget_broadcast(const engine::Node& node);

}  // namespace weft::frontend
