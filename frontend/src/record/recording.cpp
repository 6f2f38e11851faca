#include <engine/indexed_graph.h>
#include <engine/rolling.h>
#include <frontend/tensor_access.h>
#include <frontend/tensor_files.h>
#include <weft/recording.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "plan/trace.h"
#include "record/spell_graph.h"
#include "record/spell_node.h"

namespace weft {
namespace frontend {
namespace {

using engine::Node;

constexpr std::int64_t kMaxInlineElements = 256;

std::vector<std::string> names_for(std::string_view role, std::vector<std::string> names, std::size_t count) {
  if (!names.empty() && names.size() != count) fail("there are {} {}s, but {} names", count, role, names.size());
  while (names.size() < count) names.push_back(fmt::format("{}{}", role, names.size()));
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!is_identifier(name)) fail("'{}' is not a name: use letters, digits and _, and no digit first", name);
    if (!seen.insert(name).second) fail("two {}s are named '{}'", role, name);
  }
  return names;
}

List elements_of(const Tensor& tensor) {
  const auto size = static_cast<std::size_t>(size_of(tensor.dtype()));
  const HostArray array = to_host(tensor);
  List elements;
  for (std::string_view bytes = array.bytes(); !bytes.empty(); bytes.remove_prefix(size)) {
    engine::Bits bits = 0;
    std::memcpy(&bits, bytes.data(), size);
    elements.push_back(literal_from_bits(bits, tensor.dtype()));
  }
  return elements;
}

class Recorder {
 public:
  Recorder(const Function& function, const std::vector<TensorSpec>& inputs, const RecordOptions& options)
      : options_(options),
        input_names_(names_for("input", options.input_names, inputs.size())),
        trace_(trace(function, inputs, options.device, KnownWork::Keep)),
        script_(input_names_) {
    for (std::size_t i = 0; i < inputs.size(); ++i) declare(input_names_[i], inputs[i].dtype, inputs[i].shape);
  }

  Recording run() && {
    const engine::IndexedGraph unrolled =
        engine::IndexedGraph(trace_.graph).rewritten([&](auto, const engine::NodePtr& node) {
          const auto* scalar = node->as<engine::Scalar>();
          const bool is_fixed = scalar != nullptr && scalar->slot < trace_.scalars.size();
          return is_fixed ? engine::constant(node->dtype, node->shape, trace_.scalars[scalar->slot]) : node;
        });
    const engine::IndexedGraph graph(engine::roll_loops(unrolled.graph()));
    const std::vector<Id> ids = spell_graph(script_, graph, [&](const Node& input) { return read(input); });
    const std::vector<std::string> names = names_for("output", options_.output_names, graph.outputs().size());
    for (std::size_t i = 0; i < names.size(); ++i) {
      Id id = ids[i];
      if (is_complex(trace_.outputs[i].dtype)) id = script_.as_complex(id, graph[graph.output(i)].shape);
      program_.outputs.push_back({names[i], id.text.substr(1)});
    }
    program_.doc = options_.doc;
    program_.statements = std::move(script_.statements);
    return {write_graph(program_), std::move(weights_), input_names_, names};
  }

 private:
  void declare(const std::string& name, DType dtype, const Shape& shape) {
    program_.inputs.push_back({name, dtype, {shape.begin(), shape.end()}});
  }

  Id read(const Node& node) {
    const engine::Input& input = *node.as<engine::Input>();
    if (input.slot < input_names_.size()) {
      const Id id{"%" + input_names_[input.slot]};
      return is_complex(program_.inputs[input.slot].dtype) ? script_.call("view_as_real", {id}) : id;
    }
    const engine::Data data{trace_.captured[input.slot - input_names_.size()], input.offset, input.strides};
    const Tensor tensor = make_tensor(engine::data(node.dtype, node.shape, data), node.dtype, options_.device);
    if (tensor.numel() > kMaxInlineElements) return add_weight(tensor);
    const Id flat = script_.call("tensor", {Value(elements_of(tensor))}, {{"dtype", Value(node.dtype)}});
    return node.rank() == 1 ? flat : script_.reshape(flat, node.shape);
  }

  Id add_weight(const Tensor& tensor) {
    std::string name = fmt::format("weight{}", weights_.size());
    while (std::ranges::count(input_names_, name) > 0) name += '_';
    declare(name, tensor.dtype(), tensor.shape());
    weights_.emplace(name, tensor);
    return {"%" + name};
  }

  const RecordOptions& options_;
  const std::vector<std::string> input_names_;
  const Trace trace_;
  Script script_;
  GraphProgram program_;
  NamedTensors weights_;
};

}  // namespace
}  // namespace frontend

Recording record(const Function& function, const std::vector<TensorSpec>& inputs, const RecordOptions& options) {
  return frontend::in_context("record", [&] { return frontend::Recorder(function, inputs, options).run(); });
}

GraphFile Recording::graph() const {
  std::vector<std::string> inputs = input_names;
  for (const auto& [name, tensor] : weights) inputs.push_back(name);
  return GraphFile::parse(json).bind(std::move(inputs), output_names);
}

void Recording::save(const std::string& path) const {
  frontend::StagedFiles files;
  if (!weights.empty()) {
    // Any other ending is part of the name, as in model_lr0.1. NAME.safetensors may well be the user's checkpoint.
    const std::string name = path.ends_with(".json") ? path.substr(0, path.rfind('.')) : path;
    frontend::stage_safetensors(files, name + ".weights.safetensors", weights);
  }
  files.add(path, {json});
  files.commit();
}

}  // namespace weft
