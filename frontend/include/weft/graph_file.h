#pragma once

#include <weft/files.h>

#include <vector>

namespace weft {

namespace frontend {
struct GraphProgram;
}  // namespace frontend

/// A list of op calls from a JSON file. It never changes, so many threads may run it at once.
class GraphFile {
 public:
  static GraphFile load(const std::string& path);
  static GraphFile parse(std::string_view json);

  /// The same graph, for a plan whose buffers go in the order of these names. Inputs that the plan keeps as weights
  /// may be left out, and outputs that are left out are not computed. An empty list changes nothing.
  [[nodiscard]] GraphFile bind(std::vector<std::string> inputs, std::vector<std::string> outputs) const;
  [[nodiscard]] bool has_bound_inputs() const { return !bound_inputs_.empty(); }
  [[nodiscard]] bool has_bound_outputs() const { return !bound_outputs_.empty(); }

  /// As they were bound, or else as the file happens to list them.
  [[nodiscard]] std::vector<std::string> input_names() const;
  [[nodiscard]] std::vector<std::string> output_names() const;

  /// Computes all outputs together. The inputs stay as they are, and those that the graph does not declare are ignored.
  /// A checkpoint's "layer.0.weight" serves as the input layer_0_weight.
  [[nodiscard]] NamedTensors run(const NamedTensors& inputs, Device device = Device::cpu()) const;
  /// As run(), but the outputs are left lazy, so that they fuse with what the caller does next.
  [[nodiscard]] NamedTensors build(const NamedTensors& inputs, Device device = Device::cpu()) const;

  [[nodiscard]] const frontend::GraphProgram& program() const { return *program_; }

 private:
  explicit GraphFile(frontend::GraphProgram program);

  std::shared_ptr<const frontend::GraphProgram> program_;
  std::vector<std::string> bound_inputs_;
  std::vector<std::string> bound_outputs_;
};

}  // namespace weft
