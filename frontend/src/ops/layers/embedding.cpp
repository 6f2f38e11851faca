// Rows of a table, alone or in bags.
#include <weft/gradients.h>

#include <cmath>

#include "gradient/rules.h"
#include "ops/index_checks.h"
#include "ops/layers/parameters.h"
#include "ops/layers/windows.h"
#include "tensor/indexing.h"
#include "tensor/views.h"

namespace weft {

using namespace frontend;

namespace {

Expr flat(const Expr& x) { return reshaped(x, {element_count(x.shape())}); }

/// table[index], for an index that is in range. Through a flat one, the gradient's scatter adds whole rows at a time.
Expr rows_at(const Expr& table, const Expr& index) {
  const Shape row(table.shape().begin() + 1, table.shape().end());
  const Expr at = placed(flat(index), joined({element_count(index.shape())}, row), 0);
  return reshaped(pick(table, 0, at), joined(index.shape(), row));
}

/// Shortens the rows that are longer than max_norm, in the table itself.
void limit_norms(const char* op, const Tensor& weight, const Expr& index, double max_norm, double p) {
  check_dtype(op, weight.dtype(), kFloat);
  const NoGrad guard;
  const Expr table = node_of(weight);
  const Expr rows = rows_at(table, flat(index));
  const Tensor norms = make_tensor(rows, weight.dtype(), weight.device()).norm({.p = p, .dim = 1, .keepdim = true});
  const Expr length = node_as(norms, DType::Float64);
  const DType wide = widened(rows.dtype());
  const Expr shortened = (rows.to(wide) * (max_norm / (length + 1e-7)).to(wide)).to(rows.dtype());
  const Expr at = placed(flat(index), rows.shape(), 0);
  write(op, weight, engine::scatter(table, 0, at, choose(length > max_norm, shortened, rows)));
}

struct Lookup {
  /// [input..., width]
  Expr rows;
  /// With the input's shape, if there is a padding_idx.
  std::optional<Expr> is_padding;
};

template <class Options>
Lookup looked_up(const char* op, const Tensor& input, const Tensor& weight, const Options& options) {
  if (weight.dim() != 2) fail("{}: the weight must be a matrix, but has shape {}", op, to_string(weight.shape()));
  check_index(op, weight, input);
  const std::int64_t count = weight.size(0);
  const Expr index = checked_indices(op, Op::CheckIndex, node_of(input), count);
  std::optional<std::int64_t> padding;
  if (options.padding_idx) {
    if (*options.padding_idx < -count || *options.padding_idx >= count) {
      fail("{}: padding_idx {} is out of range for {} rows", op, *options.padding_idx, count);
    }
    padding = *options.padding_idx + (*options.padding_idx < 0 ? count : 0);
  }
  if (options.max_norm) limit_norms(op, weight, index, *options.max_norm, options.norm_type);
  const Expr rows = rows_at(node_of(weight), index);
  if (!padding && !options.scale_grad_by_freq) return {rows, {}};

  // The rule stands on the rows, so that the table's gradient stays a scatter, which a step of SGD can see through.
  const auto rule = [padding, count, by_frequency = options.scale_grad_by_freq](Expr g, const Expr&,
                                                                                const Expr& index) {
    if (by_frequency) {
      const Expr ones = like(flat(index), 1);
      const Expr counts = engine::scatter(filled(0, DType::Int64, {count}), 0, flat(index), ones, Op::Add);
      g = g.to(widened(g.dtype()));
      g = g * placed(1 / rows_at(counts, index).to(g.dtype()), g.shape(), 0);
    }
    return std::array{padding ? choose(placed(index == *padding, g.shape(), 0), like(g, 0), g) : g, index};
  };
  return {with_rule(rows, rule, rows, index), padding ? std::optional(index == *padding) : std::nullopt};
}

/// Which rows go together: those of each row of a matrix, or runs that begin at offsets.
class Bags {
 public:
  Bags(const Tensor& input, const Tensor& weight, const EmbeddingBagOptions& options) {
    if (input.dim() != (options.offsets ? 1 : 2)) {
      fail("embedding_bag: the input must be a matrix, or a vector with offsets, but has shape {} and {} offsets",
           to_string(input.shape()), options.offsets ? "has" : "no");
    }
    count_ = input.size(0);
    if (!options.offsets) return;
    const Tensor offsets = tensor_argument("embedding_bag", "offsets", *options.offsets);
    check_index("embedding_bag", weight, offsets);
    const std::int64_t given = offsets.numel();
    count_ = given - (options.include_last_offset ? 1 : 0);
    if (offsets.dim() != 1 || count_ < 0) {
      fail("embedding_bag: offsets must be a vector, with an element if include_last_offset, but has shape {}",
           to_string(offsets.shape()));
    }
    if (given == 0) {
      ids_ = filled(0, DType::Int64, input.shape());
      return;
    }
    // Offsets start at 0, rise, and stay within the input. Any other is a fault, as an index out of range is.
    const Expr starts = node_as(offsets, DType::Int64);
    const Expr before = engine::concatenate({filled(0, DType::Int64, {1}), engine::slice(starts, 0, 0, given - 1)}, 0);
    const Expr rising = before + compute(Op::CheckIndex, starts - before, like(starts, input.numel() + 1));
    const Expr limits = choose(positions({given}, 0) == 0, like(starts, 1), like(starts, input.numel() + 1));
    const Expr ones = like(starts, 1);
    const Expr marks = engine::scatter(filled(0, DType::Int64, {input.numel() + 1}), 0,
                                       compute(Op::CheckIndex, rising, limits), ones, Op::Add);
    ids_ = Expr(engine::scan(Combiner::Sum, {engine::slice(marks, 0, 0, input.numel())}, 0)) - 1;
  }

  /// From [input..., n] to [bags, n]. An empty bag gets the combiner's identity.
  [[nodiscard]] Expr folded(Combiner combiner, const Expr& x) const {
    const std::int64_t width = x.shape().back();
    if (!ids_) return reshaped(fold(combiner, x, {1}), {count_, width});
    // One more bag takes what lies past the last offset.
    const Expr start = engine::constant(x.dtype(), {count_ + 1, width}, identity_of(combiner, x.dtype()));
    return engine::slice(engine::scatter(start, 0, placed(*ids_, x.shape(), 0), x, traits_of(combiner).step), 0, 0,
                         count_);
  }

  /// The way back: for each row, the value of its bag.
  [[nodiscard]] Expr spread(const Expr& x) const {
    const std::int64_t width = x.shape().back();
    if (!ids_) return reshaped(x, {count_, 1, width});
    return rows_at(engine::concatenate({x, filled(0, x.dtype(), {1, width})}, 0), *ids_);
  }

 private:
  std::int64_t count_ = 0;
  std::optional<Expr> ids_;
};

/// The first row that holds a bag's maximum gives it, and so alone has the gradient.
Expr maxima(const Bags& bags, const Expr& rows, const Expr& counts) {
  const Expr values = choose(counts, detached(rows), like(rows, -INFINITY));
  const Expr largest = bags.folded(Combiner::Max, values);
  const Expr is_filled = bags.folded(Combiner::Max, counts.to(DType::Int64)) > 0;
  if (!needs_gradient(rows)) return choose(is_filled, largest, like(largest, 0));
  const Expr at = positions(rows.shape(), rows.rank() - 2);
  const Expr attains = counts & ((values == bags.spread(largest)) | is_nan(values));
  const Expr first = bags.folded(Combiner::Min, choose(attains, at, like(at, INT64_MAX)));
  return bags.folded(Combiner::Sum, choose(at == bags.spread(first), rows, like(rows, 0)));
}

}  // namespace

Tensor embedding(const Tensor& input, const Tensor& weight, const EmbeddingOptions& options) {
  return make_tensor(looked_up("embedding", input, weight, options).rows, weight.dtype(), weight.device());
}

Tensor embedding_bag(const Tensor& input, const Tensor& weight, const EmbeddingBagOptions& options) {
  constexpr const char* kOp = "embedding_bag";
  const std::string_view mode = options.mode;
  check_dtype(kOp, weight.dtype(), kFloat);
  if (mode != "sum" && mode != "mean" && mode != "max") {
    fail(R"(embedding_bag: the mode must be "sum", "mean" or "max", but is "{}")", mode);
  }
  if (mode == "max" && options.scale_grad_by_freq) fail("embedding_bag: the mode max takes no scale_grad_by_freq");
  const Bags bags(input, weight, options);
  const Shape column = joined(input.shape(), {1});
  std::optional<Expr> factors;
  if (options.per_sample_weights) {
    const Tensor given = tensor_argument(kOp, "per_sample_weights", *options.per_sample_weights);
    check_same_device(kOp, weight, given);
    if (mode != "sum" || given.shape() != input.shape() || given.dtype() != weight.dtype()) {
      fail("embedding_bag: per_sample_weights need the mode sum, the input's shape {} and the weight's dtype {}",
           to_string(input.shape()), name_of(weight.dtype()));
    }
    factors = reshaped(wide_node(given), column);
  }

  const Lookup lookup = looked_up(kOp, input, weight, options);
  Expr rows = lookup.rows.to(widened(weight.dtype()));
  if (factors) rows = rows * *factors;
  const Expr counts =
      lookup.is_padding ? reshaped(~*lookup.is_padding, column) : Expr(filled(true, DType::Bool, column));
  if (lookup.is_padding) rows = choose(counts, rows, like(rows, 0));
  Expr result = mode == "max" ? maxima(bags, rows, counts) : bags.folded(Combiner::Sum, rows);
  if (mode == "mean") {
    const Expr size = bags.folded(Combiner::Sum, counts.to(DType::Int64));
    result = result / compute(Op::Max, size, like(size, 1)).to(result.dtype());
  }
  return make_tensor(result.to(weight.dtype()), weight.dtype(), weight.device());
}

}  // namespace weft
