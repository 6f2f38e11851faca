// What the translator and the exporter need of graph files.
#include <frontend/binding.h>
#include <frontend/interpreter.h>
#include <frontend/python_ops.h>
#include <frontend/tensor_access.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <runtime/evaluate.h>
#include <weft/graph_file.h>

#include "bindings.h"

namespace weft::python {
namespace {

using namespace frontend;

/// Builds the graph on inputs without values, and computes nothing.
auto output_types(std::string_view text) {
  const GraphProgram program = read_graph(text);
  NamedTensors inputs;
  for (const GraphProgram::Input& input : program.inputs) {
    const TensorSpec spec = declared_spec(input, {});
    const auto node = runtime::placeholder(storage_dtype(spec.dtype), storage_shape(spec.shape, spec.dtype));
    inputs.emplace(input.name, make_tensor(node, spec.dtype, Device::cpu()));
  }
  std::map<std::string, std::pair<std::string, std::vector<std::int64_t>>> types;
  for (const auto& [name, tensor] : build_graph(program, inputs, Device::cpu()).outputs) {
    types[name] = {std::string(name_of(tensor.dtype())), {tensor.shape().begin(), tensor.shape().end()}};
  }
  return types;
}

}  // namespace

void bind_translation(nb::module_& module) {
  module.def("_is_op", is_program_op);
  module.def("_output_types", output_types);
}

}  // namespace weft::python
