// The tensors that a layer takes beside its input.
#pragma once

#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/expr.h"
#include "tensor/impl.h"

namespace weft::frontend {

/// Half precision computes in float32.
inline Expr wide_node(const Tensor& x) { return node_as(x, widened(x.dtype())); }

/// A tensor with one element for each channel, in the dtype that the input computes in, which it may have already.
inline Expr channel_parameter(const char* op, const char* name, const Operand& argument, const Tensor& input,
                              std::int64_t channels) {
  const Tensor parameter = tensor_argument(op, name, argument);
  check_same_device(op, input, parameter);
  if (parameter.dtype() != widened(input.dtype())) check_same_dtype(op, name, parameter, input);
  if (parameter.numel() != channels) {
    fail("{}: {} must have {} elements, one for each channel, but has shape {}", op, name, channels,
         to_string(parameter.shape()));
  }
  return reshaped(wide_node(parameter), {channels});
}

}  // namespace weft::frontend
