// The rows of the families scan, reduce, select and linear.
#include <engine/check.h>

#include "table/table.h"

namespace weft::frontend {
namespace {

Dims or_all(Maybe<Dims> dims) { return dims.value_or(Dims{}); }

template <Tensor (*op)(const Tensor&, const AlongOptions&)>
Tensor along(In x, Int dim, Maybe<DType> dtype) {
  return op(x, {.dim = dim, .dtype = dtype});
}

void add_scan_rows(Table& table) {
  table.family("scan");
  table.op("diff", "The nth differences of neighbours, after joining prepend and append.")
      .form("input, n=1, dim=-1, prepend=None, append=None",
            [](In x, Int n, Int dim, Maybe<Tensor> prepend, Maybe<Tensor> append) {
              return diff(x, {.n = n, .dim = dim, .prepend = prepend, .append = append});
            });
  table.op("cumsum", "Running sums.").form("input, dim, *, dtype=None", along<cumsum>);
  table.op("cumprod", "Running products.").form("input, dim, *, dtype=None", along<cumprod>);
  table.op("cummax", "Running maxima, and their positions.").form("input, dim", cummax);
  table.op("cummin", "Running minima, and their positions.").form("input, dim", cummin);
  table.op("logcumsumexp", "log(cumsum(exp(input))), without overflow.").form("input, dim", logcumsumexp);
  table.op("linear_scan", "h[i] = a[i] * h[i - 1] + b[i], starting from 0.")
      .form("a, b, dim, reverse=False",
            [](In a, In b, Int dim, bool reverse) { return linear_scan(a, b, dim, {.reverse = reverse}); });
}

template <Tensor (*op)(const Tensor&, const SumOptions&), class Dim = Dims>
void add_sum(Table& table, const char* name, const char* summary) {
  table.op(name, summary)
      .form("input, dim=None, keepdim=False, *, dtype=None",
            [](In x, Maybe<Dim> dim, bool keepdim, Maybe<DType> dtype) {
              return op(x, {.dim = or_all(dim), .keepdim = keepdim, .dtype = dtype});
            });
}

template <Tensor (*op)(const Tensor&, const VarOptions&)>
void add_dispersion(Table& table, const char* name, const char* summary) {
  table.op(name, summary)
      .form("input, dim=None, *, correction=None, keepdim=False",
            [](In x, Maybe<Dims> dim, Maybe<double> correction, bool keepdim) {
              return op(x, {.dim = or_all(dim), .correction = correction, .keepdim = keepdim});
            })
      .form("input, dim=None, unbiased=True, keepdim=False",
            [](In x, Maybe<Dims> dim, bool unbiased, bool keepdim) {
              return op(x, {.dim = or_all(dim), .unbiased = unbiased, .keepdim = keepdim});
            })
      .form("input, unbiased", [](In x, bool unbiased) { return op(x, {.unbiased = unbiased}); });
}

template <Tensor (*op)(const Tensor&, const ReduceOptions&)>
Tensor over_dims(In x, Maybe<Dims> dim, bool keepdim) {
  return op(x, {.dim = or_all(dim), .keepdim = keepdim});
}

/// Unlike other reductions, any and all take an empty list of dims to mean none.
template <Tensor (*op)(const Tensor&, const ReduceOptions&)>
Tensor over_listed_dims(In x, Maybe<Dims> dim, bool keepdim) {
  return dim && dim->empty() ? op(x.unsqueeze(0), {.dim = 0}) : over_dims<op>(x, dim, keepdim);
}

template <Tensor (*op)(const Tensor&, const OneDimOptions&)>
Tensor over_dim(In x, Maybe<Int> dim, bool keepdim) {
  return op(x, {.dim = dim, .keepdim = keepdim});
}

Tensor named_norm(In x, Text p, Maybe<Dims> dim, bool keepdim, Maybe<DType> dtype) {
  if (p == "nuc") return nuclear_norm(x, {.dim = or_all(dim), .keepdim = keepdim, .dtype = dtype});
  if (p != "fro") fail(R"(norm: p must be a number, "fro" or "nuc", but is "{}")", p);
  return norm(x, {.dim = or_all(dim), .keepdim = keepdim, .dtype = dtype});
}

void add_reduce_rows(Table& table) {
  constexpr Text kOverDims = "input, dim=None, keepdim=False";
  table.family("reduce");
  add_sum<sum>(table, "sum", "The sum.");
  add_sum<prod, Int>(table, "prod", "The product.");
  add_sum<mean>(table, "mean", "The mean.");
  add_dispersion<var>(table, "var", "The variance, with a correction of 1 unless another is given.");
  add_dispersion<std>(table, "std", "The standard deviation, with a correction of 1 unless another is given.");
  table.op("amax", "The largest value.").form(kOverDims, over_dims<amax>);
  table.op("amin", "The smallest value.").form(kOverDims, over_dims<amin>);
  table.op("max", "The largest value, with its position if a dim is given; or the larger of two tensors.")
      .form("input", [](In x) { return max(x); })
      .form("input, other", maximum)
      .form("input, dim, keepdim=False", [](In x, Int dim, bool keepdim) { return max(x, dim, {.keepdim = keepdim}); });
  table.op("min", "The smallest value, with its position if a dim is given; or the smaller of two tensors.")
      .form("input", [](In x) { return min(x); })
      .form("input, other", minimum)
      .form("input, dim, keepdim=False", [](In x, Int dim, bool keepdim) { return min(x, dim, {.keepdim = keepdim}); });
  table.op("argmax", "The position of the first largest value.").form(kOverDims, over_dim<argmax>);
  table.op("argmin", "The position of the first smallest value.").form(kOverDims, over_dim<argmin>);
  table.op("any", "Whether any element is nonzero.").form(kOverDims, over_listed_dims<any>);
  table.op("all", "Whether every element is nonzero.").form(kOverDims, over_listed_dims<all>);
}

void add_normalise_rows(Table& table) {
  table.op("norm", "The p-norm.")
      .form("input, p=2, dim=None, keepdim=False, *, dtype=None",
            [](In x, Maybe<double> p, Maybe<Dims> dim, bool keepdim, Maybe<DType> dtype) {
              return norm(x, {.p = p.value_or(2), .dim = or_all(dim), .keepdim = keepdim, .dtype = dtype});
            })
      .form("input, p, dim=None, keepdim=False, *, dtype=None", named_norm);
  table.op("logsumexp", "log(sum(exp(input))), without overflow.")
      .form("input, dim, keepdim=False",
            [](In x, const Dims& dim, bool keepdim) { return logsumexp(x, dim, {.keepdim = keepdim}); });
  table.op("softmax", "exp(input), scaled to sum to 1 along a dim.").form("input, dim, dtype=None", along<softmax>);
  table.op("log_softmax", "The logarithm of softmax, without overflow.")
      .form("input, dim, dtype=None", along<log_softmax>);
  // The last argument belongs to torch.layer_norm, and changes no result.
  table.op("layer_norm", "Brings the last dims to mean 0 and variance 1, and then scales and shifts them.")
      .form("input, normalized_shape, weight=None, bias=None, eps=1e-05, cudnn_enable=True",
            [](In x, const Shape& shape, Maybe<Tensor> weight, Maybe<Tensor> bias, double eps, bool) {
              return layer_norm(x, shape, {.weight = weight, .bias = bias, .eps = eps});
            });
}

Tensor search(In sequence, Either values, bool out_int32, Maybe<bool> right, Maybe<Text> side, Maybe<Tensor> sorter) {
  return searchsorted(sequence, values, {.out_int32 = out_int32, .right = right, .side = side, .sorter = sorter});
}

Tensor scatter_values(In x, Int dim, In index, Either values, Maybe<Text> reduce) {
  return scatter(x, dim, index, values, {.reduce = reduce});
}

void add_select_rows(Table& table) {
  table.family("select");
  table.op("gather", "For each element of the index, the input's element at that position along a dim.")
      .form("input, dim, index", gather);
  table.op_with_in_place("scatter", "The input, with src written at the positions that the index gives along a dim.")
      .form("input, dim, index, src, *, reduce=None", scatter_values)
      .form("input, dim, index, value, *, reduce=None", scatter_values);
  table.op_with_in_place("scatter_add", "The input, with src added at the positions that the index gives along a dim.")
      .form("input, dim, index, src", scatter_add);
  table.op("index_select", "The listed positions along a dim.").form("input, dim, index", index_select);
  table.op("nonzero", "The positions of the nonzero elements, one row each, or one vector for each dim.")
      .form("input, *, as_tuple=False",
            [](In x, bool as_tuple) { return as_tuple ? result_value(nonzero_tuple(x)) : Value(nonzero(x)); });
  table.op("searchsorted", "Where each value would go in a sequence that is sorted along its last dim.")
      .form("sorted_sequence, input, *, out_int32=False, right=None, side=None, sorter=None", search)
      .form("sorted_sequence, values, *, out_int32=False, right=None, side=None, sorter=None", search);
  table.op("sort", "The values in stable order along a dim, and their positions.")
      .form("input, dim=-1, descending=False, *, stable=False",
            [](In x, Int dim, bool descending, Maybe<bool>) { return sort(x, dim, {.descending = descending}); });
  table.op("topk", "The k largest or smallest values along a dim, in order, and their positions.")
      .form("input, k, dim=-1, largest=True, sorted=True",
            [](In x, Int k, Int dim, bool largest, bool) { return topk(x, k, dim, {.largest = largest}); });
}

void add_linear_rows(Table& table) {
  table.family("linear");
  table.op("matmul", "The matrix product, broadcast over leading dims.").form("input, other", matmul);
  table.op("dot", "The inner product of two vectors.").form("input, tensor", dot).form("input, other", dot);
  table.op("linear", "input @ weight.t() + bias.")
      .form("input, weight, bias=None",
            [](In x, In weight, Maybe<Tensor> bias) { return linear(x, weight, {.bias = bias}); });
}

}  // namespace

void add_dim_rows(Table& table) {
  add_scan_rows(table);
  add_reduce_rows(table);
  add_normalise_rows(table);
  add_select_rows(table);
  add_linear_rows(table);
}

}  // namespace weft::frontend
