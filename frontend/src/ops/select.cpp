// Ops that read or write at positions that tensors give.
#include <weft/functions.h>

#include <algorithm>

#include "gradient/rules.h"
#include "ops/along.h"
#include "tensor/indexing.h"

namespace weft {

using namespace frontend;

namespace {

void check_index(const char* op, const Tensor& input, const Tensor& index) {
  check_same_device(op, input, index);
  if (index.dtype() == DType::Int64 || index.dtype() == DType::Int32) return;
  fail("{}: the index must be int64 or int32, but is {}", op, name_of(index.dtype()));
}

/// The index has the rank of x, and is no larger on any axis but `free_axis`.
void check_within(const char* op, const Tensor& index, const char* name, const Tensor& x,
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

Expr positions_in(const char* op, const Tensor& input, std::size_t axis, const Tensor& index) {
  return checked_indices(op, Op::CheckIndex, node_at_least_1d(index, DType::Int64), at_least_1d(input.shape())[axis]);
}

Tensor scattered(const char* op, const Tensor& input, std::int64_t dim, const Tensor& index, const Operand& src,
                 std::optional<std::string_view> reduce) {
  const std::size_t axis = axis_of(op, dim, input);
  const DType dtype = input.dtype();
  if (reduce && reduce != "add" && reduce != "multiply")
    fail(R"({}: reduce must be "add" or "multiply", but is "{}")", op, *reduce);
  if (src.is_tensor()) check_same_dtype(op, "src", src.tensor(), input);
  if (index.numel() == 0) return with_rank_of(input, node_of(input), dtype);
  check_index(op, input, index);
  check_within(op, index, "the input", input, axis);
  if (src.is_tensor()) {
    check_same_device(op, input, src.tensor());
    check_within(op, index, "src", src.tensor(), std::nullopt);
  }

  const Expr at = for_each_part(positions_in(op, input, axis, index), dtype);
  const Expr values = src.is_tensor()
                          ? view_node(node_at_least_1d(src.tensor(), dtype), whole_axes(at.shape()))
                          : Expr(filled(fitting(op, src.number(), dtype), dtype, at_least_1d(index.shape())));
  // Half precision rounds once, at the end.
  const DType working = !reduce                ? storage_dtype(dtype)
                        : dtype == DType::Bool ? DType::Int64
                                               : storage_dtype(widened(dtype));
  const Expr base = node_at_least_1d(input, dtype).to(working);
  if (!reduce) return with_rank_of(input, engine::scatter(base, axis, at, values), dtype);
  if (reduce == "multiply") check_dtype(op, dtype, kReal);
  return with_rank_of(input, engine::scatter(base, axis, at, values.to(working), reduce == "add" ? Op::Add : Op::Mul),
                      dtype);
}

}  // namespace

Tensor gather(const Tensor& input, Int dim, const Tensor& index) {
  const std::size_t axis = axis_of("gather", dim, input);
  const DType dtype = input.dtype();
  if (index.numel() == 0) {
    return make_tensor(with_zero_gradient(filled(0, dtype, index.shape()), Expr(node_of(input))), dtype,
                       input.device());
  }
  check_index("gather", input, index);
  check_within("gather", index, "the input", input, axis);
  const Expr at = for_each_part(positions_in("gather", input, axis, index), dtype);
  return with_rank_of(index, pick(node_at_least_1d(input, dtype), axis, at), dtype);
}

Tensor scatter(const Tensor& input, Int dim, const Tensor& index, const Operand& src, const ScatterOptions& options) {
  Tensor result = scattered("scatter", input, dim, index, src, options.reduce);
  if (!options.reduce || !result.requires_grad()) return result;
  const Expr value = node_of(result);
  return make_tensor(without_gradient(value, "scatter with reduce has no gradient; use scatter_add", value),
                     result.dtype(), result.device());
}

Tensor scatter_add(const Tensor& input, Int dim, const Tensor& index, const Tensor& src) {
  return scattered("scatter_add", input, dim, index, src, "add");
}

Tensor index_select(const Tensor& input, Int dim, const Tensor& index) {
  const std::size_t axis = axis_of("index_select", dim, input);
  check_index("index_select", input, index);
  if (index.dim() > 1 || (input.dim() == 0 && index.numel() != 1)) {
    fail("index_select: the index must be a vector, of one element for an input of rank 0, but has shape {}",
         to_string(index.shape()));
  }
  const Expr x = node_at_least_1d(input, input.dtype());
  Shape shape = x.shape();
  shape[axis] = index.numel();
  const Expr at = placed(positions_in("index_select", input, axis, index), shape, axis);
  return with_rank_of(input, pick(x, axis, at), input.dtype());
}

Tensor nonzero(const Tensor& input) {
  const Shape& shape = input.shape();
  Expr rest = true_positions(node_as(input, DType::Bool), input.device());
  const std::int64_t count = rest.shape()[0];
  if (count == 0 || shape.empty())
    return zeros({count, input.dim()}, {.dtype = DType::Int64, .device = input.device()});
  std::vector<NodePtr> columns(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; rest = rest / shape[axis]) {
    columns[axis] = placed(axis == 0 ? rest : rest % shape[axis], {count, 1}, 0);
  }
  return make_tensor(engine::concatenate(columns, 1), DType::Int64, input.device(), {1, count});
}

std::vector<Tensor> nonzero_tuple(const Tensor& input) {
  return nonzero(input.view(at_least_1d(input.shape()))).unbind(1);
}

}  // namespace weft
