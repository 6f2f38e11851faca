#pragma once

#include <frontend/binding.h>
#include <frontend/tensor_access.h>
#include <weft/weft.h>

#include <unordered_map>

#include "support/random_graph.h"
#include "support/workloads.h"

namespace weft::testing {

using frontend::specs_of;

/// An input that the graph does not read is a vector.
inline std::vector<TensorSpec> specs_of(const RandomGraph& random) {
  std::vector<TensorSpec> specs;
  specs.reserve(random.inputs.size());
  for (const auto& values : random.inputs) specs.push_back({DType::Int64, {std::ssize(values)}});
  for (const engine::NodePtr& node : engine::topological_order(random.graph.roots())) {
    if (const auto* input = node->as<engine::Input>()) specs[input->slot].shape = node->shape;
  }
  return specs;
}

inline Function function_of(const RandomGraph& random, Device device) {
  return [&random, device](const std::vector<Tensor>& inputs) {
    std::unordered_map<const engine::Node*, engine::NodePtr> live;
    for (const engine::NodePtr& node : engine::topological_order(random.graph.roots())) {
      engine::NodeList operands;
      for (const engine::NodePtr& operand : node->inputs) operands.push_back(live.at(operand.get()));
      const auto* input = node->as<engine::Input>();
      live[node.get()] = input != nullptr ? frontend::node_of(inputs[input->slot])
                                          : std::make_shared<engine::Node>(node->dtype, node->shape, node->primitive,
                                                                           std::move(operands));
    }
    std::vector<Tensor> outputs;
    for (const engine::NodePtr& root : random.graph.roots()) {
      outputs.push_back(frontend::make_tensor(live.at(root.get()), DType::Int64, device));
    }
    return outputs;
  };
}

}  // namespace weft::testing
