// Layers that bring their input to a standard mean and spread.
#include <engine/float_mode.h>
#include <weft/functions.h>
#include <weft/gradients.h>

#include <limits>
#include <numeric>

#include "gradient/rules.h"
#include "ops/layers/parameters.h"
#include "ops/layers/standardize.h"
#include "ops/layers/windows.h"
#include "tensor/strides.h"
#include "tensor/views.h"

namespace weft {

using namespace frontend;

namespace {

std::vector<std::size_t> axes_from(std::size_t first, std::size_t rank) {
  std::vector<std::size_t> axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// An input [batch, channels, ...], and the tensors that have an element for each of its channels.
class Channels {
 public:
  Channels(const char* op, const Tensor& input) : op_(op), input_(input) {
    check_dtype(op, input.dtype(), kFloat);
    if (input.dim() < 2)
      fail("{}: the input must have at least 2 dims, but has shape {}", op, to_string(input.shape()));
  }

  /// It broadcasts against the input.
  [[nodiscard]] Expr parameter(const char* name, const Operand& argument) const {
    Shape shape(input_.shape().size(), 1);
    shape[1] = input_.size(1);
    return reshaped(channel_parameter(op_, name, argument, input_, shape[1]), shape);
  }

  template <class Options>
  [[nodiscard]] Expr scaled_and_shifted(Expr y, const Options& options) const {
    if (options.weight) y = y * parameter("weight", *options.weight);
    return options.bias ? y + parameter("bias", *options.bias) : y;
  }

  /// With the statistics of the input over `axes`, towards which the running ones move, or else with the running ones.
  template <class Options>
  [[nodiscard]] Expr normalized(const std::optional<Operand>& mean, const std::optional<Operand>& variance,
                                const std::optional<std::vector<std::size_t>>& axes, const Options& options) const {
    if (mean.has_value() != variance.has_value()) fail("{}: give both running_mean and running_var, or neither", op_);
    const Expr x = wide_node(input_);
    if (!axes) {
      if (!mean || !variance) fail("{}: running_mean and running_var are needed outside training", op_);
      Expr factor = 1 / compute(Op::Sqrt, parameter("running_var", *variance) + options.eps);
      if (options.weight) factor = factor * parameter("weight", *options.weight);
      const Expr y = (x - parameter("running_mean", *mean)) * factor;
      return options.bias ? y + parameter("bias", *options.bias) : y;
    }
    const Standardized standard = standardized(x, *axes, options.eps);
    if (standard.count == 1) {
      fail("{}: statistics need more than 1 value for each channel, but the shape is {}", op_, to_string(x.shape()));
    }
    Expr y = scaled_and_shifted(standard.value, options);
    if (!mean || !variance) return y;
    const NoGrad guard;
    const auto moved = [&](const char* name, const Operand& running, const Expr& observed) {
      const Expr old = parameter(name, running).to(DType::Float64);
      const Expr average = fold(Combiner::Sum, observed, {0}) / observed.shape()[0];
      const Expr value = input_.numel() == 0 ? old : options.momentum * average + (1 - options.momentum) * old;
      return reshaped(value, running.tensor().shape()).to(running.tensor().dtype());
    };
    // Both are checked before either is written.
    const Expr new_mean = moved("running_mean", *mean, standard.mean);
    const Expr new_variance =
        moved("running_var", *variance, standard.variance * standard.count / (standard.count - 1));
    write(op_, mean->tensor(), new_mean);
    write(op_, variance->tensor(), new_variance);
    return y;
  }

  [[nodiscard]] Tensor result(const Expr& y, bool may_be_channels_last) const {
    const Strides strides = may_be_channels_last ? joined_strides(y.shape(), {&input_, 1}) : Strides{};
    return make_tensor(y.to(input_.dtype()), input_.dtype(), input_.device(), strides);
  }

 private:
  const char* op_;
  const Tensor& input_;
};

}  // namespace

Tensor batch_norm(const Tensor& input, const std::optional<Tensor>& running_mean,
                  const std::optional<Tensor>& running_var, const BatchNormOptions& options) {
  const DefaultFloatMode mode;
  // PyTorch passes an empty vector too, though it has no dim of channels.
  if (input.shape() == Shape{0}) return input.clone();
  const Channels channels("batch_norm", input);
  if (options.eps <= 0) fail("batch_norm: eps must be positive, but is {}", options.eps);
  std::vector<std::size_t> axes = axes_from(1, input.shape().size());
  axes[0] = 0;
  const auto own = options.training ? std::optional(axes) : std::nullopt;
  return channels.result(channels.normalized(running_mean, running_var, own, options), true);
}

Tensor instance_norm(const Tensor& input, const InstanceNormOptions& options) {
  const DefaultFloatMode mode;
  const Channels channels("instance_norm", input);
  const auto own = options.use_input_stats ? std::optional(axes_from(2, input.shape().size())) : std::nullopt;
  return channels.result(channels.normalized(options.running_mean, options.running_var, own, options), false);
}

Tensor group_norm(const Tensor& input, Int num_groups, const GroupNormOptions& options) {
  const Channels channels("group_norm", input);
  const Shape& shape = input.shape();
  if (num_groups < 1 || shape[1] % num_groups != 0) {
    fail("group_norm: num_groups must divide the {} channels, but is {}", shape[1], num_groups);
  }
  if (input.numel() == num_groups && shape[1] == num_groups) {
    fail("group_norm: statistics need more than 1 value for each group, but the shape is {}", to_string(shape));
  }
  const Expr x =
      reshaped(wide_node(input), joined({shape[0], num_groups, shape[1] / num_groups}, spatial_sizes(shape)));
  const Expr y = reshaped(standardized(x, axes_from(2, x.rank()), options.eps).value, shape);
  return channels.result(channels.scaled_and_shifted(y, options), true);
}

Tensor rms_norm(const Tensor& input, const Shape& normalized_shape, const RmsNormOptions& options) {
  check_dtype("rms_norm", input.dtype(), kFloat);
  const Expr x = wide_node(input);
  const Expr squares = fold(Combiner::Sum, x * x, normalized_axes("rms_norm", input, normalized_shape));
  const double least =
      x.dtype() == DType::Float32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  Expr y = x * (1 / compute(Op::Sqrt, squares / element_count(normalized_shape) + options.eps.value_or(least)));
  if (options.weight) {
    const Tensor weight = tensor_argument("rms_norm", "weight", *options.weight);
    check_same_device("rms_norm", input, weight);
    check_dtype("rms_norm", weight.dtype(), kReal);
    if (weight.shape() != normalized_shape) {
      fail("rms_norm: weight has shape {}, but normalized_shape is {}", to_string(weight.shape()),
           to_string(normalized_shape));
    }
    const DType dtype = promote(y.dtype(), weight.dtype());
    y = y.to(dtype) * node_as(weight, dtype);
  }
  return make_tensor(y.to(input.dtype()), input.dtype(), input.device(), joined_strides(input.shape(), {&input, 1}));
}

Tensor normalize(const Tensor& input, const NormalizeOptions& options) {
  return input / input.norm({.p = options.p, .dim = options.dim, .keepdim = true}).clamp({.min = options.eps});
}

}  // namespace weft
