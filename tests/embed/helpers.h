#pragma once

#include <engine/indexed_graph.h>
#include <frontend/binding.h>
#include <frontend/tensor_access.h>
#include <weft/weft.h>

#include "support/random_graph.h"
#include "support/workloads.h"

namespace weft::testing {

using frontend::specs_of;

/// An input that the graph does not read is a vector.
inline std::vector<TensorSpec> specs_of(const RandomGraph& random) {
  std::vector<TensorSpec> specs;
  specs.reserve(random.inputs.size());
  for (const auto& values : random.inputs) specs.push_back({DType::Int64, {std::ssize(values)}});
  const engine::IndexedGraph graph(random.graph);
  for (const engine::NodePtr& node : graph.nodes()) {
    if (const auto* input = node->as<engine::Input>()) specs[input->slot].shape = node->shape;
  }
  return specs;
}

inline Function function_of(const RandomGraph& random, Device device) {
  return [&random, device](const std::vector<Tensor>& inputs) {
    const engine::IndexedGraph graph(random.graph);
    std::vector<engine::NodePtr> live;
    for (engine::NodeId id = 0; id < graph.size(); ++id) {
      engine::NodeList operands;
      for (const engine::NodeId operand : graph.inputs(id)) operands.push_back(live[operand]);
      const auto* input = graph[id].as<engine::Input>();
      live.push_back(input != nullptr ? frontend::node_of(inputs[input->slot])
                                      : with_inputs(graph[id], std::move(operands)));
    }
    std::vector<Tensor> outputs;
    outputs.reserve(graph.outputs().size());
    for (std::size_t slot = 0; slot < graph.outputs().size(); ++slot) {
      outputs.push_back(frontend::make_tensor(live[graph.output(slot)], DType::Int64, device));
    }
    return outputs;
  };
}

}  // namespace weft::testing
