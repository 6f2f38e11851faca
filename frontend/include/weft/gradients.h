// Reverse-mode gradients, as PyTorch has them. They are lazy tensors like any other. tensor.h has backward().
#pragma once

#include <weft/function.h>

namespace weft {

/// torch.no_grad(). While one exists, its thread records nothing, and may write to tensors that require a gradient.
class NoGrad {
 public:
  [[nodiscard]] NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

 private:
  bool was_enabled_;
};

/// For this thread. It is on, except under NoGrad.
bool is_grad_enabled();
void set_grad_enabled(bool enabled);

struct GradOptions {
  ByName by_name = {};
  /// None, or one for each output. An undefined one stands for 1, which only an output of one element takes.
  std::vector<Tensor> grad_outputs = {};
  /// Allows another pass through the same work. By default it follows create_graph.
  std::optional<bool> retain_graph = {};
  /// Lets the gradients be differentiated in turn.
  bool create_graph = false;
  /// An input that no output depends on then gets an undefined tensor. By default it follows materialize_grads.
  std::optional<bool> allow_unused = {};
  /// Such an input gets zeros.
  bool materialize_grads = false;
};

/// torch.autograd.grad: the gradient of the outputs' weighted sum for each input. No tensor's grad() changes.
std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options = {});

/// The inputs and the outputs are as they were in the forward call, whatever was written since.
struct RuleArguments {
  std::vector<Tensor> grad_outputs;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

/// Gives a gradient for each input. An undefined one stands for zeros.
using GradientRule = std::function<std::vector<Tensor>(const RuleArguments&)>;

/// torch.autograd.Function: calls `forward` on the inputs under NoGrad, and gives its outputs the rule as their
/// gradient. The rule is kept until a backward pass calls it, so it should capture by value.
std::vector<Tensor> custom_gradient(const Function& forward, GradientRule rule, const std::vector<Tensor>& inputs);

}  // namespace weft
