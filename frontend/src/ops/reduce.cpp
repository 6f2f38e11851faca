// Sums, products, extremes and their positions.
#include <limits>

#include "gradient/rules.h"
#include "ops/reduction.h"

namespace weft {

using namespace frontend;

namespace {

Tensor accumulate(const char* op, Combiner combiner, const Tensor& input, const SumOptions& options) {
  const DType dtype = options.dtype.value_or(is_integral(input.dtype()) ? DType::Int64 : input.dtype());
  if (combiner == Combiner::Product) check_dtype(op, dtype, kReal);
  if (dtype == DType::Bool) combiner = combiner == Combiner::Sum ? Combiner::Max : Combiner::Min;
  const Reduction reduce(op, input, options.dim, options.keepdim);
  return reduce.result(reduce(combiner, node_as(input, dtype)), dtype);
}

/// Ties share the gradient. If the result is NaN, the NaNs share it, or with `spreads_nan` every element gets NaN.
Tensor extreme(const char* op, Combiner combiner, const Tensor& input, const ReduceOptions& options, bool spreads_nan) {
  check_dtype(op, input.dtype(), kReal);
  const Reduction reduce(op, input, options.dim, options.keepdim);
  reduce.require_elements();
  const Expr x = node_of(input);
  const Expr value = reduce(combiner, x);
  if (!spreads_nan) return reduce.result(value, input.dtype());
  const auto rule = [axes = reduce.axes()](const Expr& g, const Expr& x, const Expr& y) {
    const Expr ties = (x == y).to(widened(x.dtype()));
    return g.to(ties.dtype()) / fold(Combiner::Sum, ties, axes) * ties;
  };
  return reduce.result(with_rule(value, rule, x), input.dtype());
}

/// The index is that of the first element to attain the extreme, and that element alone has the gradient.
ValuesIndices located_extreme(const char* op, Combiner combiner, const Tensor& input, std::int64_t dim, bool keepdim) {
  check_dtype(op, input.dtype(), kReal);
  const Reduction reduce(op, input, dim, keepdim);
  reduce.require_elements();
  if (input.dim() == 0) return {input.clone(), zeros_like(input, {.dtype = DType::Int64})};
  const Expr x = node_of(input);
  const Expr values = reduce(combiner, x);
  const Expr index = positions(x.shape(), axis_of(op, dim, input));
  const Expr candidates = choose(attains(x, values), index, like(index, std::numeric_limits<std::int64_t>::max()));
  const Expr first = reduce(Combiner::Min, candidates);
  const auto rule = [axis = reduce.axes()[0]](const Expr& g, const Expr& x, const Expr& first) {
    return std::array{choose(positions(x.shape(), axis) == first, g, like(g, 0)), first};
  };
  return {reduce.result(with_rule(values, rule, x, first), input.dtype()), reduce.result(first, DType::Int64)};
}

Tensor position_of_extreme(const char* op, Combiner combiner, const Tensor& input, const OneDimOptions& options) {
  check_dtype(op, input.dtype(), kNumeric);
  if (options.dim) return located_extreme(op, combiner, input, *options.dim, options.keepdim).indices;
  const Tensor index = located_extreme(op, combiner, input.flatten(), 0, false).indices;
  return options.keepdim ? index.view(Shape(input.shape().size(), 1)).clone() : index;
}

Tensor truth(const char* op, Combiner combiner, const Tensor& input, const ReduceOptions& options) {
  // Unlike other reductions, these take an empty list of dims to mean none.
  if (options.dim.given == Dims::Given::List && options.dim.empty()) {
    return truth(op, combiner, input.unsqueeze(0), {.dim = 0});
  }
  const DType dtype = input.dtype() == DType::UInt8 ? DType::UInt8 : DType::Bool;
  const Reduction reduce(op, input, options.dim, options.keepdim);
  return reduce.result(reduce(combiner, node_as(input, DType::Bool)), dtype);
}

/// The input in `dtype`, with 0 for each NaN. As in PyTorch, a NaN's gradient is a product with 0.
Expr without_nans(const Tensor& input, DType dtype) {
  const Expr x = node_as(input, dtype);
  const auto rule = [](const Expr& g, const Expr& x) { return g * (x == x).to(g.dtype()); };
  return with_rule(choose(is_nan(x), like(x, 0), x), rule, x);
}

}  // namespace

Tensor sum(const Tensor& input, const SumOptions& options) { return accumulate("sum", Combiner::Sum, input, options); }
Tensor prod(const Tensor& input, const SumOptions& options) {
  return accumulate("prod", Combiner::Product, input, options);
}

Tensor nansum(const Tensor& input, const SumOptions& options) {
  check_dtype("nansum", input.dtype(), kReal);
  if (is_integral(input.dtype())) return accumulate("nansum", Combiner::Sum, input, options);
  const DType dtype = options.dtype.value_or(input.dtype());
  check_dtype("nansum", dtype, kFloat);
  const Reduction reduce("nansum", input, options.dim, options.keepdim);
  return reduce.result(reduce(Combiner::Sum, without_nans(input, dtype)), dtype);
}

Tensor nanmean(const Tensor& input, const SumOptions& options) {
  const DType dtype = options.dtype.value_or(input.dtype());
  for (const DType each : {input.dtype(), dtype}) check_dtype("nanmean", each, kFloat);
  const Reduction reduce("nanmean", input, options.dim, options.keepdim);
  const Expr x = node_of(input);
  const Expr total = reduce(Combiner::Sum, without_nans(input, dtype).to(widened(dtype)));
  return reduce.result(total / reduce(Combiner::Sum, (x == x).to(DType::Int64)).to(total.dtype()), dtype);
}

Tensor count_nonzero(const Tensor& input, const CountOptions& options) {
  return accumulate("count_nonzero", Combiner::Sum, input.to(DType::Bool), {.dim = options.dim});
}

Tensor amax(const Tensor& input, const ReduceOptions& options) {
  return extreme("amax", Combiner::Max, input, options, true);
}
Tensor amin(const Tensor& input, const ReduceOptions& options) {
  return extreme("amin", Combiner::Min, input, options, true);
}
Tensor max(const Tensor& input) { return extreme("max", Combiner::Max, input, {}, false); }
Tensor min(const Tensor& input) { return extreme("min", Combiner::Min, input, {}, false); }
Tensor max(const Tensor& input, const Tensor& other) { return maximum(input, other); }
Tensor min(const Tensor& input, const Tensor& other) { return minimum(input, other); }

ValuesIndices max(const Tensor& input, const OneDimOptions& options) {
  return located_extreme("max", Combiner::Max, input, required_dim("max", options.dim), options.keepdim);
}
ValuesIndices min(const Tensor& input, const OneDimOptions& options) {
  return located_extreme("min", Combiner::Min, input, required_dim("min", options.dim), options.keepdim);
}

Tensor argmax(const Tensor& input, const OneDimOptions& options) {
  return position_of_extreme("argmax", Combiner::Max, input, options);
}
Tensor argmin(const Tensor& input, const OneDimOptions& options) {
  return position_of_extreme("argmin", Combiner::Min, input, options);
}

Tensor any(const Tensor& input, const ReduceOptions& options) { return truth("any", Combiner::Max, input, options); }
Tensor all(const Tensor& input, const ReduceOptions& options) { return truth("all", Combiner::Min, input, options); }

}  // namespace weft
