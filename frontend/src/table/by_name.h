// What ops.def's `[calls NAME]` calls where C++ has no such function. Only the generated table includes this.
#pragma once

#include <engine/check.h>
#include <frontend/index.h>
#include <weft/functions.h>

#include "table/arguments.h"
#include "tensor/dtypes.h"
#include "tensor/index_program.h"

namespace weft::frontend {

/// Tensors among the numbers keep their own dtype.
inline DType inferred_dtype(const Value& data) {
  if (const auto* x = std::get_if<Tensor>(&data)) return x->dtype();
  const auto* rows = std::get_if<List>(&data);
  if (rows == nullptr) return default_dtype(operand_of(data)->number());
  DType dtype = rows->empty() ? DType::Float32 : DType::Bool;
  for (const Value& row : *rows) dtype = promote(dtype, inferred_dtype(row));
  return dtype;
}

inline Tensor tensor_from(const Value& data, const CreateOptions& options) {
  if (const auto* x = std::get_if<Tensor>(&data)) {
    return x->to({.dtype = options.dtype, .device = options.device, .copy = true});
  }
  const Literal literal = literal_of("tensor", data);
  return tensor(literal, {.dtype = options.dtype ? *options.dtype : inferred_dtype(data), .device = options.device});
}

inline Tensor arange_from_zero(Number end, Number step, const CreateOptions& options) {
  return arange(0, end, step, options);
}

inline Value no_names(std::string_view name) { fail("the index names %{}, which has no value here", name); }

inline Tensor getitem(const Tensor& input, std::string_view index) {
  return Expression(std::string(index)).getitem(input, no_names);
}

inline Value setitem(const Tensor& input, std::string_view index, const Value& value) {
  Expression(std::string(index)).setitem(input, value, no_names);
  return {};
}

inline Tensor repeated_positions(const Tensor& repeats, const RepeatInterleaveOptions& options) {
  const Tensor positions = arange(repeats.size(0), {.dtype = repeats.dtype(), .device = repeats.device()});
  return positions.repeat_interleave(repeats, options);
}

inline Tensor named_norm(const Tensor& input, std::string_view p, const SumOptions& options) {
  if (p == "nuc") return nuclear_norm(input, options);
  if (p != "fro") fail(R"(norm: p must be a number, "fro" or "nuc", but is "{}")", p);
  return norm(input, {.dim = options.dim, .keepdim = options.keepdim, .dtype = options.dtype});
}

inline Value nonzero_or_tuple(const Tensor& input, bool as_tuple) {
  return as_tuple ? result_value(nonzero_tuple(input)) : nonzero(input);
}

}  // namespace weft::frontend
