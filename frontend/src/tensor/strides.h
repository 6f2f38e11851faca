// The strides that PyTorch gives to results.
#pragma once

#include <engine/shape.h>
#include <weft/tensor.h>

namespace weft::frontend {

/// Dense strides whose axes lie in the order of the operands', where earlier operands count first.
Strides strides_following(const Shape& shape, const std::vector<Strides>& operands);
/// With 0 along the axes that it is broadcast along.
Strides broadcast_strides(const Tensor& x, const Shape& shape);

/// For a copy of x.
Strides preserved_strides(const Tensor& x);
Strides elementwise_strides(const Shape& shape, std::span<const Operand> operands);
/// Channels last if all the inputs look so, and else row-major.
Strides joined_strides(const Shape& shape, std::span<const Tensor> inputs);

/// Whether two positions name one element.
bool overlaps_itself(const Shape& shape, const Strides& strides);

}  // namespace weft::frontend
