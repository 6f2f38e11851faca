// Between tensors and the engine's nodes. A complex tensor's node has a last axis of two reals.
#pragma once

#include <engine/node.h>
#include <weft/tensor.h>

namespace weft::frontend {

/// The dtype and the shape of the node behind a tensor.
DType storage_dtype(DType dtype);
Shape storage_shape(Shape shape, DType dtype);

/// A new tensor that aliases nothing. Without `strides`, it counts as contiguous.
Tensor make_tensor(engine::NodePtr node, DType dtype, Device device, const Strides& strides = {});

/// Its present value. Later writes to the tensor leave this node as it is.
engine::NodePtr node_of(const Tensor& tensor);
/// The strides with which PyTorch would store that node. Empty stands for row-major.
Strides wished_strides(const Tensor& tensor);

/// Like eval(), for tensors that are about to be copied out in row-major order.
void eval_row_major(const std::vector<Tensor>& tensors);

}  // namespace weft::frontend
