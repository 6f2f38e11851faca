// What ops.def's `[calls NAME]` calls where C++ has no such function. Only the generated table includes this.
#pragma once

#include <engine/check.h>
#include <frontend/index.h>
#include <weft/functions.h>
#include <weft/gradients.h>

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
    const Tensor copy = x->detach().to({.dtype = options.dtype, .device = options.device, .copy = true});
    return copy.requires_grad_(options.requires_grad);
  }
  const Literal literal = literal_of("tensor", data);
  CreateOptions typed = options;
  if (!typed.dtype) typed.dtype = inferred_dtype(data);
  return tensor(literal, typed);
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

inline Value max_pool1d_or_pair(const Tensor& input, const Dims& kernel_size, const Dims& stride, const Dims& padding,
                                const Dims& dilation, bool ceil_mode, bool return_indices) {
  const MaxPoolOptions options{.stride = stride, .padding = padding, .dilation = dilation, .ceil_mode = ceil_mode};
  if (return_indices) return result_value(max_pool1d_with_indices(input, kernel_size, options));
  return max_pool1d(input, kernel_size, options);
}

inline Value max_pool2d_or_pair(const Tensor& input, const Dims& kernel_size, const Dims& stride, const Dims& padding,
                                const Dims& dilation, bool ceil_mode, bool return_indices) {
  const MaxPoolOptions options{.stride = stride, .padding = padding, .dilation = dilation, .ceil_mode = ceil_mode};
  if (return_indices) return result_value(max_pool2d_with_indices(input, kernel_size, options));
  return max_pool2d(input, kernel_size, options);
}

inline Tensor adaptive_avg_pool2d_or_keep(const Tensor& input, Value output_size) {
  if (auto* sizes = std::get_if<List>(&output_size); sizes != nullptr && sizes->size() == 2) {
    for (std::size_t i = 0; i < 2; ++i) {
      if (std::holds_alternative<std::monostate>((*sizes)[i])) (*sizes)[i] = input.size(i == 0 ? -2 : -1);
    }
  }
  if (!Converter<Dims>::matches(output_size)) {
    fail("adaptive_avg_pool2d: output_size must be an int, or two of int or None, but is {}", describe(output_size));
  }
  return adaptive_avg_pool2d(input, Converter<Dims>::from(output_size, input.device()));
}

/// None stands for an undefined tensor.
inline std::vector<Tensor> tensor_or_list(const char* name, const Value& value) {
  std::vector<Tensor> tensors;
  for (const Value& item : std::holds_alternative<List>(value) ? std::get<List>(value) : List{value}) {
    const auto* x = std::get_if<Tensor>(&item);
    if (x == nullptr && !std::holds_alternative<std::monostate>(item)) {
      fail("grad: {} must be a tensor or a list of tensors, but holds {}", name, describe(item));
    }
    tensors.push_back(x != nullptr ? *x : Tensor());
  }
  return tensors;
}

inline Value grad_list(const Value& outputs, const Value& inputs, const std::optional<Value>& grad_outputs,
                       std::optional<bool> retain_graph, bool create_graph, std::optional<bool> allow_unused,
                       bool materialize_grads) {
  GradOptions options{.retain_graph = retain_graph,
                      .create_graph = create_graph,
                      .allow_unused = allow_unused,
                      .materialize_grads = materialize_grads};
  if (grad_outputs) options.grad_outputs = tensor_or_list("grad_outputs", *grad_outputs);
  List gradients;
  for (const Tensor& x : grad(tensor_or_list("outputs", outputs), tensor_or_list("inputs", inputs), options)) {
    gradients.push_back(x.defined() ? Value(x) : Value());
  }
  return gradients;
}

}  // namespace weft::frontend
