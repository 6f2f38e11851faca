// From a C++ function to a graph file.
#pragma once

#include <weft/function.h>
#include <weft/graph_file.h>

namespace weft {

struct RecordOptions {
  /// By default input0, input1, ... and output0, output1, ...
  std::vector<std::string> input_names = {};
  std::vector<std::string> output_names = {};
  std::string doc = {};
  /// Where the function expects its inputs. The file runs on any device.
  Device device = Device::cpu();
};

struct Recording {
  /// The text of the graph file.
  std::string json;
  /// The other tensors that the function read, where they are too large for the text. They are further inputs.
  NamedTensors weights;
  /// In the order of the function's parameters and results.
  std::vector<std::string> input_names = {};
  std::vector<std::string> output_names = {};

  /// It is bound to the function's order, with the weights last.
  [[nodiscard]] GraphFile graph() const;
  /// Writes the graph file, and if there are weights, NAME.weights.safetensors beside it. NAME is `path` less a
  /// ".json".
  void save(const std::string& path) const;
};

/// Calls the function once, as a plan does. The file takes inputs of these shapes only, and gives the same results.
Recording record(const Function& function, const std::vector<TensorSpec>& inputs, const RecordOptions& options = {});

}  // namespace weft
