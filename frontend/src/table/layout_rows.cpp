// The rows of the families create, view and assemble.
#include <frontend/index.h>

#include "table/table.h"
#include "tensor/dtypes.h"
#include "tensor/index_program.h"

namespace weft::frontend {
namespace {

/// Pinning is a hint about transfers, which changes no result.
CreateOptions placing(Maybe<DType> dtype, Device device, bool /*pin_memory*/ = false) {
  return {.dtype = dtype, .device = device};
}

template <Tensor (*create)(const Shape&, const CreateOptions&)>
void add_factory(Table& table, const char* name, const char* summary) {
  table.op(name, summary)
      .form("*size, dtype=None, device=None, pin_memory=False",
            [](const Shape& size, Maybe<DType> dtype, Device device, bool pin) {
              return create(size, placing(dtype, device, pin));
            });
}

template <Tensor (*create)(const Tensor&, const CreateOptions&)>
void add_like(Table& table, const char* name, const char* summary) {
  table.op(name, summary)
      .form("input, *, dtype=None, device=None, pin_memory=False",
            [](In x, Maybe<DType> dtype, Device device, bool pin) { return create(x, placing(dtype, device, pin)); });
}

/// Tensors among the numbers keep their own dtype.
DType inferred_dtype(const Value& data) {
  if (const auto* x = std::get_if<Tensor>(&data)) return x->dtype();
  const auto* rows = std::get_if<List>(&data);
  if (rows == nullptr) return default_dtype(operand_of(data)->number());
  DType dtype = rows->empty() ? DType::Float32 : DType::Bool;
  for (const Value& row : *rows) dtype = promote(dtype, inferred_dtype(row));
  return dtype;
}

Tensor tensor_from(const Value& data, Maybe<DType> dtype, Device device, bool pin) {
  if (const auto* x = std::get_if<Tensor>(&data)) return x->to({.dtype = dtype, .device = device, .copy = true});
  const Literal literal = literal_of("tensor", data);
  return tensor(literal, placing(dtype ? *dtype : inferred_dtype(data), device, pin));
}

void add_create_rows(Table& table) {
  table.family("create");
  table.op("tensor", "A tensor from a number or nested lists of numbers.")
      .form("data, *, dtype=None, device=None, pin_memory=False", tensor_from);
  add_factory<zeros>(table, "zeros", "A tensor of zeros.");
  add_factory<ones>(table, "ones", "A tensor of ones.");
  table.op("full", "A tensor that holds one value.")
      .form("size, fill_value, *, dtype=None, device=None, pin_memory=False",
            [](const Shape& size, Number value, Maybe<DType> dtype, Device device, bool pin) {
              return full(size, value, placing(dtype, device, pin));
            });
  add_factory<empty>(table, "empty", "A tensor to be written to, which holds zeros.");
  add_like<zeros_like>(table, "zeros_like", "Zeros with the input's shape and dtype.");
  add_like<ones_like>(table, "ones_like", "Ones with the input's shape and dtype.");
  table.op("full_like", "One value, with the input's shape and dtype.")
      .form("input, fill_value, *, dtype=None, device=None, pin_memory=False",
            [](In x, Number value, Maybe<DType> dtype, Device device, bool pin) {
              return full_like(x, value, placing(dtype, device, pin));
            });
  add_like<empty_like>(table, "empty_like", "A tensor to be written to, with the input's shape and dtype.");
  table.op("arange", "Values from start up to, but not including, end.")
      .form("start, end, step=1, *, dtype=None, device=None, pin_memory=False",
            [](Number start, Number end, Number step, Maybe<DType> dtype, Device device, bool pin) {
              return arange(start, end, step, placing(dtype, device, pin));
            })
      .form("end, *, step=1, dtype=None, device=None, pin_memory=False",
            [](Number end, Number step, Maybe<DType> dtype, Device device, bool pin) {
              return arange(0, end, step, placing(dtype, device, pin));
            });
  table.op("linspace", "Evenly spaced values from start to end, both included.")
      .form("start, end, steps, *, dtype=None, device=None, pin_memory=False",
            [](Number start, Number end, Int steps, Maybe<DType> dtype, Device device, bool pin) {
              return linspace(start, end, steps, placing(dtype, device, pin));
            });
  table.op("eye", "A matrix with ones on its diagonal and zeros elsewhere.")
      .form("n, m=None, *, dtype=None, device=None, pin_memory=False",
            [](Int n, Maybe<Int> m, Maybe<DType> dtype, Device device, bool pin) {
              return eye(n, m.value_or(n), placing(dtype, device, pin));
            });
  add_factory<rand>(table, "rand", "Uniform random numbers from 0 up to 1.");
  add_factory<randn>(table, "randn", "Standard normal random numbers.");
}

Value no_names(std::string_view name) {
  throw Error("the index names %" + std::string(name) + ", which has no value here");
}

void add_view_rows(Table& table) {
  table.family("view");
  table.op("getitem", "Python's input[index]: a view, or a copy where the index has lists, tensors or masks.")
      .form("input, index", [](In x, Text index) { return Expression(std::string(index)).getitem(x, no_names); });
  table.op("slice", "Every step-th position from start up to end, along one dim.")
      .form("input, dim=0, start=None, end=None, step=1",
            [](In x, Int dim, Maybe<Int> start, Maybe<Int> end, Int step) -> Tensor {
              return x.slice(dim, start, end, step);
            });
  table.op("narrow", "A run of positions along one dim.")
      .form("input, dim, start, length",
            [](In x, Int dim, Int start, Int length) -> Tensor { return x.narrow(dim, start, length); });
  table.op("select", "One position along a dim, without that dim.")
      .form("input, dim, index", [](In x, Int dim, Int index) -> Tensor { return x.select(dim, index); });
  table.op("view", "The same memory under another shape or dtype.")
      .form("input, *size", [](In x, const Shape& size) -> Tensor { return x.view(size); })
      .form("input, dtype", [](In x, DType dtype) -> Tensor { return x.view(dtype); });
  table.op("reshape", "The same elements under another shape: a view where the strides allow, and else a copy.")
      .form("input, *shape", [](In x, const Shape& shape) -> Tensor { return x.reshape(shape); });
  table.op("flatten", "Merges a run of dims into one.")
      .form("input, start_dim=0, end_dim=-1", [](In x, Int start, Int end) -> Tensor { return x.flatten(start, end); });
  table.op("squeeze", "Drops dims of size 1.")
      .form("input", [](In x) -> Tensor { return x.squeeze(); })
      .form("input, *dim", [](In x, const Dims& dim) -> Tensor { return x.squeeze(dim); });
  table.op("unsqueeze", "Inserts a dim of size 1.").form("input, dim", [](In x, Int dim) -> Tensor {
    return x.unsqueeze(dim);
  });
  table.op("expand", "Repeats dims of size 1 without copying.")
      .form("input, *size", [](In x, const Shape& size) -> Tensor { return x.expand(size); });
  table.op("permute", "Reorders the dims.").form("input, *dims", [](In x, const Shape& dims) -> Tensor {
    return x.permute(dims);
  });
  table.op("transpose", "Swaps two dims.").form("input, dim0, dim1", [](In x, Int a, Int b) -> Tensor {
    return x.transpose(a, b);
  });
  table.op("t", "Transposes a matrix.").form("input", [](In x) -> Tensor { return x.t(); });
  table.op("unfold", "Sliding windows along a dim, as a new last dim.")
      .form("input, dimension, size, step",
            [](In x, Int dim, Int size, Int step) -> Tensor { return x.unfold(dim, size, step); });
  table.op("unbind", "Every position along a dim, each without that dim.")
      .form("input, dim=0", [](In x, Int dim) -> std::vector<Tensor> { return x.unbind(dim); });
  table.op("split", "Cuts a dim into parts of one size, or of the listed sizes.")
      .form("tensor, split_size_or_sections, dim=0",
            [](In x, Int size, Int dim) -> std::vector<Tensor> { return x.split(size, dim); })
      .form("tensor, split_size_or_sections, dim=0",
            [](In x, const Shape& sizes, Int dim) -> std::vector<Tensor> { return x.split(sizes, dim); });
  table.op("chunk", "Cuts a dim into at most the given number of equal parts, of which the last may be smaller.")
      .form("input, chunks, dim=0",
            [](In x, Int chunks, Int dim) -> std::vector<Tensor> { return x.chunk(chunks, dim); });
  table.op("real", "The real parts.").form("input", [](In x) -> Tensor { return x.real(); });
  table.op("imag", "The imaginary parts.").form("input", [](In x) -> Tensor { return x.imag(); });
  table.op("view_as_real", "Complex numbers as a last dim of two reals.").form("input", [](In x) -> Tensor {
    return x.view_as_real();
  });
  table.op("view_as_complex", "A last dim of two reals as complex numbers.").form("input", [](In x) -> Tensor {
    return x.view_as_complex();
  });
}

void add_join_rows(Table& table) {
  using Tensors = const std::vector<Tensor>&;
  table.op("cat", "Joins tensors along a dim that they have.")
      .form("tensors, dim=0, *, out=None",
            [](Tensors tensors, Int dim, Maybe<Tensor> out) { return cat(tensors, dim, {.out = out}); });
  table.op("stack", "Joins tensors of one shape along a new dim.").form("tensors, dim=0", stack);
  table.op("concat_nd", "Merges a row-major grid of like tiles, and strips paddings from the high end of each dim.")
      .form("inputs, num_concats, paddings=[]", concat_nd);
  table.op("split_nd", "Pads the high end of each dim with zeros, and cuts the result into a grid of tiles.")
      .form("input, num_splits, paddings=[]", split_nd);
}

void add_rearrange_rows(Table& table) {
  table.op("pad", "Extends or crops both ends of the last dims, the last dim first.")
      .form(R"(input, pad, mode="constant", value=None)",
            [](In x, const Shape& amounts, Text mode, Maybe<Number> value) {
              return pad(x, amounts, {.mode = mode, .value = value});
            });
  table.op("flip", "Reverses dims.").form("input, *dims", flip);
  table.op("roll", "Shifts elements along dims, and wraps them around.")
      .form("input, shifts, dims=None",
            [](In x, const Dims& shifts, Maybe<Dims> dims) { return roll(x, shifts, dims.value_or(Dims{})); });
  table.op("repeat", "Tiles the whole tensor.").form("input, *repeats", repeat);
  table.op("repeat_interleave", "Repeats each element in place. With counts alone, it repeats their positions.")
      .form("input, repeats, dim=None, *, output_size=None",
            [](In x, In repeats, Maybe<Int> dim, Maybe<Int> size) {
              return repeat_interleave(x, repeats, {.dim = dim, .output_size = size});
            })
      .form("input, repeats, dim=None, *, output_size=None",
            [](In x, Int repeats, Maybe<Int> dim, Maybe<Int> size) {
              return repeat_interleave(x, repeats, {.dim = dim, .output_size = size});
            })
      .form("repeats, *, output_size=None", [](In repeats, Maybe<Int> size) {
        return arange(repeats.size(0), placing(repeats.dtype(), repeats.device()))
            .repeat_interleave(repeats, {.output_size = size});
      });
  table.op_with_in_place("tril", "Zeroes what lies above a diagonal.")
      .form("input, diagonal=0", [](In x, Int diagonal) { return tril(x, diagonal); });
  table.op_with_in_place("triu", "Zeroes what lies below a diagonal.")
      .form("input, diagonal=0", [](In x, Int diagonal) { return triu(x, diagonal); });
}

// Transfers are ordered with all other work, so non_blocking changes nothing.
void add_copy_rows(Table& table) {
  table.op("clone", "A copy.").form("input", clone);
  table.op("contiguous", "The input if it is row-major, and else a copy that is.").form("input", contiguous);
  table.op("to", "The input with another dtype or on another device.")
      .form("input, dtype, non_blocking=False, copy=False",
            [](In x, DType dtype, bool, bool copy) { return x.to({.dtype = dtype, .copy = copy}); })
      .form("input, other, non_blocking=False, copy=False",
            [](In x, In other, bool, bool copy) {
              return x.to({.dtype = other.dtype(), .device = other.device(), .copy = copy});
            })
      .form("input, device=None, dtype=None, non_blocking=False, copy=False",
            [](In x, Device device, Maybe<DType> dtype, bool, bool copy) {
              return x.to({.dtype = dtype, .device = device, .copy = copy});
            });
  table.op("setitem", "Python's input[index] = value.")
      .form("input, index, value", [](In x, Text index, const Value& value) {
        Expression(std::string(index)).setitem(x, value, no_names);
        return Value();
      });
  table.op("copy_", "Writes src, converted and broadcast, over the input.")
      .form("input, src, non_blocking=False", [](In x, Either src, bool) { return copy_(x, src); });
  table.op("fill_", "Writes one value over the input.").form("input, value", fill_);
}

}  // namespace

void add_layout_rows(Table& table) {
  add_create_rows(table);
  add_view_rows(table);
  table.family("assemble");
  add_join_rows(table);
  add_rearrange_rows(table);
  add_copy_rows(table);
}

}  // namespace weft::frontend
