// Moments, norms and normalisations: a few reductions each, which fuse into one kernel.
#include <engine/float_mode.h>
#include <weft/functions.h>

#include <cmath>

#include "gradient/rules.h"
#include "ops/layers/standardize.h"
#include "ops/reduction.h"

namespace weft {

using namespace frontend;

namespace {

/// Rounds to `dtype`, as PyTorch does with a dtype argument, and then widens half precision.
Expr wide_node(const Tensor& x, DType dtype) { return Expr(node_as(x, dtype)).to(storage_dtype(widened(dtype))); }

/// `value` is x to the power of p, for x >= 0. At 0, where a root's slope is infinite, every derivative counts as 0.
Expr flat_at_zero(const Expr& value, const Expr& x, double p) {
  const auto rule = [p](const Expr& g, const Expr& x) {
    const DefaultFloatMode mode;
    const Expr base = choose(x == 0, like(x, 1), x);
    const Expr slope = p == 0.5 ? 0.5 / compute(Op::Sqrt, base) : p * compute(Op::Pow, base, like(x, p - 1));
    return choose(x == 0, like(g, 0), g * slope);
  };
  return with_rule(value, rule, x);
}

Expr square_root(const Expr& x) { return flat_at_zero(compute(Op::Sqrt, x), x, 0.5); }
Expr power(const Expr& x, double p) { return flat_at_zero(compute(Op::Pow, x, like(x, p)), x, p); }

Tensor dispersion(const char* op, const Tensor& input, const VarOptions& options, bool root) {
  const DefaultFloatMode mode;
  check_dtype(op, input.dtype(), kFloat);
  if (options.unbiased && options.correction) fail("{}: give unbiased or correction, not both", op);
  const double correction = options.correction.value_or(options.unbiased.value_or(true) ? 1 : 0);
  const Reduction reduce(op, input, options.dim, options.keepdim);
  // In float32 the rounding of a large mean would swamp a small spread.
  const Expr x = node_as(input, is_half(input.dtype()) ? DType::Float32 : DType::Float64);
  const Expr deviation = x - reduce.mean(x);
  const double freedom = reduce.count() == 0 ? 0 : std::max(static_cast<double>(reduce.count()) - correction, 0.0);
  // The deviations add up to 0, so this spares the reduction that would carry a gradient back through the mean.
  const auto rule = [axes = reduce.axes(), count = reduce.count()](const Expr& g, const Expr& x) {
    return 2 * g * (x - fold(Combiner::Sum, x, axes) / count);
  };
  const Expr variance = with_rule(reduce(Combiner::Sum, deviation * deviation), rule, x) / freedom;
  return reduce.result(root ? square_root(variance) : variance, input.dtype());
}

Expr vector_norm(const Reduction& reduce, const Expr& x, double p) {
  if (p == 0) return with_zero_gradient(reduce(Combiner::Sum, (x != 0).to(x.dtype())), x);
  const Expr size = compute(Op::Abs, x);
  // The power of a lone element could overflow.
  if (p == 1 || reduce.count() == 1) return reduce(Combiner::Sum, size);
  if (p == 2) return square_root(reduce(Combiner::Sum, x * x));
  if (std::isinf(p)) return reduce(p > 0 ? Combiner::Max : Combiner::Min, size);
  return power(reduce(Combiner::Sum, power(size, p)), 1 / p);
}

Tensor norm_named(const char* op, const Tensor& input, const NormOptions& options) {
  const DefaultFloatMode mode;
  const DType dtype = norm_dtype(op, input, options.dtype);
  const Reduction reduce(op, input, options.dim, options.keepdim);
  if (options.p < 0 || std::isinf(options.p)) reduce.require_elements();
  const Tensor real = is_complex(dtype) ? input.to(dtype).abs() : input;
  const DType part = storage_dtype(dtype);
  const Expr x = wide_node(real, part);
  if (!is_complex(dtype) || options.p != 2) return reduce.result(vector_norm(reduce, x, options.p), part);
  // The square of abs has a second derivative at 0, though abs has none.
  const auto rule = [dtype](const Expr& g, const Expr& z) { return for_each_part(2 * g, dtype) * z; };
  return reduce.result(square_root(reduce(Combiner::Sum, with_rule(x * x, rule, Expr(node_as(input, dtype))))), part);
}

Tensor normalised_exponential(const char* op, const Tensor& input, const AlongOptions& options, bool logarithm) {
  const DType dtype = options.dtype.value_or(input.dtype());
  const Reduction reduce(op, input, required_dim(op, options.dim), true);
  if (input.numel() == 0) return input.to(dtype, {.copy = true});
  check_dtype(op, dtype, kFloat);
  const Expr x = wide_node(input, dtype);
  const Expr shifted = x - reduce(Combiner::Max, x);
  const Expr weight = compute(Op::Exp, shifted);
  const Expr total = reduce(Combiner::Sum, weight);
  const Expr result = logarithm ? shifted - compute(Op::Log, total) : weight * (1 / total);
  // One reduction, and nothing for the shift, on which the result does not depend.
  const auto rule = [logarithm, axes = reduce.axes()](const Expr& g, const Expr& y) {
    return logarithm ? g - compute(Op::Exp, y) * fold(Combiner::Sum, g, axes)
                     : y * (g - fold(Combiner::Sum, g * y, axes));
  };
  return reduce.result(with_rule_on_value(result, rule, x), dtype);
}

Expr affine_parameter(const char* name, const Operand& argument, const Tensor& input, const Shape& shape) {
  const Tensor parameter = tensor_argument("layer_norm", name, argument);
  check_same_device("layer_norm", input, parameter);
  if (parameter.dtype() != widened(input.dtype())) check_same_dtype("layer_norm", name, parameter, input);
  if (parameter.shape() != shape) {
    fail("layer_norm: {} has shape {}, but normalized_shape is {}", name, to_string(parameter.shape()),
         to_string(shape));
  }
  return node_as(parameter, widened(input.dtype()));
}

}  // namespace

Tensor mean(const Tensor& input, const SumOptions& options) {
  const DType dtype = options.dtype.value_or(input.dtype());
  check_dtype("mean", dtype, kFloat | kComplex);
  const Reduction reduce("mean", input, options.dim, options.keepdim);
  return reduce.result(reduce.mean(node_as(input, widened(dtype))), dtype);
}

Tensor var(const Tensor& input, const VarOptions& options) { return dispersion("var", input, options, false); }
Tensor std(const Tensor& input, const VarOptions& options) { return dispersion("std", input, options, true); }

Tensor norm(const Tensor& input, const NormOptions& options) { return norm_named("norm", input, options); }
Tensor linalg_vector_norm(const Tensor& input, const VectorNormOptions& options) {
  return norm_named("linalg_vector_norm", input,
                    {.p = options.ord, .dim = options.dim, .keepdim = options.keepdim, .dtype = options.dtype});
}

Tensor logsumexp(const Tensor& input, const ReduceOptions& options) {
  check_dtype("logsumexp", input.dtype(), kReal);
  const DType dtype = float_if_integral(input.dtype());
  const Reduction reduce("logsumexp", input, options.dim, options.keepdim);
  const Expr x = wide_node(input, dtype);
  // The result does not depend on the shift.
  const Expr largest = reduce(Combiner::Max, detached(x));
  const Expr shift = choose(compute(Op::Abs, largest) == INFINITY, like(largest, 0), largest);
  return reduce.result(compute(Op::Log, reduce(Combiner::Sum, compute(Op::Exp, x - shift))) + shift, dtype);
}

Tensor softmax(const Tensor& input, const AlongOptions& options) {
  return normalised_exponential("softmax", input, options, false);
}
Tensor log_softmax(const Tensor& input, const AlongOptions& options) {
  return normalised_exponential("log_softmax", input, options, true);
}

Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const LayerNormOptions& options) {
  check_dtype("layer_norm", input.dtype(), kFloat);
  const std::vector<std::size_t> axes = normalized_axes("layer_norm", input, normalized_shape);
  Expr y = standardized(wide_node(input, input.dtype()), axes, options.eps).value;
  if (options.weight) y = y * affine_parameter("weight", *options.weight, input, normalized_shape);
  if (options.bias) y = y + affine_parameter("bias", *options.bias, input, normalized_shape);
  return make_tensor(y.to(input.dtype()), input.dtype(), input.device());
}

}  // namespace weft
