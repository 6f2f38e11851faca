// Losses, with the arguments of torch.nn.functional.
#include <engine/float_mode.h>
#include <weft/functions.h>

#include <numeric>

#include "gradient/rules.h"
#include "ops/elementwise.h"
#include "ops/layers/parameters.h"
#include "tensor/indexing.h"

namespace weft {

using namespace frontend;

namespace {

enum class Reducing : std::uint8_t { None, Mean, Sum };

/// size_average and reduce are the older way to say it.
template <class Options>
Reducing reducing(const char* op, const Options& options) {
  if (options.reduce == false) return Reducing::None;
  if (options.size_average || options.reduce) return options.size_average == false ? Reducing::Sum : Reducing::Mean;
  if (options.reduction == "none") return Reducing::None;
  if (options.reduction == "sum") return Reducing::Sum;
  if (options.reduction == "mean") return Reducing::Mean;
  fail(R"({}: reduction must be "none", "mean" or "sum", but is "{}")", op, options.reduction);
}

Tensor reduced(const Tensor& losses, Reducing how) {
  return how == Reducing::None ? losses : how == Reducing::Sum ? losses.sum() : losses.mean();
}

Tensor weighted(const char* op, const Tensor& losses, const Tensor& input, const DistanceLossOptions& options) {
  const Reducing how = reducing(op, options);
  if (!options.weight) return reduced(losses, how);
  const Tensor weight = tensor_argument(op, "weight", *options.weight);
  if (weight.shape() != input.shape()) {
    fail("{}: weight must have the input's shape {}, but has {}", op, to_string(input.shape()),
         to_string(weight.shape()));
  }
  return how == Reducing::Mean ? (losses * weight).sum() / weight.sum() : reduced(losses * weight, how);
}

/// Both in the shape that they broadcast to, which for one of rank 0 changes how they promote.
std::array<Tensor, 2> side_by_side(const char* op, const Tensor& input, const Tensor& target) {
  check_same_device(op, input, target);
  const Shape shape = broadcast_shapes(op, input.shape(), target.shape());
  return {input.expand(shape), target.expand(shape)};
}

Expr total(const Expr& x) {
  std::vector<std::size_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return reshaped(fold(Combiner::Sum, x, axes), {});
}

/// Scores for each class, along dim 1, or dim 0 of a vector.
class Classes {
 public:
  Classes(const char* op, const Tensor& input, const Tensor& target, const std::optional<Operand>& weight)
      : op_(op), input_(input), target_(target), axis_(input.dim() > 1 ? 1 : 0), samples_(input.shape()) {
    check_dtype(op, input.dtype(), kFloat);
    check_same_device(op, input, target);
    if (input.dim() == 0) fail("{}: the input must have a dim of classes, but has rank 0", op);
    count_ = std::exchange(samples_[axis_], 1);
    if (!weight) return;
    weight_ = tensor_argument(op, "weight", *weight);
    check_same_device(op, input, weight_);
    if (weight_.shape() != Shape{count_}) {
      fail("{}: weight must be a vector of {} classes, but has shape {}", op, count_, to_string(weight_.shape()));
    }
  }

  /// For a target of class numbers. The logarithms of the probabilities are x - shift - log_total.
  [[nodiscard]] Tensor loss_of_labels(bool are_logits, std::int64_t ignored, double smoothing, Reducing how) const {
    Shape shape = samples_;
    shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis_));
    if (target_.dtype() != DType::Int64 && target_.dtype() != DType::UInt8) {
      fail("{}: a target of classes must be int64 or uint8, but is {}", op_, name_of(target_.dtype()));
    }
    if (target_.shape() != shape && !(shape.empty() && target_.shape() == Shape{1})) {
      fail("{}: for an input of shape {}, a target of classes must have shape {}, but has {}", op_,
           to_string(input_.shape()), to_string(shape), to_string(target_.shape()));
    }
    if (weight_.defined()) check_same_dtype(op_, "weight", weight_, input_);
    const Expr given = reshaped(node_as(target_, DType::Int64), samples_);
    const Expr counts = given != ignored;
    const Expr label = checked_indices(op_, Op::CheckIndex, choose(counts, given, like(given, 0)), count_);

    const Expr x = wide_node(input_);
    // A choice fuses with the softmax's gradient, where a gather's own adjoint would be a scatter into stored zeros.
    const auto rule = [axis = axis_, all = x.shape()](const engine::RuleArguments& at) {
      const Expr g = at.gradients[0];
      return engine::NodeList{choose(positions(all, axis) == at.inputs[1], g, like(g, 0)), nullptr};
    };
    Expr picked = pick(detached(x), axis_, label);
    if (needs_gradient(x)) {
      picked =
          engine::with_rule(engine::node_list(picked), engine::node_list(x, label), engine::Saves::Inputs, rule)[0];
    }
    Expr all = x;
    if (are_logits) {
      const Expr shift = fold(Combiner::Max, detached(x), {axis_});
      const Expr log_total = compute(Op::Log, fold(Combiner::Sum, compute(Op::Exp, x - shift), {axis_}));
      picked = picked - shift - log_total;
      all = x - shift - log_total;
    }
    Expr share = like(picked, 1);
    if (weight_.defined()) {
      share = engine::gather(wide_node(weight_), {engine::Gather::kIndexed}, {label});
      picked = picked * share;
      all = all * placed(wide_node(weight_), all.shape(), axis_);
    }
    if (smoothing > 0) {
      picked = (1 - smoothing) * picked + fold(Combiner::Sum, all, {axis_}) * (smoothing / static_cast<double>(count_));
    }
    const auto counted = [&](const Expr& value) { return choose(counts, value, like(value, 0)); };
    Expr loss = how == Reducing::None ? reshaped(counted(-picked), shape) : total(counted(-picked));
    if (how == Reducing::Mean) loss = loss / total(counted(share));
    return make_tensor(loss.to(input_.dtype()), input_.dtype(), input_.device());
  }

  [[nodiscard]] Tensor loss_of_probabilities(double smoothing, Reducing how) const {
    const auto dim = static_cast<std::int64_t>(axis_);
    const Tensor target = smoothing > 0 ? target_ * (1 - smoothing) + smoothing / static_cast<double>(count_) : target_;
    Tensor terms = input_.log_softmax(dim) * target;
    if (weight_.defined()) {
      Shape shape(samples_.size(), 1);
      shape[axis_] = count_;
      terms = terms * weight_.view(shape);
    }
    if (how == Reducing::None) return -terms.sum(dim);
    return how == Reducing::Sum ? -terms.sum() : -terms.sum() / (count_ > 0 ? element_count(samples_) : 0);
  }

 private:
  const char* op_;
  const Tensor& input_;
  const Tensor& target_;
  Tensor weight_;
  std::size_t axis_;
  /// The input's shape, with 1 for the classes.
  Shape samples_;
  std::int64_t count_ = 0;
};

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, const DistanceLossOptions& options) {
  const auto [x, y] = side_by_side("mse_loss", input, target);
  if (!options.weight) check_dtype("mse_loss", promote(x.dtype(), y.dtype()), kFloat);
  return weighted("mse_loss", (x - y).square(), input, options);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const DistanceLossOptions& options) {
  const auto [x, y] = side_by_side("l1_loss", input, target);
  return weighted("l1_loss", (x - y).abs(), input, options);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossOptions& options) {
  const DefaultFloatMode mode;
  const Reducing how = reducing("smooth_l1_loss", options);
  const double beta = options.beta;
  if (!(beta >= 0)) fail("smooth_l1_loss: beta must not be negative, but is {}", beta);
  const auto [x, y] = side_by_side("smooth_l1_loss", input, target);
  if (beta == 0) return reduced((x - y).abs(), how);
  const Operands both("smooth_l1_loss", kFloat, {x, y});
  const Expr difference = both.wide(0) - both.wide(1);
  const Expr size = compute(Op::Abs, difference);
  // An infinity must not reach the square, whose gradient would be NaN.
  const Expr near = choose(size >= beta, like(size, 0), difference);
  return reduced(both.result(choose(size >= beta, size - 0.5 * beta, 0.5 * near * near / beta)), how);
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const NllLossOptions& options) {
  return Classes("nll_loss", input, target, options.weight)
      .loss_of_labels(false, options.ignore_index, 0, reducing("nll_loss", options));
}

Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyOptions& options) {
  const DefaultFloatMode mode;
  const Classes classes("cross_entropy", input, target, options.weight);
  const Reducing how = reducing("cross_entropy", options);
  const double smoothing = options.label_smoothing;
  if (smoothing > 1) fail("cross_entropy: label_smoothing must be from 0 to 1, but is {}", smoothing);
  if (input.shape() != target.shape()) return classes.loss_of_labels(true, options.ignore_index, smoothing, how);
  if (!is_floating(target.dtype()) || options.ignore_index >= 0) {
    fail(
        "cross_entropy: a target with the input's shape holds probabilities, so it must be of floats and takes no "
        "ignore_index, but it is {}",
        name_of(target.dtype()));
  }
  return classes.loss_of_probabilities(smoothing, how);
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options) {
  constexpr const char* kOp = "binary_cross_entropy_with_logits";
  check_dtype(kOp, input.dtype(), kFloat);
  check_dtype(kOp, target.dtype(), kFloat);
  if (input.shape() != target.shape()) {
    fail("{}: the target must have the input's shape {}, but has {}", kOp, to_string(input.shape()),
         to_string(target.shape()));
  }
  const auto factor = [&](const char* name, const Operand& argument) {
    Tensor x = tensor_argument(kOp, name, argument);
    if (!broadcasts_to(x.shape(), input.shape())) {
      fail("{}: {} of shape {} does not broadcast to the input's shape {}", kOp, name, to_string(x.shape()),
           to_string(input.shape()));
    }
    return x;
  };
  const Tensor x = input.to(widened(input.dtype()));
  const Tensor y = target.to(widened(target.dtype()));
  Tensor log_likelihood = -softplus(-x);
  if (options.pos_weight) log_likelihood = log_likelihood * ((factor("pos_weight", *options.pos_weight) - 1) * y + 1);
  Tensor losses = (1 - y) * x - log_likelihood;
  if (options.weight) losses = losses * factor("weight", *options.weight);
  return reduced(losses, reducing(kOp, options)).to(target.dtype());
}

}  // namespace weft
