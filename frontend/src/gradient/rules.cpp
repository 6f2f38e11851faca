// Custom rules, of composite ops and of users.
#include "gradient/rules.h"

#include <weft/gradients.h>

#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/impl.h"
#include "tensor/strides.h"

namespace weft {
namespace frontend {
namespace {

/// What a node lacks to be a tensor.
struct Kind {
  DType dtype;
  Device device;
  Strides strides;
};

std::vector<Kind> kinds_of(const std::vector<Tensor>& tensors) {
  std::vector<Kind> kinds;
  kinds.reserve(tensors.size());
  for (const Tensor& tensor : tensors) kinds.push_back({tensor.dtype(), tensor.device(), preserved_strides(tensor)});
  return kinds;
}

engine::NodeList nodes_of(const std::vector<Tensor>& tensors) {
  engine::NodeList nodes;
  for (const Tensor& tensor : tensors) nodes.push_back(node_of(tensor));
  return nodes;
}

std::vector<Tensor> tensors_of(const engine::NodeList& nodes, const std::vector<Kind>& kinds) {
  std::vector<Tensor> tensors(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i)
    tensors[i] = make_tensor(nodes[i], kinds[i].dtype, kinds[i].device, kinds[i].strides);
  return tensors;
}

struct UserRule {
  engine::NodeList operator()(const engine::RuleArguments& at) const {
    engine::NodeList arrived = at.gradients;
    for (std::size_t i = 0; i < arrived.size(); ++i) {
      if (!arrived[i]) arrived[i] = like(at.outputs[i], 0);
    }
    const std::vector<Tensor> given =
        rule({tensors_of(arrived, outputs), tensors_of(at.inputs, inputs), tensors_of(at.outputs, outputs)});
    if (given.size() != inputs.size()) {
      fail("custom_gradient: the rule gave {} gradients, but there are {} inputs", given.size(), inputs.size());
    }
    engine::NodeList gradients(given.size());
    for (std::size_t i = 0; i < given.size(); ++i) {
      const Expr input = at.inputs[i];
      if (!given[i].defined() || !is_floating(input.dtype())) continue;
      const Expr gradient = node_of(given[i].to(inputs[i].device, {.dtype = inputs[i].dtype}));
      if (!broadcasts_to(input.shape(), gradient.shape())) {
        fail("custom_gradient: the rule gave shape {} for input {}, of shape {}", to_string(gradient.shape()), i,
             to_string(input.shape()));
      }
      gradients[i] = fitted(gradient, input);
    }
    return gradients;
  }

  GradientRule rule;
  std::vector<Kind> inputs;
  std::vector<Kind> outputs;
};

}  // namespace

NodePtr fitted(const Expr& gradient, const Expr& input) {
  if (!is_floating(input.dtype())) return nullptr;
  const Expr all = engine::broadcast(gradient, broadcast_shapes("backward", gradient.shape(), input.shape()));
  const std::size_t added = all.rank() - input.rank();
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < all.rank(); ++axis) {
    if (all.shape()[axis] != (axis < added ? 1 : input.shape()[axis - added])) axes.push_back(axis);
  }
  return reshaped(axes.empty() ? all : fold(Combiner::Sum, all, axes), input.shape()).to(input.dtype());
}

}  // namespace frontend

std::vector<Tensor> custom_gradient(const Function& forward, GradientRule rule, const std::vector<Tensor>& inputs) {
  using namespace frontend;
  if (!rule) fail("custom_gradient: the rule is empty");
  const engine::NodeList nodes = nodes_of(inputs);
  std::vector<Tensor> outputs;
  {
    const NoGrad guard;
    // Copies, so that no write of the function's escapes the history of the caller's tensors.
    outputs = forward(tensors_of(nodes, kinds_of(inputs)));
  }
  const std::vector<Kind> kinds = kinds_of(outputs);
  return tensors_of(engine::with_rule(nodes_of(outputs), nodes, engine::Saves::InputsAndOutputs,
                                      UserRule{std::move(rule), kinds_of(inputs), kinds}),
                    kinds);
}

}  // namespace weft
