// Distances between all pairs of rows.
#include <engine/float_mode.h>
#include <weft/functions.h>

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

Expr distances_by_difference(const Tensor& a, const Tensor& b, double p) {
  const Tensor differences = a.unsqueeze(-2) - b.unsqueeze(-3);
  if (a.size(-1) == 0) return node_of(differences.sum(-1));
  // Unlike a norm of order 0, this keeps a NaN.
  if (p == 0) return node_of(differences.abs().ceil().clamp({.max = 1}).sum(-1));
  Expr value = node_of(linalg_vector_norm(differences, {.ord = p, .dim = -1}));
  if (!std::isinf(p)) return value;
  // Unlike in a norm, each of the largest differences gets the whole gradient.
  const auto rule = [](const Expr& g, const Expr& x, const Expr& y) {
    const Expr largest = placed(y, x.shape(), 0);
    return placed(g, x.shape(), 0) * ((x == largest).to(g.dtype()) - (-x == largest).to(g.dtype()));
  };
  return with_rule(value, rule, Expr(node_of(differences)));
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
