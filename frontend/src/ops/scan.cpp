// Running results along a dim, and differences.
#include <weft/functions.h>

#include "ops/along.h"

namespace weft {

using namespace frontend;

namespace {

Tensor accumulate(const char* op, Combiner combiner, const Tensor& input, const AlongOptions& options) {
  const std::size_t axis = axis_of(op, required_dim(op, options.dim), input);
  const DType dtype = options.dtype.value_or(is_integral(input.dtype()) ? DType::Int64 : input.dtype());
  const Expr x = node_at_least_1d(input, dtype);
  if (input.dim() == 0 || input.numel() == 0) return with_rank_of(input, x, dtype);
  check_dtype(op, dtype, kNumeric | kComplex);
  if (!is_complex(dtype) || combiner == Combiner::Sum)
    return with_rank_of(input, engine::scan(combiner, {x}, axis), dtype);
  const Parts z = parts_of(x);
  return with_rank_of(input,
                      join({engine::scan(Combiner::ComplexProductReal, {z.real, z.imag}, axis),
                            engine::scan(Combiner::ComplexProductImaginary, {z.real, z.imag}, axis)}),
                      dtype);
}

/// The index is that of the latest element to attain the running extreme.
ValuesIndices running_extreme(const char* op, Combiner combiner, const Tensor& input, std::int64_t dim) {
  const std::size_t axis = axis_of(op, dim, input);
  check_dtype(op, input.dtype(), kReal);
  const Expr x = node_at_least_1d(input, input.dtype());
  const Expr values = engine::scan(combiner, {x}, axis);
  const Expr index = positions(x.shape(), axis);
  const Expr indices = engine::scan(Combiner::Max, {choose(attains(x, values), index, like(index, 0))}, axis);
  return {with_rank_of(input, values, input.dtype()), with_rank_of(input, indices, DType::Int64)};
}

Tensor checked_edge(const char* name, const Operand& argument, const Tensor& input, std::size_t axis) {
  Tensor edge = tensor_argument("diff", name, argument);
  Shape shape = edge.shape();
  if (shape.size() == input.shape().size()) shape[axis] = input.shape()[axis];
  if (shape != input.shape()) {
    fail("diff: {} has shape {}, but must match the input's shape {} except on dim {}", name, to_string(edge.shape()),
         to_string(input.shape()), axis);
  }
  return edge;
}

}  // namespace

Tensor diff(const Tensor& input, const DiffOptions& options) {
  constexpr std::int64_t kMaxOrder = std::int64_t{1} << 20;
  const std::size_t axis = existing_axis("diff", options.dim, input);
  if (options.n < 0) fail("diff: the order n must not be negative, but is {}", options.n);
  std::vector<Tensor> pieces;
  if (options.prepend) pieces.push_back(checked_edge("prepend", *options.prepend, input, axis));
  pieces.push_back(input);
  if (options.append) pieces.push_back(checked_edge("append", *options.append, input, axis));
  if (options.n == 0) return input.clone();

  Tensor x = pieces.size() == 1 ? input : cat(pieces, options.dim);
  if (options.n >= x.shape()[axis] || x.numel() == 0) {
    return x.slice(options.dim, options.n).clone();
  }
  if (options.n > kMaxOrder) fail("diff: the order {} is above the limit of {}", options.n, kMaxOrder);
  for (std::int64_t order = 0; order < options.n; ++order) {
    const Tensor later = x.slice(options.dim, 1);
    const Tensor earlier = x.slice(options.dim, 0, -1);
    x = x.dtype() == DType::Bool ? later ^ earlier : later - earlier;
  }
  return x;
}

Tensor cumsum(const Tensor& input, const AlongOptions& options) {
  return accumulate("cumsum", Combiner::Sum, input, options);
}
Tensor cumprod(const Tensor& input, const AlongOptions& options) {
  return accumulate("cumprod", Combiner::Product, input, options);
}

ValuesIndices cummax(const Tensor& input, Int dim) { return running_extreme("cummax", Combiner::Max, input, dim); }
ValuesIndices cummin(const Tensor& input, Int dim) { return running_extreme("cummin", Combiner::Min, input, dim); }

Tensor logcumsumexp(const Tensor& input, Int dim) {
  const std::size_t axis = axis_of("logcumsumexp", dim, input);
  check_dtype("logcumsumexp", input.dtype(), kFloat);
  return with_rank_of(input, engine::scan(Combiner::LogSumExp, {node_at_least_1d(input, input.dtype())}, axis),
                      input.dtype());
}

Tensor linear_scan(const Tensor& input, const Tensor& b, Int dim, const LinearScanOptions& options) {
  // Broadcasting comes before promotion, so a tensor of rank 0 counts like any other.
  const Shape shape = broadcast_shapes("linear_scan", input.shape(), b.shape());
  check_same_device("linear_scan", input, b);
  if (shape.empty()) fail("linear_scan: tensors of rank 0 have no dim {}", dim);
  const std::size_t axis = axis_of("linear_scan", dim, shape.size());
  const DType dtype = promote(input.dtype() == DType::Bool ? DType::Int64 : input.dtype(), b.dtype());
  check_dtype("linear_scan", dtype, kNumeric);
  const auto in_order = [&](const Expr& x) { return options.reverse ? reversed(x, axis) : x; };
  const auto operand = [&](const Tensor& x) { return in_order(engine::broadcast(node_as(x, dtype), shape)); };
  return make_tensor(in_order(engine::scan(Combiner::Linear, {operand(input), operand(b)}, axis)), dtype, b.device());
}

}  // namespace weft
