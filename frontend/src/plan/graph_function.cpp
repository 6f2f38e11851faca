#include "plan/graph_function.h"

#include <engine/check.h>
#include <fmt/format.h>
#include <frontend/interpreter.h>

namespace weft::frontend {

Function graph_function(const GraphFile& graph, const NamedTensors& weights, Device device) {
  return [=](const std::vector<Tensor>& tensors) {
    std::vector<std::string> names = graph.input_names();
    std::erase_if(names, [&](const std::string& name) { return weights.contains(name); });
    if (names.size() != tensors.size()) {
      fail("the graph takes the inputs [{}], but {} are described", fmt::join(names, ", "), tensors.size());
    }
    NamedTensors inputs = weights;
    for (std::size_t i = 0; i < names.size(); ++i) inputs.emplace(names[i], tensors[i]);
    return build_outputs(graph.program(), inputs, device);
  };
}

std::vector<TensorSpec> declared_inputs(const GraphFile& graph, const NamedTensors& weights) {
  std::vector<TensorSpec> specs;
  for (const Program::Input& input : graph.program().inputs) {
    if (weights.contains(input.name)) continue;
    TensorSpec& spec = specs.emplace_back(TensorSpec{input.dtype});
    for (const Program::Input::Size& size : input.shape) {
      const auto* number = std::get_if<std::int64_t>(&size);
      if (number == nullptr) fail("plan: input '{}' is {}, so its shape must be given", input.name, input.type_text());
      spec.shape.push_back(*number);
    }
  }
  return specs;
}

}  // namespace weft::frontend
