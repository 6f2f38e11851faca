#include "ops/layers/standardize.h"

#include <algorithm>
#include <numeric>

#include "gradient/rules.h"
#include "tensor/checks.h"

namespace weft::frontend {
namespace {

/// The inner axes go first. The engine would cut one long sum into blocks, and two such sums cannot share a pass.
Expr total(const Expr& x, std::vector<std::size_t> axes) {
  constexpr std::int64_t kMaxTerms = 1 << 13;
  std::vector<std::size_t> inner;
  for (std::int64_t terms = 1; !axes.empty(); axes.pop_back()) {
    terms *= x.shape()[axes.back()];
    if (terms > kMaxTerms && !inner.empty()) return total(fold(Combiner::Sum, x, inner), std::move(axes));
    inner.push_back(axes.back());
  }
  return fold(Combiner::Sum, x, inner);
}

}  // namespace

Standardized standardized(const Expr& x, const std::vector<std::size_t>& axes, double eps) {
  std::int64_t count = 1;
  for (const std::size_t axis : axes) count *= x.shape()[axis];
  // Half of float64's digits may cancel before float32 notices, so for that dtype one pass gives both sums.
  const bool is_one_pass = x.dtype() == DType::Float32;
  const Expr wide = detached(x).to(DType::Float64);
  const Expr mean = total(wide, axes) / count;
  const Expr centred = is_one_pass ? wide : wide - mean;
  Expr variance = total(centred * centred, axes) / count;
  if (is_one_pass) variance = compute(Op::Max, variance - mean * mean, like(mean, 0));
  const Expr factor = (1 / compute(Op::Sqrt, variance + eps)).to(x.dtype());
  const Expr value = (detached(x) - mean.to(x.dtype())) * factor;
  if (!needs_gradient(x)) return {value, mean, variance, count};

  // Two sums in one pass, where the primitives' adjoints take three in turn. The factor is a result so that a second
  // derivative can flow through it.
  const auto rule = [axes, count](const engine::RuleArguments& at) {
    const Expr y = at.outputs[0];
    const Expr factor = at.outputs[1];
    const Expr g = at.gradients[0] ? Expr(at.gradients[0]) : like(y, 0);
    Expr along_y = fold(Combiner::Sum, g * y, axes);
    if (at.gradients[1]) along_y = along_y + factor * at.gradients[1];
    return engine::node_list((g - fold(Combiner::Sum, g, axes) / count - y * (along_y / count)) * factor);
  };
  const engine::NodeList results =
      engine::with_rule(engine::node_list(value, factor), engine::node_list(x), engine::Saves::Outputs, rule);
  return {results[0], mean, variance, count};
}

std::vector<std::size_t> normalized_axes(const char* op, const Tensor& input, const Shape& normalized_shape) {
  const Shape& shape = input.shape();
  if (normalized_shape.empty() || normalized_shape.size() > shape.size() ||
      !std::equal(normalized_shape.rbegin(), normalized_shape.rend(), shape.rbegin())) {
    fail("{}: normalized_shape {} must be the last sizes of the input's shape {}", op, to_string(normalized_shape),
         to_string(shape));
  }
  std::vector<std::size_t> axes(normalized_shape.size());
  std::iota(axes.begin(), axes.end(), shape.size() - axes.size());
  return axes;
}

}  // namespace weft::frontend
