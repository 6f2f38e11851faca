#include "ops/layers/standardize.h"

#include <algorithm>
#include <numeric>

#include "gradient/rules.h"
#include "tensor/checks.h"

namespace weft::frontend {

Standardized standardized(const Expr& x, const std::vector<std::size_t>& axes, double eps) {
  std::int64_t count = 1;
  for (const std::size_t axis : axes) count *= x.shape()[axis];
  const Expr mean = fold(Combiner::Sum, detached(x), axes) / count;
  const Expr deviation = detached(x) - mean;
  const Expr squares = fold(Combiner::Sum, deviation * deviation, axes);
  const Expr factor = 1 / compute(Op::Sqrt, squares / count + eps);
  const Expr value = deviation * factor;
  if (!needs_gradient(x)) return {value, mean, squares, count};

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
  return {results[0], mean, squares, count};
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
