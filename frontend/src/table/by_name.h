// What ops.def's `[calls NAME]` calls where C++ has no such function. Only the generated table includes this.
#pragma once

#include <engine/check.h>
#include <frontend/index.h>
#include <weft/functions.h>
#include <weft/gradients.h>

#include <algorithm>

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

inline Value wanted_parts(const Unique& parts, bool with_inverse, bool with_counts) {
  List wanted{parts.values};
  if (with_inverse) wanted.emplace_back(parts.inverse);
  if (with_counts) wanted.emplace_back(parts.counts);
  return wanted.size() == 1 ? wanted[0] : Value(wanted);
}

inline Value unique_parts(const Tensor& input, bool /*sorted*/, bool with_inverse, bool with_counts,
                          std::optional<Int> dim) {
  if (!with_inverse && !with_counts) return unique(input, {.dim = dim});
  return wanted_parts(unique_all(input, {.dim = dim}), with_inverse, with_counts);
}

inline Value unique_consecutive_parts(const Tensor& input, bool with_inverse, bool with_counts,
                                      std::optional<Int> dim) {
  return wanted_parts(unique_consecutive_all(input, {.dim = dim}), with_inverse, with_counts);
}

inline std::string subscripts_of(const Value& sublist) {
  const auto* items = std::get_if<List>(&sublist);
  if (items == nullptr)
    fail("einsum: expected an equation, or a list after each operand, but got {}", describe(sublist));
  std::string subscripts;
  for (const Value& item : *items) {
    const auto* text = std::get_if<std::string>(&item);
    const auto* number = std::get_if<std::int64_t>(&item);
    if (text != nullptr && *text == "...") {
      subscripts += *text;
    } else if (number != nullptr && *number >= 0 && *number < 52) {
      subscripts += static_cast<char>(*number < 26 ? 'A' + *number : 'a' + *number - 26);
    } else {
      fail(R"(einsum: a subscript must be "..." or a number from 0 to 51, but is {})", describe(item));
    }
  }
  return subscripts;
}

inline Tensor einsum_of_sublists(const Value& arguments) {
  const auto* items = std::get_if<List>(&arguments);
  if (items == nullptr) fail("einsum: the equation is missing");
  std::string equation;
  std::vector<Tensor> operands;
  for (std::size_t i = 0; i + 1 < items->size(); i += 2) {
    const auto* operand = std::get_if<Tensor>(&(*items)[i]);
    if (operand == nullptr) fail("einsum: give an equation and tensors, or a list of subscripts after each tensor");
    operands.push_back(*operand);
    equation += (i == 0 ? "" : ",") + subscripts_of((*items)[i + 1]);
  }
  if (items->size() % 2 == 1) equation += "->" + subscripts_of(items->back());
  return einsum(equation, operands);
}

inline Tensor tensordot_over(const Tensor& a, const Tensor& b, const Value& dims) {
  if (const auto* x = std::get_if<Tensor>(&dims); x != nullptr && is_integer(x->dtype())) {
    if (x->numel() == 1) return tensordot(a, b, x->item<std::int64_t>());
    const auto row = [&](int i) { return Dims(x->select(0, i).to(DType::Int64).to_vector<std::int64_t>()); };
    if (x->dim() == 2 && x->size(0) == 2) return tensordot(a, b, row(0), row(1));
  }
  const auto* pair = std::get_if<List>(&dims);
  if (pair == nullptr || pair->size() != 2 || !std::ranges::all_of(*pair, Converter<Dims>::matches)) {
    fail("tensordot: dims must be a count or two lists of dims, but is {}", describe(dims));
  }
  return tensordot(a, b, Converter<Dims>::from((*pair)[0], a.device()), Converter<Dims>::from((*pair)[1], a.device()));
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
