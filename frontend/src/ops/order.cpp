// Sorting, medians, and searching what is sorted.
#include <weft/functions.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "gradient/rules.h"
#include "ops/reduction.h"
#include "tensor/strides.h"

namespace weft {

using namespace frontend;

namespace {

ValuesIndices first_in_order(const Tensor& input, std::size_t axis, std::int64_t count, bool descending,
                             const Strides& strides) {
  if (input.dim() == 0) return {input.clone(), zeros_like(input, {.dtype = DType::Int64})};
  const Expr x = node_of(input);
  const std::size_t last = x.rank() - 1;
  const engine::NodeList sorted = engine::sort(moved_axis(x, axis, last), count, descending);
  return {with_rank_of(input, moved_axis(sorted[engine::Sort::kValues], last, axis), input.dtype(), strides),
          with_rank_of(input, moved_axis(sorted[engine::Sort::kPositions], last, axis), DType::Int64, strides)};
}

bool searches_right(const SearchOptions& options) {
  if (!options.side) return options.right.value_or(false);
  if (options.side != "left" && options.side != "right") {
    fail(R"(searchsorted: side must be "left" or "right", but is "{}")", *options.side);
  }
  if (options.side == "left" && options.right == true) fail(R"(searchsorted: side is "left", but right is true)");
  return options.side == "right";
}

Tensor in_sorted_order(const Tensor& sequence, const SearchOptions& options) {
  if (!options.sorter) return sequence;
  const Tensor sorter = tensor_argument("searchsorted", "sorter", *options.sorter);
  if (sorter.dtype() != DType::Int64 || sorter.shape() != sequence.shape()) {
    fail("searchsorted: sorter must be int64 with the sequence's shape {}, but is {} with shape {}",
         to_string(sequence.shape()), name_of(sorter.dtype()), to_string(sorter.shape()));
  }
  return sequence.gather(-1, sorter);
}

/// A binary search in which every element takes the same number of steps, so that it unrolls and vectorises.
Expr insertion_points(const Expr& sequence, const Expr& values, bool right) {
  Expr low = filled(0, DType::Int64, values.shape());
  std::int64_t length = sequence.shape().back();
  if (length == 0) return low;
  const auto bounds_value = [&](const Expr& position) {
    const Expr element = pick(sequence, sequence.rank() - 1, position);
    return right ? element > values : element >= values;
  };
  for (; length > 1; length -= length / 2) {
    const Expr middle = low + length / 2;
    low = choose(bounds_value(middle), low, middle);
  }
  return choose(bounds_value(low), low, low + 1);
}

Tensor searched(const char* op, const Tensor& input, const Operand& values, const SearchOptions& options) {
  const std::vector<Operand> both{input, values};
  const DType dtype = result_type(both);
  const Tensor sought =
      values.is_tensor() ? values.tensor() : make_tensor(filled(values.number(), dtype, {}), dtype, input.device());
  check_same_device(op, input, sought);
  check_dtype(op, dtype, sought.numel() > 0 ? kNumeric : kReal);
  const Shape& shape = input.shape();
  if (shape.empty() || (shape.size() > 1 && (sought.dim() != input.dim() ||
                                             !std::equal(shape.begin(), shape.end() - 1, sought.shape().begin())))) {
    fail(
        "searchsorted: the sequence must be a vector or match the values except on the last dim, but the shapes are {} "
        "and {}",
        to_string(shape), to_string(sought.shape()));
  }
  if (options.out_int32 && shape.back() >= std::numeric_limits<std::int32_t>::max()) {
    fail("{}: positions in a sequence of {} do not fit int32", op, shape.back());
  }
  const DType result = options.out_int32 ? DType::Int32 : DType::Int64;
  const Expr points = insertion_points(node_as(in_sorted_order(input, options), dtype), node_as(sought, dtype),
                                       searches_right(options));
  return make_tensor(points.to(result), result, input.device());
}

ValuesIndices sorted(const char* op, const Tensor& input, const SortOptions& options) {
  const std::size_t axis = axis_of(op, options.dim, input);
  check_dtype(op, input.dtype(), kReal);
  return first_in_order(input, axis, at_least_1d(input.shape())[axis], options.descending, preserved_strides(input));
}

/// That of the first NaN, or else that of the lower middle element of a stable sort. The axis stays, with size 1.
Expr median_position(const Expr& x, std::size_t axis) {
  const std::int64_t size = x.shape()[axis];
  const std::int64_t middle = (size - 1) / 2;
  const std::size_t last = x.rank() - 1;
  const Expr order = engine::argsort(moved_axis(x, axis, last), middle + 1, false);
  Expr position = moved_axis(engine::slice(order, last, middle, 1), last, axis);
  if (!is_floating(x.dtype())) return position;
  const Expr own = positions(x.shape(), axis);
  const Expr first_nan = fold(Combiner::Min, choose(is_nan(x), own, like(own, size)), {axis});
  return choose(first_nan < size, first_nan, position);
}

}  // namespace

ValuesIndices sort(const Tensor& input, const SortOptions& options) { return sorted("sort", input, options); }
Tensor argsort(const Tensor& input, const SortOptions& options) { return sorted("argsort", input, options).indices; }

ValuesIndices topk(const Tensor& input, Int k, const TopkOptions& options) {
  const std::size_t axis = axis_of("topk", options.dim, input);
  check_dtype("topk", input.dtype(), kNumeric);
  const std::int64_t size = at_least_1d(input.shape())[axis];
  if (k < 0 || k > size) fail("topk: k must be from 0 to {}, the size of dim {}, but is {}", size, axis, k);
  return first_in_order(input, axis, k, options.largest, {});
}

Tensor median(const Tensor& input) {
  check_dtype("median", input.dtype(), kNumeric);
  const Expr x = reshaped(node_of(input), {input.numel()});
  const Expr value = input.numel() == 0 ? Expr(filled(NAN, input.dtype(), {1})) : pick(x, 0, median_position(x, 0));
  const auto shared_by_ties = [](const Expr& g, const Expr& x, const Expr& y) {
    const Expr ties = attains(x, y);
    const Expr share = g.to(widened(g.dtype())) / fold(Combiner::Sum, ties.to(widened(g.dtype())), {0});
    return choose(ties, share, like(share, 0));
  };
  return make_tensor(reshaped(with_rule(value, shared_by_ties, x), {}), input.dtype(), input.device());
}

ValuesIndices median(const Tensor& input, const OneDimOptions& options) {
  const std::int64_t dim = required_dim("median", options.dim);
  const Reduction reduce("median", input, dim, options.keepdim);
  reduce.require_elements();
  if (input.dim() == 0) return {input.clone(), zeros_like(input, {.dtype = DType::Int64})};
  check_dtype("median", input.dtype(), kNumeric);
  const std::size_t axis = reduce.axes()[0];
  const Expr x = node_of(input);
  const Expr position = median_position(x, axis);
  return {reduce.result(pick(x, axis, position), input.dtype()), reduce.result(position, DType::Int64)};
}

Tensor searchsorted(const Tensor& input, const Operand& values, const SearchOptions& options) {
  return searched("searchsorted", input, values, options);
}

Tensor bucketize(const Operand& input, const Tensor& boundaries, const BucketizeOptions& options) {
  if (boundaries.dim() != 1)
    fail("bucketize: the boundaries must be a vector, but have shape {}", to_string(boundaries.shape()));
  return searched("bucketize", boundaries, input, {.out_int32 = options.out_int32, .right = options.right});
}

}  // namespace weft
