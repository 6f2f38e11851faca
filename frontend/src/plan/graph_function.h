// A graph file as a function of those of its inputs that are not weights.
#pragma once

#include <weft/function.h>
#include <weft/graph_file.h>

namespace weft::frontend {

Function graph_function(const GraphFile& graph, const NamedTensors& weights, Device device);

/// Throws weft::Error if an input has a named size.
std::vector<TensorSpec> declared_inputs(const GraphFile& graph, const NamedTensors& weights);

}  // namespace weft::frontend
