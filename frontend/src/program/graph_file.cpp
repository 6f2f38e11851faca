// A whole program: from its inputs to its outputs.
#include <engine/ops.h>
#include <frontend/binding.h>
#include <frontend/file_io.h>
#include <frontend/interpreter.h>
#include <frontend/python_ops.h>
#include <frontend/suggest.h>
#include <frontend/tensor_access.h>
#include <weft/graph_file.h>

#include <algorithm>
#include <set>

namespace weft {
namespace frontend {
namespace {

const Tensor& find_input(const GraphProgram::Input& input, const NamedTensors& given) {
  if (const auto found = given.find(input.name); found != given.end()) return found->second;
  fail("input '{}' ({}) is missing", input.name, input.type_text());
}

/// Why `input` does not take `tensor`, when the inputs before it have been bound.
[[noreturn]] void refuse_input(const GraphProgram& program, const GraphProgram::Input& input, const Tensor& tensor,
                               const Sizes& sizes) {
  std::string detail;
  for (std::size_t axis = 0; input.shape.size() == tensor.shape().size() && axis < input.shape.size(); ++axis) {
    const auto* name = std::get_if<std::string>(&input.shape[axis]);
    if (name == nullptr || !sizes.contains(*name) || sizes.at(*name) == tensor.shape()[axis]) continue;
    const auto source = std::ranges::find_if(program.inputs, [&](const GraphProgram::Input& other) {
      return std::ranges::count(other.shape, input.shape[axis]) > 0;
    });
    detail = fmt::format(", and input '{}' has {} = {}", source->name, *name, sizes.at(*name));
    break;
  }
  fail("input '{}' is {} {}, but the graph declares {}{}", input.name, name_of(tensor.dtype()),
       to_string(tensor.shape()), input.type_text(), detail);
}

void bind_inputs(const GraphProgram& program, const NamedTensors& inputs, Interpreter& interpreter) {
  const Device device = interpreter.device();
  Sizes sizes;
  for (const GraphProgram::Input& input : program.inputs) {
    const Tensor& tensor = find_input(input, inputs);
    if (!bind_sizes(input, {tensor.dtype(), tensor.shape()}, sizes)) refuse_input(program, input, tensor, sizes);
    // A tensor of its own, so that the program's writes never reach the caller's.
    interpreter.variables[input.name] = make_tensor(node_of(tensor.to(device)), input.dtype, device);
  }
  interpreter.variables.insert(sizes.begin(), sizes.end());
}

BuiltGraph interpret(const GraphProgram& program, const NamedTensors& inputs, Interpreter& interpreter,
                     const std::vector<std::string>& watched = {}) {
  bind_inputs(program, inputs, interpreter);
  // The program may bind these names again, so the tensors are held here.
  std::vector<std::pair<Tensor, engine::NodePtr>> at_first;
  for (const std::string& name : watched) {
    const auto& tensor = std::get<Tensor>(interpreter.variables.at(name));
    at_first.emplace_back(tensor, node_of(tensor));
  }
  interpreter.run(program.statements);

  BuiltGraph built;
  for (const GraphProgram::Output& output : program.outputs) {
    const auto found = interpreter.variables.find(output.id);
    if (found == interpreter.variables.end()) fail("output '{}': no node that ran bound '{}'", output.name, output.id);
    const auto* tensor = std::get_if<Tensor>(&found->second);
    if (tensor == nullptr) fail("output '{}' must be a tensor, but is {}", output.name, describe(found->second));
    built.outputs.emplace(output.name, *tensor);
  }
  for (std::size_t i = 0; i < watched.size(); ++i) {
    const auto& [tensor, first_node] = at_first[i];
    if (tensor.numel() > 0 && node_of(tensor) != first_node) built.written.emplace(watched[i], tensor);
  }
  return built;
}

/// A fused kernel cannot tell which op faulted, so this runs one op at a time until it throws that op's error.
void blame_fault(const GraphProgram& program, const NamedTensors& inputs) {
  class EagerInterpreter final : public Interpreter {
    using Interpreter::Interpreter;
    Value execute(const Statement& statement) override {
      Value result = Interpreter::execute(statement);
      if (!is_in_rolled_loop()) eval(tensors_in(result));
      return result;
    }
    void inspect_rolled(std::int64_t, const std::vector<Tensor>& results) override {
      if (!is_in_rolled_loop()) eval(results);
    }
  } interpreter(Device::reference());
  try {
    interpret(program, inputs, interpreter);
  } catch (const StatementError& error) {
    // This run unrolls more, and so may pass the limit on nodes.
    if (!error.is_past_limit) throw;
  }
}

void check_bound_names(std::string_view role, const std::vector<std::string>& names,
                       const std::vector<std::string>& declared) {
  std::set<std::string_view> unused(declared.begin(), declared.end());
  for (const std::string& name : names) {
    if (unused.erase(name) > 0) continue;
    if (std::ranges::count(declared, name) > 0) fail("bind: the {} '{}' is named twice", role, name);
    fail("bind: the graph has no {} '{}'{}", role, name, suggestion(name, {declared.begin(), declared.end()}));
  }
}

}  // namespace

BuiltGraph build_graph(const GraphProgram& program, const NamedTensors& inputs, Device device,
                       const std::vector<std::string>& watched) {
  try {
    Interpreter interpreter(device);
    return interpret(program, inputs, interpreter, watched);
  } catch (const StatementError& error) {
    if (error.is_fault) blame_fault(program, inputs);
    throw;
  }
}

std::vector<Tensor> tensors_in(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return {*tensor};
  std::vector<Tensor> tensors;
  if (const auto* list = std::get_if<List>(&value)) {
    for (const Value& item : *list) std::ranges::move(tensors_in(item), std::back_inserter(tensors));
  }
  return tensors;
}

void evaluate_outputs(const std::vector<Tensor>& outputs, const GraphProgram& program, const NamedTensors& inputs) {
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

GraphFile::GraphFile(frontend::GraphProgram program)
    : program_(std::make_shared<frontend::GraphProgram>(std::move(program))) {}

GraphFile GraphFile::load(const std::string& path) {
  return frontend::in_context(path, [&] { return parse(frontend::read_text(path, frontend::kMaxGraphBytes)); });
}

GraphFile GraphFile::parse(std::string_view json) { return GraphFile(frontend::read_graph(json)); }

GraphFile GraphFile::bind(std::vector<std::string> inputs, std::vector<std::string> outputs) const {
  frontend::check_bound_names("input", inputs, program_->input_names());
  frontend::check_bound_names("output", outputs, program_->output_names());
  GraphFile bound = *this;
  if (!inputs.empty()) bound.bound_inputs_ = std::move(inputs);
  if (!outputs.empty()) bound.bound_outputs_ = std::move(outputs);
  return bound;
}

std::vector<std::string> GraphFile::input_names() const {
  return has_bound_inputs() ? bound_inputs_ : program_->input_names();
}

std::vector<std::string> GraphFile::output_names() const {
  return has_bound_outputs() ? bound_outputs_ : program_->output_names();
}

NamedTensors GraphFile::build(const NamedTensors& inputs, Device device) const {
  const NamedTensors all = frontend::build_graph(*program_, declared_among(*program_, inputs), device).outputs;
  NamedTensors outputs;
  for (const std::string& name : output_names()) outputs.emplace(name, all.at(name));
  return outputs;
}

NamedTensors GraphFile::run(const NamedTensors& inputs, Device device) const {
  NamedTensors outputs = build(inputs, device);
  evaluate_outputs(frontend::tensors_of(outputs), *program_, declared_among(*program_, inputs));
  return outputs;
}

}  // namespace weft
