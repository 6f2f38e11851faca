// Ops that write at positions that tensors give.
#include <weft/functions.h>

#include <algorithm>
#include <array>

#include "gradient/rules.h"
#include "ops/index_checks.h"
#include "ops/value_check.h"
#include "tensor/strides.h"

namespace weft {

using namespace frontend;

namespace {

/// Element i of some values goes to `index[i]` along the axis.
struct Targets {
  std::size_t axis;
  Expr index;

  [[nodiscard]] Expr write(const Expr& base, const Expr& values, std::optional<Op> op = std::nullopt) const {
    if (!op) return engine::scatter(base, axis, index, values);
    const DType working = combining_dtype(base.dtype());
    return Expr(engine::scatter(base.to(working), axis, index, values.to(working), op)).to(base.dtype());
  }
  [[nodiscard]] Expr fill(const Expr& base, const Number& value) const {
    return write(base, filled(value, base.dtype(), index.shape()));
  }
  [[nodiscard]] Expr read(const Expr& base) const { return pick(base, axis, index); }
};

Tensor unchanged(const Tensor& input, const Operand& unused) {
  const Expr x = node_of(input);
  return make_tensor(unused.is_tensor() ? with_zero_gradient(x, Expr(node_of(unused.tensor()))) : x, input.dtype(),
                     input.device());
}

/// Checks the arguments of a scatter, and has `merge(targets, base, values)` do it.
template <class Merge>
Tensor scattered(const char* op, const Tensor& input, std::int64_t dim, const Tensor& index, const Operand& src,
                 Merge merge) {
  const std::size_t axis = axis_of(op, dim, input);
  const DType dtype = input.dtype();
  if (src.is_tensor()) check_same_dtype(op, "src", src.tensor(), input);
  if (index.numel() == 0) return unchanged(input, src);
  check_index(op, input, index);
  check_within(op, index, "the input", input, axis);
  if (src.is_tensor()) {
    check_same_device(op, input, src.tensor());
    check_within(op, index, "src", src.tensor(), std::nullopt);
  }
  const Targets at{axis, for_each_part(positions_in(op, input, axis, index), dtype)};
  const Expr values = src.is_tensor()
                          ? view_node(node_at_least_1d(src.tensor(), dtype), whole_axes(at.index.shape()))
                          : Expr(filled(fitting(op, src.number(), dtype), dtype, at_least_1d(index.shape())));
  return with_rank_of(input, merge(at, node_at_least_1d(input, dtype), values), dtype);
}

auto merging_with(std::optional<Op> op) {
  return [op](const Targets& at, const Expr& base, const Expr& values) { return at.write(base, values, op); };
}

Expr product_at(const Targets& at, const Expr& base, const Expr& values) {
  // A factor's gradient is the product of the others, which no division recovers from a 0.
  const auto rule = [axis = at.axis](const Expr& g, const Expr& base, const Expr& index, const Expr& values) {
    const Targets at{axis, index};
    const Expr is_zero = values == 0;
    const Expr zeros = at.read(at.write(filled(0, DType::Int64, base.shape()), is_zero.to(DType::Int64), Op::Add));
    const Expr divisor = choose(is_zero, like(values, 1), values);
    const Expr all = product_at(at, like(base, 1), values);
    const Expr others =
        choose(is_zero & (zeros == 1), at.read(product_at(at, base, divisor)), at.read(base * all) / divisor);
    return std::array{g * all, index, at.read(g) * others};
  };
  return with_rule(at.write(base, values, Op::Mul), rule, base, at.index, values);
}

/// Ties share the gradient. As in PyTorch, an element that is not included still takes its share away.
Expr extreme_at(const Targets& at, const Expr& base, const Expr& values, bool is_largest, bool includes_self) {
  const engine::Bits identity = engine::identity_of(is_largest ? Combiner::Max : Combiner::Min, base.dtype());
  const Expr start = includes_self ? base : at.write(base, engine::constant(base.dtype(), values.shape(), identity));
  const auto rule = [axis = at.axis, includes_self](const Expr& g, const Expr& base, const Expr& index,
                                                    const Expr& values, const Expr& y) {
    const Targets at{axis, index};
    const Expr stays = (base == y).to(g.dtype());
    const Expr wins = (values == at.read(y)).to(g.dtype());
    const Expr share = g / at.write(stays, wins, Op::Add);
    return std::array{includes_self ? stays * share : at.fill(stays * share, 0), index, wins * at.read(share)};
  };
  return with_rule(at.write(start, values, is_largest ? Op::Max : Op::Min), rule, base, at.index, values);
}

/// How many values go to each element. Lines along which the index is expanded are counted once.
Expr arrivals(Targets at, Shape shape, const Strides& index_strides) {
  for (std::size_t axis = 0; axis < index_strides.size(); ++axis) {
    if (axis == at.axis || index_strides[axis] != 0 || at.index.shape()[axis] != shape[axis]) continue;
    at.index = engine::slice(at.index, axis, 0, 1);
    shape[axis] = 1;
  }
  return at.write(filled(0, DType::Int64, shape), like(at.index, 1), Op::Add);
}

/// Integers round down.
Expr mean_of(const Expr& sum, const Expr& count) {
  if (is_floating(sum.dtype())) return sum / count.to(sum.dtype());
  const Expr wide = sum.to(DType::Int64);
  return wide / count - (wide % count < 0).to(DType::Int64);
}

/// Checks the arguments of an op that writes whole slices, and gives the shape of all of them together.
Shape shape_of_slices(const char* op, const Tensor& input, std::size_t axis, const Tensor& index) {
  check_index(op, input, index);
  if (index.dim() > 1) fail("{}: the index must be a vector, but has shape {}", op, to_string(index.shape()));
  Shape shape = at_least_1d(input.shape());
  shape[axis] = index.numel();
  return shape;
}

Tensor with_slices(const char* op, const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& source,
                   std::optional<Op> merge) {
  const std::size_t axis = axis_of(op, dim, input);
  const DType dtype = input.dtype();
  const Shape shape = shape_of_slices(op, input, axis, index);
  check_same_device(op, input, source);
  check_same_dtype(op, "source", source, input);
  if (at_least_1d(source.shape()) != shape) {
    fail("{}: source must have shape {}, with a slice for each index, but has {}", op, to_string(shape),
         to_string(source.shape()));
  }
  if (source.numel() == 0) return unchanged(input, source);
  const Targets at{axis, placed(positions_in(op, input, axis, index), storage_shape(shape, dtype), axis)};
  return with_rank_of(input, at.write(node_at_least_1d(input, dtype), node_at_least_1d(source, dtype), merge), dtype);
}

}  // namespace

Tensor scatter(const Tensor& input, Int dim, const Tensor& index, const Operand& src, const ScatterOptions& options) {
  if (!options.reduce) return scattered("scatter", input, dim, index, src, merging_with(std::nullopt));
  const bool adds = options.reduce == "add";
  if (!adds && options.reduce != "multiply")
    fail(R"(scatter: reduce must be "add" or "multiply", but is "{}")", *options.reduce);
  if (!adds && index.numel() > 0) check_dtype("scatter", input.dtype(), kReal);
  const Expr value = node_of(scattered("scatter", input, dim, index, src, merging_with(adds ? Op::Add : Op::Mul)));
  return make_tensor(without_gradient(value, "scatter with reduce has no gradient; use scatter_reduce", value),
                     input.dtype(), input.device());
}

Tensor scatter_add(const Tensor& input, Int dim, const Tensor& index, const Tensor& src) {
  return scattered("scatter_add", input, dim, index, src, merging_with(Op::Add));
}

Tensor scatter_reduce(const Tensor& input, Int dim, const Tensor& index, const Tensor& src, std::string_view reduce,
                      const ScatterReduceOptions& options) {
  constexpr const char* kOp = "scatter_reduce";
  const bool is_largest = reduce == "amax" || reduce == "max";
  const bool is_extreme = is_largest || reduce == "amin" || reduce == "min";
  if (!is_extreme && reduce != "sum" && reduce != "prod" && reduce != "mean") {
    fail(R"({}: reduce must be "sum", "prod", "mean", "amax" or "amin", but is "{}")", kOp, reduce);
  }
  check_dtype(kOp, input.dtype(), reduce == "sum" ? kAny : reduce == "mean" ? kNumeric | kComplex : kReal);
  const bool includes_self = options.include_self;
  return scattered(kOp, input, dim, index, src, [&](const Targets& at, const Expr& own, const Expr& given) {
    const Expr base = own.to(widened(own.dtype()));
    const Expr values = given.to(base.dtype());
    if (is_extreme) return extreme_at(at, base, values, is_largest, includes_self);
    if (reduce == "prod") return product_at(at, includes_self ? base : at.fill(base, 1), values);
    Expr sum = at.write(includes_self ? base : at.fill(base, 0), values, Op::Add);
    if (reduce == "sum") return sum;
    const Expr count = arrivals(at, base.shape(), strides_of(index));
    return mean_of(sum, includes_self ? count + 1 : compute(Op::Max, count, like(count, 1)));
  });
}

Tensor index_add(const Tensor& input, Int dim, const Tensor& index, const Tensor& source, const AddOptions& options) {
  if (options.alpha.equals(1)) return with_slices("index_add", input, dim, index, source, Op::Add);
  const Tensor alpha = full({}, fitting("index_add", options.alpha, source.dtype()),
                            {.dtype = source.dtype(), .device = source.device()});
  return with_slices("index_add", input, dim, index, source * alpha, Op::Add);
}

Tensor index_copy(const Tensor& input, Int dim, const Tensor& index, const Tensor& source) {
  check_int64("index_copy", "the index", index);
  return with_slices("index_copy", input, dim, index, source, std::nullopt);
}

Tensor index_fill(const Tensor& input, Int dim, const Tensor& index, const Operand& value) {
  constexpr const char* kOp = "index_fill";
  const std::size_t axis = axis_of(kOp, dim, input);
  const DType dtype = input.dtype();
  check_int64(kOp, "the index", index);
  const Shape shape = storage_shape(shape_of_slices(kOp, input, axis, index), dtype);
  if (value.is_tensor() && value.tensor().dim() != 0) {
    fail("{}: the value must be a number or of rank 0, but has shape {}", kOp, to_string(value.tensor().shape()));
  }
  const Expr filler = value.is_tensor()
                          ? convert(node_on(value.tensor(), input.device()), value.tensor().dtype(), dtype)
                          : filled(fitting(kOp, value.number(), dtype), dtype, {});
  const Expr base = node_at_least_1d(input, dtype);
  const auto result = [&](const Expr& x) { return with_rank_of(input, x, dtype, preserved_strides(input)); };
  if (element_count(shape) == 0) return result(with_zero_gradient(base, filler));
  const std::int64_t size = base.shape()[axis];
  const Expr at = checked_indices(kOp, Op::WrapIndex, node_at_least_1d(index, DType::Int64), size);
  if (!needs_gradient(filler))
    return result(Targets{axis, placed(at, shape, axis)}.write(base, engine::broadcast(filler, shape)));
  // A slice counts once in the value's gradient, however often the index names it.
  return result(
      choose(placed(Targets{0, at}.fill(filled(false, DType::Bool, {size}), true), base.shape(), axis), filler, base));
}

Tensor index_put(const Tensor& input, const std::vector<Tensor>& indices, const Tensor& values,
                 const IndexPutOptions& options) {
  if (indices.empty()) fail("index_put: there must be at least one index");
  std::vector<IndexItem> items;
  items.reserve(indices.size());
  // An integer of rank 0 would be read at once, as a number.
  for (const Tensor& index : indices)
    items.emplace_back(index.dim() == 0 && index.dtype() > DType::UInt8 ? Tensor(index.unsqueeze(0)) : index);
  Tensor result = input.clone();
  write_selection(select_items("index_put", result, items), values, "index_put", options.accumulate);
  return result;
}

Tensor masked_scatter(const Tensor& input, const Tensor& mask, const Tensor& source) {
  constexpr const char* kOp = "masked_scatter";
  const DType dtype = input.dtype();
  for (const Tensor& other : {mask, source}) check_same_device(kOp, input, other);
  check_mask(kOp, "the mask", mask);
  check_same_dtype(kOp, "source", source, input);
  const Shape shape = broadcast_shapes(kOp, input.shape(), mask.shape());
  if (element_count(shape) == 0) return unchanged(input.expand(shape), source);

  // Where the mask is false, the first element is read and dropped, so an empty source gets one.
  const Tensor supply = source.numel() == 0 ? pad(source.flatten(), {1, 0}) : Tensor(source.flatten());
  const Expr takes = reshaped(engine::broadcast(node_of(mask), shape), {element_count(shape)});
  const Expr seen = engine::scan(Combiner::Sum, {takes.to(DType::Int64)}, 0);
  const Expr has_enough = seen <= source.numel();
  const Expr first = zero_if_met(engine::Requirement::EnoughSource, has_enough);
  const Expr at = for_each_part(first + choose(takes & has_enough, seen - 1, like(seen, 0)), dtype);
  const Expr own = reshaped(node_of(input.expand(shape)), at.shape());
  const Expr merged = choose(for_each_part(takes, dtype), pick(node_of(supply), 0, at), own);
  return make_tensor(reshaped(merged, storage_shape(shape, dtype)), dtype, input.device());
}

}  // namespace weft
