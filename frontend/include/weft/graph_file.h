#pragma once

#include <weft/files.h>

namespace weft {

namespace frontend {
struct Program;
}  // namespace frontend

/// A list of op calls from a JSON file. It never changes, so many threads may run it at once.
class GraphFile {
 public:
  static GraphFile load(const std::string& path);
  static GraphFile parse(std::string_view json);

  /// In the file's order.
  [[nodiscard]] std::vector<std::string> input_names() const;
  [[nodiscard]] std::vector<std::string> output_names() const;

  /// Computes all outputs together. The inputs stay as they are, and those that the graph does not declare are ignored.
  [[nodiscard]] NamedTensors run(const NamedTensors& inputs, Device device = Device::cpu()) const;
  /// As run(), but the outputs are left lazy, so that they fuse with what the caller does next.
  [[nodiscard]] NamedTensors build(const NamedTensors& inputs, Device device = Device::cpu()) const;

  [[nodiscard]] const frontend::Program& program() const { return *program_; }

 private:
  explicit GraphFile(frontend::Program program);
  std::shared_ptr<const frontend::Program> program_;
};

}  // namespace weft
