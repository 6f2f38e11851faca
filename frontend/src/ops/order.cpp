// Sorting, and searching what is sorted.
#include <weft/functions.h>

#include <algorithm>
#include <limits>

#include "ops/along.h"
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

}  // namespace

ValuesIndices sort(const Tensor& input, const SortOptions& options) {
  const std::size_t axis = axis_of("sort", options.dim, input);
  check_dtype("sort", input.dtype(), kReal);
  return first_in_order(input, axis, at_least_1d(input.shape())[axis], options.descending, preserved_strides(input));
}

ValuesIndices topk(const Tensor& input, Int k, const TopkOptions& options) {
  const std::size_t axis = axis_of("topk", options.dim, input);
  check_dtype("topk", input.dtype(), kNumeric);
  const std::int64_t size = at_least_1d(input.shape())[axis];
  if (k < 0 || k > size) fail("topk: k must be from 0 to {}, the size of dim {}, but is {}", size, axis, k);
  return first_in_order(input, axis, k, options.largest, {});
}

Tensor searchsorted(const Tensor& input, const Operand& values, const SearchOptions& options) {
  const std::vector<Operand> both{input, values};
  const DType dtype = result_type(both);
  const Tensor sought =
      values.is_tensor() ? values.tensor() : make_tensor(filled(values.number(), dtype, {}), dtype, input.device());
  check_same_device("searchsorted", input, sought);
  check_dtype("searchsorted", dtype, sought.numel() > 0 ? kNumeric : kReal);
  const Shape& shape = input.shape();
  if (shape.empty() || (shape.size() > 1 && (sought.dim() != input.dim() ||
                                             !std::equal(shape.begin(), shape.end() - 1, sought.shape().begin())))) {
    fail(
        "searchsorted: the sequence must be a vector or match the values except on the last dim, but the shapes are {} "
        "and {}",
        to_string(shape), to_string(sought.shape()));
  }
  if (options.out_int32 && shape.back() >= std::numeric_limits<std::int32_t>::max()) {
    fail("searchsorted: positions in a sequence of {} do not fit int32", shape.back());
  }
  const DType result = options.out_int32 ? DType::Int32 : DType::Int64;
  const Expr points = insertion_points(node_as(in_sorted_order(input, options), dtype), node_as(sought, dtype),
                                       searches_right(options));
  return make_tensor(points.to(result), result, input.device());
}

}  // namespace weft
