// Distances between all pairs of rows.
#include <engine/float_mode.h>
#include <weft/functions.h>

#include <array>
#include <cmath>

#include "gradient/rules.h"
#include "ops/along.h"

namespace weft {

using namespace frontend;

namespace {

/// PyTorch's choice, which decides how exact a small distance is.
bool uses_product(std::string_view mode, const Tensor& x1, const Tensor& x2) {
  constexpr std::int64_t kMaxRowsToSubtract = 25;
  if (mode == "use_mm_for_euclid_dist_if_necessary")
    return x1.size(-2) > kMaxRowsToSubtract || x2.size(-2) > kMaxRowsToSubtract;
  if (mode != "use_mm_for_euclid_dist" && mode != "donot_use_mm_for_euclid_dist") {
    fail(R"(cdist: compute_mode must be "use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist" or )"
         R"("donot_use_mm_for_euclid_dist", but is "{}")",
         mode);
  }
  return mode == "use_mm_for_euclid_dist";
}

Expr distances_by_product(const Tensor& a, const Tensor& b) {
  const Expr squares = node_of(matmul(a, b.transpose(-1, -2)) * -2 + a.square().sum(-1).unsqueeze(-1) +
                               b.square().sum(-1).unsqueeze(-2));
  const auto flat_at_zero = [](const Expr& g, const Expr& y) {
    return choose(y == 0, like(g, 0), g / choose(y == 0, like(y, 1), y + y));
  };
  return with_rule_on_value(compute(Op::Sqrt, compute(Op::Max, squares, like(squares, 0))), flat_at_zero, squares);
}

Expr sign(const Expr& x) { return (x > 0).to(x.dtype()) - (x < 0).to(x.dtype()); }
Expr transposed(const Expr& x) { return moved_axis(x, x.rank() - 1, x.rank() - 2); }

/// The gradient of a, given that of the distances y. As in PyTorch, all that tie for the largest difference get it
/// whole.
Expr gradient_of_rows(const Expr& g, const Expr& a, const Expr& b, const Expr& y, double p) {
  Shape pairs = y.shape();
  pairs.push_back(a.shape().back());
  const auto for_pairs = [&](const Expr& x) { return placed(x, pairs, 0); };
  ViewAxes each_of_a = whole_axes(a.shape());
  each_of_a.insert(each_of_a.end() - 1, ViewAxis{});
  ViewAxes each_of_b = whole_axes(b.shape());
  each_of_b.insert(each_of_b.end() - 2, ViewAxis{});
  const Expr d = view_node(a, each_of_a) - view_node(b, each_of_b);
  // 0 to any power counts as 0.
  const auto power = [](const Expr& x, double exponent) {
    const Expr base = choose(x == 0, like(x, 1), x);
    return choose(x == 0, like(x, 0), exponent == -1 ? 1 / base : compute(Op::Pow, base, like(x, exponent)));
  };
  const Expr size = compute(Op::Abs, d);
  const Expr terms = p == 1          ? sign(d) * for_pairs(g)
                     : std::isinf(p) ? sign(d) * (size == for_pairs(y)).to(d.dtype()) * for_pairs(g)
                                     : (p == 2 ? d : sign(d) * power(size, p - 1)) * for_pairs(g * power(y, 1 - p));
  const Expr sums = fold(Combiner::Sum, terms, {pairs.size() - 2});
  pairs.erase(pairs.end() - 2);
  return reshaped(sums, pairs);
}

Expr distances_by_difference(const Tensor& a, const Tensor& b, double p) {
  const Tensor differences = a.unsqueeze(-2) - b.unsqueeze(-3);
  if (differences.numel() == 0) return node_of(differences.sum(-1));
  // Unlike a norm of order 0, this keeps a NaN.
  if (p == 0) return node_of(differences.abs().ceil().clamp({.max = 1}).sum(-1));
  // Each side takes the differences anew. Terms that both sums read would be stored.
  const auto rule = [p](const Expr& g, const Expr& a, const Expr& b, const Expr& y) {
    const DefaultFloatMode mode;
    return std::array{gradient_of_rows(g, a, b, y, p), gradient_of_rows(transposed(g), b, a, transposed(y), p)};
  };
  return with_rule(node_of(linalg_vector_norm(differences.detach(), {.ord = p, .dim = -1})), rule, Expr(node_of(a)),
                   Expr(node_of(b)));
}

}  // namespace

Tensor cdist(const Tensor& x1, const Tensor& x2, const CdistOptions& options) {
  const DefaultFloatMode mode;
  check_same_device("cdist", x1, x2);
  check_same_dtype("cdist", "x2", x2, x1);
  check_dtype("cdist", x1.dtype(), kFloat);
  if (x1.dim() < 2 || x2.dim() < 2 || x1.size(-1) != x2.size(-1)) {
    fail("cdist: the tensors must be matrices, or batches of them, with rows of one length, but have shapes {} and {}",
         to_string(x1.shape()), to_string(x2.shape()));
  }
  if (!(options.p >= 0)) fail("cdist: p must not be negative, but is {}", options.p);
  const auto batch_of = [](const Tensor& x) { return Shape(x.shape().begin(), x.shape().end() - 2); };
  broadcast_shapes("cdist", batch_of(x1), batch_of(x2));
  const Tensor a = x1.to(widened(x1.dtype()));
  const Tensor b = x2.to(a.dtype());
  const Expr distances = uses_product(options.compute_mode, a, b) && options.p == 2
                             ? distances_by_product(a, b)
                             : distances_by_difference(a, b, options.p);
  return make_tensor(distances.to(x1.dtype()), x1.dtype(), x1.device());
}

}  // namespace weft
