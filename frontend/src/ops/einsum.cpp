// Contractions. Each operand is viewed with one axis for each label of the equation, of size 1 where it lacks that
// label, and then each pair is one matrix product.
#include <weft/functions.h>

#include <algorithm>
#include <numeric>
#include <string>

#include "ops/contraction_order.h"
#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/views.h"

namespace weft {

using namespace frontend;

namespace {

/// A letter, or for a dim under an ellipsis its position from the ellipsis's end, which is negative.
using Labels = std::vector<int>;

/// The subscripts of one operand or of the result.
class Term {
 public:
  Term(std::string_view text, std::string_view equation) {
    for (std::size_t i = 0; i < text.size(); ++i) {
      const char c = text[i];
      if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
        letters_.push_back(c);
      } else if (text.substr(i).starts_with("...") && !ellipsis_) {
        ellipsis_ = std::ssize(letters_);
        i += 2;
      } else if (c != ' ') {
        fail(R"(einsum: subscripts are letters and at most one "...", but "{}" has "{}")", equation, text);
      }
    }
  }

  /// How many of a tensor's dims the ellipsis stands for, if the term fits it.
  [[nodiscard]] std::optional<int> unnamed_dims(const Tensor& x) const {
    const auto rest = static_cast<int>(x.dim() - std::ssize(letters_));
    return rest == 0 || (rest > 0 && ellipsis_) ? std::optional(rest) : std::nullopt;
  }

  [[nodiscard]] Labels labels(int unnamed_dims) const {
    Labels all = letters_;
    for (int label = -1; ellipsis_ && label >= -unnamed_dims; --label) all.insert(all.begin() + *ellipsis_, label);
    return all;
  }

 private:
  Labels letters_;
  std::optional<std::ptrdiff_t> ellipsis_;
};

struct Equation {
  std::vector<Labels> operands;
  /// The result's labels, and then those that are summed over.
  Labels axes;
  std::size_t result_rank = 0;
};

std::vector<Labels> labels_of(std::string_view equation, const std::vector<Tensor>& operands) {
  std::string_view rest = equation.substr(0, equation.find("->"));
  if (const auto terms = std::ranges::count(rest, ',') + 1; terms != std::ssize(operands)) {
    fail(R"(einsum: "{}" is for {} operands, but there are {})", equation, terms, operands.size());
  }
  std::vector<Labels> labels;
  for (const Tensor& x : operands) {
    const std::string_view text = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
    const Term term(text, equation);
    const std::optional<int> unnamed = term.unnamed_dims(x);
    if (!unnamed)
      fail(R"(einsum: "{}" does not fit operand {}, of shape {})", text, labels.size(), to_string(x.shape()));
    labels.push_back(term.labels(*unnamed));
  }
  return labels;
}

Equation parse(std::string_view text, const std::vector<Tensor>& operands) {
  Equation equation{labels_of(text, operands), {}};
  Labels used;
  for (const Labels& labels : equation.operands) used.insert(used.end(), labels.begin(), labels.end());
  std::ranges::sort(used);
  Labels& axes = equation.axes;
  const auto add_each = [&](const auto& is_wanted) {
    for (const int label : used) {
      if (std::ranges::count(axes, label) == 0 && is_wanted(label)) axes.push_back(label);
    }
  };
  if (const std::size_t arrow = text.find("->"); arrow == std::string_view::npos) {
    add_each([&](int label) { return label < 0 || std::ranges::count(used, label) == 1; });
  } else {
    axes = Term(text.substr(arrow + 2), text).labels(used.empty() ? 0 : -used.front());
    for (const int label : axes) {
      if (std::ranges::count(axes, label) == 1 && std::ranges::binary_search(used, label)) continue;
      fail(R"(einsum: the result's subscripts must be distinct and occur in the operands, but '{}' in "{}" does not)",
           static_cast<char>(label), text);
    }
  }
  equation.result_rank = axes.size();
  add_each([](int) { return true; });
  check_shape("einsum", Shape(axes.size(), 1));
  return equation;
}

/// Views the operand with all the equation's axes. A label that it has twice is a diagonal.
Tensor aligned(Tensor x, Labels labels, const Labels& axes) {
  for (std::size_t later = labels.size(); later-- > 0;) {
    const int label = labels[later];
    const auto first = std::ranges::find(labels, label) - labels.begin();
    const auto second = static_cast<std::int64_t>(later);
    if (first == second) continue;
    if (x.size(first) != x.size(second)) {
      fail("einsum: subscript '{}' has the sizes {} and {} in one operand", static_cast<char>(label), x.size(first),
           x.size(second));
    }
    x = with_axis_moved(x.diagonal(0, first, second), labels.size() - 2, static_cast<std::size_t>(first));
    labels.erase(labels.begin() + second);
  }
  ViewAxes view(axes.size());
  for (std::size_t own = 0; own < labels.size(); ++own) {
    view[static_cast<std::size_t>(std::ranges::find(axes, labels[own]) - axes.begin())] = {x.shape()[own], own, 1};
  }
  return view_of(x, view);
}

bool has(AxisSet axes, std::size_t axis) { return (axes >> axis & 1) != 0; }

AxisSet own_axes(const Tensor& x) {
  AxisSet axes = 0;
  for (std::size_t axis = 0; axis < x.shape().size(); ++axis) axes |= AxisSet{x.shape()[axis] != 1} << axis;
  return axes;
}

Dims dims_in(AxisSet axes) {
  Shape dims;
  for (std::size_t axis = 0; axis < 64; ++axis) {
    if (has(axes, axis)) dims.push_back(static_cast<std::int64_t>(axis));
  }
  return dims;
}

Shape sizes_on(const Tensor& x, const Dims& dims) {
  Shape sizes(dims.size());
  std::ranges::transform(dims, sizes.begin(), [&](std::int64_t dim) { return x.size(dim); });
  return sizes;
}

/// [batch..., rows, columns]. Any other dim has size 1.
Tensor as_matrices(const Tensor& x, const Dims& batch, const Dims& rows, const Dims& columns) {
  ViewAxes axes;
  for (const Dims* group : {&batch, &rows, &columns}) {
    for (const std::int64_t dim : *group) axes.push_back({x.size(dim), static_cast<std::size_t>(dim), 1});
  }
  Shape shape = sizes_on(x, batch);
  shape.insert(shape.end(), {element_count(sizes_on(x, rows)), element_count(sizes_on(x, columns))});
  return view_of(x, axes).reshape(shape);
}

void check_factors(const char* op, const Tensor& a, const Tensor& b) {
  check_same_device(op, a, b);
  if (a.dtype() != b.dtype())
    fail("{}: the factors must have one dtype, but have {} and {}", op, name_of(a.dtype()), name_of(b.dtype()));
  check_dtype(op, a.dtype(), a.numel() > 0 && b.numel() > 0 ? kNumeric : kReal);
}

/// The product of two aligned tensors, with size 1 on the summed axes. Its strides are PyTorch's.
Tensor contracted(Tensor a, Tensor b, AxisSet summed) {
  const AxisSet shared = own_axes(a) & own_axes(b);
  for (Tensor* x : {&a, &b}) {
    if (const AxisSet alone = summed & own_axes(*x) & ~shared; alone != 0)
      *x = x->sum({.dim = dims_in(alone), .keepdim = true});
  }
  if ((summed & shared) == 0) return a * b;
  check_factors("einsum", a, b);
  const Dims batch = dims_in(shared & ~summed);
  const Dims inner = dims_in(shared & summed);
  Dims rows = dims_in(own_axes(a) & ~shared);
  Dims columns = dims_in(own_axes(b) & ~shared);
  if (rows.empty() && columns.empty()) {
    const DType wide = widened(a.dtype());
    return (a.to(wide) * b.to(wide)).sum({.dim = inner, .keepdim = true, .dtype = wide}).to(a.dtype()).contiguous();
  }
  if (!rows.empty() && !columns.empty() && columns.back() < rows.front()) {
    std::swap(a, b);
    std::swap(rows, columns);
  }
  Shape shape;
  ViewAxes axes(a.shape().size());
  for (const auto& [x, dims] : {std::pair(a, batch), std::pair(a, rows), std::pair(b, columns)}) {
    for (const std::int64_t dim : dims) {
      axes[static_cast<std::size_t>(dim)] = {x.size(dim), shape.size(), 1};
      shape.push_back(x.size(dim));
    }
  }
  return view_of(matmul(as_matrices(a, batch, rows, inner), as_matrices(b, batch, inner, columns)).view(shape), axes);
}

Shape common_sizes(const std::vector<Tensor>& factors, const Labels& axes) {
  Shape sizes(axes.size(), 1);
  for (std::size_t i = 0; i < factors.size(); ++i) {
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const std::int64_t size = factors[i].shape()[axis];
      if (sizes[axis] == 1) sizes[axis] = size;
      if (size == 1 || size == sizes[axis]) continue;
      fail("einsum: subscript '{}' has size {} in operand {}, but {} in an earlier one",
           axes[axis] < 0 ? "..." : std::string(1, static_cast<char>(axes[axis])), size, i, sizes[axis]);
    }
  }
  return sizes;
}

Dims other_dims(const Tensor& x, const Dims& dims) {
  Shape others(x.shape().size());
  std::iota(others.begin(), others.end(), 0);
  for (const std::size_t axis : axes_of("tensordot", dims, x)) others[axis] = -1;
  erase_if(others, [](std::int64_t dim) { return dim < 0; });
  return others;
}

}  // namespace

Tensor einsum(std::string_view text, const std::vector<Tensor>& operands) {
  // Choosing an order takes cubic time.
  constexpr std::size_t kMaxOperands = 128;
  if (operands.size() > kMaxOperands)
    fail("einsum: {} operands are more than the limit of {}", operands.size(), kMaxOperands);
  const Equation equation = parse(text, operands);
  std::vector<Tensor> factors;
  std::vector<AxisSet> factor_axes;
  for (const Tensor& x : operands) {
    check_same_device("einsum", operands[0], x);
    factors.push_back(aligned(x, equation.operands[factors.size()], equation.axes));
    factor_axes.push_back(own_axes(factors.back()));
  }
  const Shape sizes = common_sizes(factors, equation.axes);
  const AxisSet kept = equation.result_rank == 0 ? 0 : ~AxisSet{0} >> (64 - equation.result_rank);
  if (factors.size() == 1) {
    Shape summed(sizes.size() - equation.result_rank);
    std::iota(summed.begin(), summed.end(), equation.result_rank);
    return summed.empty() ? factors[0] : factors[0].sum(summed);
  }

  for (const auto& [first, second, summed] : contraction_order(factor_axes, kept, sizes)) {
    factors.push_back(contracted(factors[first], factors[second], summed));
    for (const std::size_t used : {second, first}) factors.erase(factors.begin() + static_cast<std::ptrdiff_t>(used));
  }
  ViewAxes axes = whole_axes(factors[0].shape());
  axes.resize(equation.result_rank);
  const Tensor result = view_of(factors[0], axes);
  // PyTorch's strides follow from the order that it picks. Row-major ones allow every view.
  return operands.size() > 2 ? result.contiguous() : result;
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& dims_a, const Dims& dims_b) {
  if (dims_a.size() != dims_b.size())
    fail("tensordot: the lists of dims {} and {} must be equally long", to_string(dims_a), to_string(dims_b));
  const Dims rows = other_dims(a, dims_a);
  const Dims columns = other_dims(b, dims_b);
  Tensor left = a;
  Tensor right = b;
  Dims inner_a;
  Dims inner_b;
  for (std::size_t i = 0; i < dims_a.size(); ++i) {
    const auto dim_a = static_cast<std::int64_t>(existing_axis("tensordot", dims_a[i], a));
    const auto dim_b = static_cast<std::int64_t>(existing_axis("tensordot", dims_b[i], b));
    if (a.size(dim_a) == b.size(dim_b)) {
      inner_a.push_back(dim_a);
      inner_b.push_back(dim_b);
    } else if (b.size(dim_b) == 1) {
      left = left.sum({.dim = dim_a, .keepdim = true, .dtype = a.dtype()});
    } else if (a.size(dim_a) == 1) {
      right = right.sum({.dim = dim_b, .keepdim = true, .dtype = b.dtype()});
    } else {
      fail("tensordot: dim {} of shape {} and dim {} of shape {} must have one size, or size 1", dim_a,
           to_string(a.shape()), dim_b, to_string(b.shape()));
    }
  }
  check_factors("tensordot", left, right);
  Shape shape = sizes_on(a, rows);
  for (const std::int64_t dim : columns) shape.push_back(b.size(dim));
  check_shape("tensordot", shape);
  return matmul(as_matrices(left, {}, rows, inner_a), as_matrices(right, {}, inner_b, columns)).view(shape);
}

Tensor tensordot(const Tensor& a, const Tensor& b, const TensordotOptions& options) {
  const std::int64_t count = options.dims;
  if (count < 0 || count > std::min(a.dim(), b.dim())) {
    fail("tensordot: dims must be from 0 to the smaller rank, but is {} for shapes {} and {}", count,
         to_string(a.shape()), to_string(b.shape()));
  }
  Shape last(static_cast<std::size_t>(count));
  Shape first = last;
  std::iota(last.begin(), last.end(), -count);
  std::iota(first.begin(), first.end(), 0);
  return tensordot(a, b, last, first);
}

}  // namespace weft
