// The checks of an index tensor that ops which read and ops which write share.
#pragma once

#include "ops/along.h"
#include "tensor/indexing.h"

namespace weft::frontend {

inline void check_int64(const char* op, const char* name, const Tensor& x) {
  if (x.dtype() != DType::Int64) fail("{}: {} must be int64, but is {}", op, name, name_of(x.dtype()));
}

inline void check_index(const char* op, const Tensor& input, const Tensor& index) {
  check_same_device(op, input, index);
  if (index.dtype() == DType::Int64 || index.dtype() == DType::Int32) return;
  fail("{}: the index must be int64 or int32, but is {}", op, name_of(index.dtype()));
}

/// The index has the rank of x, and is no larger on any axis but `free_axis`.
inline void check_within(const char* op, const Tensor& index, const char* name, const Tensor& x,
                         std::optional<std::size_t> free_axis) {
  const Shape inner = at_least_1d(index.shape());
  const Shape outer = at_least_1d(x.shape());
  if (inner.size() != outer.size()) {
    fail("{}: the index has shape {}, but must have as many dims as {}, of shape {}", op, to_string(index.shape()),
         name, to_string(x.shape()));
  }
  for (std::size_t axis = 0; axis < inner.size(); ++axis) {
    if (axis == free_axis || inner[axis] <= outer[axis]) continue;
    fail("{}: the index has shape {}, but dim {} must be at most {}, as in {}", op, to_string(index.shape()), axis,
         outer[axis], name);
  }
}

inline Expr positions_in(const char* op, const Tensor& input, std::size_t axis, const Tensor& index) {
  return checked_indices(op, Op::CheckIndex, node_at_least_1d(index, DType::Int64), at_least_1d(input.shape())[axis]);
}

}  // namespace weft::frontend
