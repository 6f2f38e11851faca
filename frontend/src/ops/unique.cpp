// Ops that find and count equal values. The shapes of their results depend on the data, so they evaluate it.
#include <weft/functions.h>

#include <algorithm>
#include <cstdint>

#include "gradient/rules.h"
#include "ops/along.h"
#include "tensor/indexing.h"
#include "tensor/views.h"

namespace weft {

using namespace frontend;

namespace {

/// True for each element that differs from the one before it along the last dim, as the first and each NaN do.
Tensor starts_of_runs(const Tensor& x) {
  const std::int64_t size = x.size(-1);
  return pad(x.slice(-1, 1) != x.slice(-1, 0, size - 1), {1, 0}, {.value = true});
}

/// For the elements of a sort, in the places that they came from: how many distinct values are smaller.
Tensor ranks_in(const ValuesIndices& sorted, const Tensor& starts) {
  return empty_like(sorted.indices).scatter(-1, sorted.indices, starts.cumsum(-1) - 1);
}

/// A number for each column of a matrix, which sorts as the columns do from the top down. Each round ranks all rows
/// at once, and merges them in pairs, so a long column takes few rounds.
Tensor keys_of_columns(Tensor rows) {
  const std::int64_t columns = rows.size(1);
  if (columns > INT32_MAX) fail("unique: {} slices are more than the limit of {}", columns, INT32_MAX);
  while (rows.size(0) > 1) {
    const ValuesIndices sorted = rows.sort();
    const Tensor ranks = pad(ranks_in(sorted, starts_of_runs(sorted.values)), {0, 0, 0, rows.size(0) % 2});
    rows = ranks["::2"] * columns + ranks["1::2"];
  }
  return rows[0];
}

/// The input as a list of items along its first dim.
class Items {
 public:
  Items(const char* op, const Tensor& input, std::optional<Int> dim) : input_(input) {
    check_dtype(op, input.dtype(), kReal);
    if (dim) axis_ = existing_axis(op, *dim, input);
    list_ = axis_ ? with_axis_moved(input.detach(), *axis_, 0) : Tensor(input.detach().flatten());
    const Shape& shape = list_.shape();
    if (element_count(std::span(shape).subspan(1)) == 0) {
      fail("{}: the slices along dim {} of shape {} are empty", op, dim.value_or(0), to_string(input.shape()));
    }
  }

  [[nodiscard]] const Tensor& list() const { return list_; }
  [[nodiscard]] std::int64_t count() const { return list_.size(0); }
  /// Each item is one column.
  [[nodiscard]] Tensor columns() const { return list_.reshape({count(), -1}).t(); }

  /// The result for items of which there are none.
  [[nodiscard]] Unique none() const {
    const Tensor empty = zeros({0}, {.dtype = DType::Int64, .device = input_.device()});
    return result(list_, empty.clone(), empty);
  }

  /// `firsts` are the positions at which the runs of equal items start.
  [[nodiscard]] Unique result(const Tensor& values, const Tensor& inverse, const Tensor& firsts) const {
    const Expr value =
        without_gradient(node_of(values), "unique has no gradient; detach its input", Expr(node_of(input_)));
    const Tensor own = make_tensor(value, values.dtype(), values.device());
    return {axis_ ? with_axis_moved(own, 0, *axis_) : own, axis_ ? inverse : Tensor(inverse.view(input_.shape())),
            pad(firsts, {0, 1}, {.value = count()}).diff()};
  }

 private:
  Tensor input_;
  std::optional<std::size_t> axis_;
  Tensor list_;
};

Tensor positions_of(const Tensor& flags) {
  return make_tensor(true_positions(node_of(flags), flags.device()), DType::Int64, flags.device());
}

}  // namespace

Unique unique_all(const Tensor& input, const UniqueOptions& options) {
  const Items items("unique", input, options.dim);
  if (items.count() == 0) return items.none();
  const ValuesIndices sorted = keys_of_columns(items.columns()).sort();
  const Tensor starts = starts_of_runs(sorted.values);
  const Tensor firsts = positions_of(starts);
  const Tensor values = items.list().dim() == 1 ? sorted.values.index_select(0, firsts)
                                                : items.list().index_select(0, sorted.indices.index_select(0, firsts));
  return items.result(values, ranks_in(sorted, starts), firsts);
}

Tensor unique(const Tensor& input, const UniqueOptions& options) { return unique_all(input, options).values; }

Unique unique_consecutive_all(const Tensor& input, const OptionalDimOptions& options) {
  const Items items("unique_consecutive", input, options.dim);
  if (items.count() == 0) return items.none();
  const Tensor starts = starts_of_runs(items.columns()).any(0).to(DType::Bool);
  const Tensor firsts = positions_of(starts);
  return items.result(items.list().index_select(0, firsts), starts.cumsum(0) - 1, firsts);
}

Tensor unique_consecutive(const Tensor& input, const OptionalDimOptions& options) {
  return unique_consecutive_all(input, options).values;
}

Tensor bincount(const Tensor& input, const BincountOptions& options) {
  check_dtype("bincount", input.dtype(), kInteger);
  if (input.dim() != 1) fail("bincount: the input must be a vector, but has shape {}", to_string(input.shape()));
  if (options.minlength < 0) fail("bincount: minlength must not be negative, but is {}", options.minlength);
  const CreateOptions counting{.dtype = DType::Int64, .device = input.device()};
  if (input.numel() == 0) return zeros({options.minlength}, counting);

  Tensor terms = ones({}, counting).expand(input.shape());
  if (options.weights) {
    const Tensor weights = tensor_argument("bincount", "weights", *options.weights);
    check_same_device("bincount", input, weights);
    check_dtype("bincount", weights.dtype(), kReal);
    if (weights.shape() != input.shape()) {
      fail("bincount: the weights must have the input's shape {}, but have {}", to_string(input.shape()),
           to_string(weights.shape()));
    }
    terms = weights.dtype() == DType::Float32 ? weights : weights.to(DType::Float64);
  }
  const std::vector<std::int64_t> range = stack({input.min(), input.max()}).to(DType::Int64).to_vector<std::int64_t>();
  if (range[0] < 0) fail("bincount: the input must not be negative, but holds {}", range[0]);
  const Shape bins{std::max<std::int64_t>(checked_add(range[1], 1), options.minlength)};
  check_shape("bincount", bins);
  const Expr sums =
      engine::scatter(filled(0, terms.dtype(), bins), 0, node_as(input, DType::Int64), node_of(terms), Op::Add);
  return make_tensor(sums, terms.dtype(), input.device());
}

}  // namespace weft
