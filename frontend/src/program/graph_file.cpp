// A whole program: from its inputs to its outputs.
#include <engine/ops.h>
#include <frontend/file_io.h>
#include <frontend/interpreter.h>
#include <frontend/python_ops.h>
#include <frontend/tensor_access.h>
#include <weft/graph_file.h>

#include <algorithm>

namespace weft {
namespace frontend {
namespace {

const Tensor& find_input(const Program::Input& input, const NamedTensors& given) {
  if (const auto found = given.find(input.name); found != given.end()) return found->second;
  fail("input '{}' ({}) is missing", input.name, input.type_text());
}

/// Remembers, for messages, which input gave each size its value.
using SizeSources = std::unordered_map<std::string, std::string_view>;

void bind_input(const Program::Input& input, const Tensor& tensor, Interpreter& interpreter, SizeSources& sources) {
  const auto refuse = [&](std::string_view detail) {
    fail("input '{}' is {} {}, but the graph declares {}{}", input.name, name_of(tensor.dtype()),
         to_string(tensor.shape()), input.type_text(), detail);
  };
  if (tensor.dtype() != input.dtype || tensor.shape().size() != input.shape.size()) refuse("");
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
    const std::int64_t size = tensor.shape()[axis];
    if (const auto* name = std::get_if<std::string>(&input.shape[axis])) {
      const std::int64_t bound = std::get<std::int64_t>(interpreter.variables.try_emplace(*name, size).first->second);
      const std::string_view source = sources.try_emplace(*name, input.name).first->second;
      if (bound != size) refuse(fmt::format(", and input '{}' has {} = {}", source, *name, bound));
    } else if (std::get<std::int64_t>(input.shape[axis]) != size) {
      refuse("");
    }
  }
}

std::vector<Tensor> interpret(const Program& program, const NamedTensors& inputs, Interpreter& interpreter) {
  const Device device = interpreter.device();
  SizeSources sources;
  for (const Program::Input& input : program.inputs) {
    const Tensor& tensor = find_input(input, inputs);
    bind_input(input, tensor, interpreter, sources);
    // A tensor of its own, so that the program's writes never reach the caller's.
    interpreter.variables[input.name] = make_tensor(node_of(tensor.to(device)), input.dtype, device);
  }
  interpreter.run(program.statements);

  std::vector<Tensor> outputs;
  for (const Program::Output& output : program.outputs) {
    const auto found = interpreter.variables.find(output.id);
    if (found == interpreter.variables.end()) fail("output '{}': no node that ran bound '{}'", output.name, output.id);
    const auto* tensor = std::get_if<Tensor>(&found->second);
    if (tensor == nullptr) fail("output '{}' must be a tensor, but is {}", output.name, describe(found->second));
    outputs.push_back(*tensor);
  }
  return outputs;
}

/// A fused kernel cannot tell which op faulted, so this runs one op at a time until it throws that op's error.
void blame_fault(const Program& program, const NamedTensors& inputs) {
  class EagerInterpreter final : public Interpreter {
    using Interpreter::Interpreter;
    Value execute(const Statement& statement) override {
      Value result = Interpreter::execute(statement);
      eval(tensors_in(result));
      return result;
    }
  } interpreter(Device::reference());
  interpret(program, inputs, interpreter);
}

}  // namespace

std::vector<Tensor> build_outputs(const Program& program, const NamedTensors& inputs, Device device) {
  try {
    Interpreter interpreter(device);
    return interpret(program, inputs, interpreter);
  } catch (const StatementError& error) {
    if (error.is_fault) blame_fault(program, inputs);
    throw;
  }
}

NamedTensors name_outputs(const Program& program, const std::vector<Tensor>& outputs) {
  NamedTensors named;
  for (std::size_t i = 0; i < outputs.size(); ++i) named.emplace(program.outputs[i].name, outputs[i]);
  return named;
}

std::vector<Tensor> tensors_in(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return {*tensor};
  std::vector<Tensor> tensors;
  if (const auto* list = std::get_if<List>(&value)) {
    for (const Value& item : *list) std::ranges::move(tensors_in(item), std::back_inserter(tensors));
  }
  return tensors;
}

void evaluate_outputs(const std::vector<Tensor>& outputs, const Program& program, const NamedTensors& inputs) {
  if (outputs.empty()) return;
  try {
    eval_row_major(outputs);
    synchronize(outputs[0].device());
  } catch (const engine::FaultError&) {
    blame_fault(program, inputs);
    throw;
  }
}

}  // namespace frontend

GraphFile::GraphFile(frontend::Program program) : program_(std::make_shared<frontend::Program>(std::move(program))) {}

GraphFile GraphFile::load(const std::string& path) {
  return frontend::in_context(path, [&] { return parse(frontend::read_text(path, frontend::kMaxGraphBytes)); });
}

GraphFile GraphFile::parse(std::string_view json) { return GraphFile(frontend::read_graph(json)); }

std::vector<std::string> GraphFile::input_names() const {
  std::vector<std::string> names;
  for (const auto& input : program_->inputs) names.push_back(input.name);
  return names;
}

std::vector<std::string> GraphFile::output_names() const {
  std::vector<std::string> names;
  for (const auto& output : program_->outputs) names.push_back(output.name);
  return names;
}

NamedTensors GraphFile::build(const NamedTensors& inputs, Device device) const {
  return frontend::name_outputs(*program_, frontend::build_outputs(*program_, inputs, device));
}

NamedTensors GraphFile::run(const NamedTensors& inputs, Device device) const {
  const std::vector<Tensor> outputs = frontend::build_outputs(*program_, inputs, device);
  frontend::evaluate_outputs(outputs, *program_, inputs);
  return frontend::name_outputs(*program_, outputs);
}

}  // namespace weft
