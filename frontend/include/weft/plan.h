// Compile once, and then run on the caller's own buffers.
#pragma once

#include <weft/buffer.h>
#include <weft/function.h>
#include <weft/graph_file.h>

namespace weft {

namespace frontend {
class GraphPlan;
}  // namespace frontend

/// Says that an output is written to the buffer of an input.
struct InPlace {
  std::size_t input = 0;
  std::size_t output = 0;
  bool operator==(const InPlace&) const = default;
};

struct PlanOptions {
  Device device = Device::cpu();
  /// None, or one entry for each output. An empty entry stands for row-major, or in place, for the input's strides.
  std::vector<Strides> output_strides = {};
  std::vector<InPlace> in_place = {};
};

/// A compiled function for inputs of fixed dtypes and shapes. Copies share it, and many threads may run it at once,
/// each with its own outputs and workspace. If it has state, they share that too, and their runs take turns.
class Plan {
 public:
  /// Calls the function once. The plan keeps the present values of the other tensors that the function reads.
  /// Throws weft::Error if a shape or a number depends on the inputs' values.
  Plan(const Function& function, const std::vector<TensorSpec>& inputs, const PlanOptions& options = {});
  /// Specs and buffers go in the order that GraphFile::bind was given. Without that, their dtypes and shapes must tell
  /// which is which. `inputs` may be left out if the file and the weights fix every size.
  explicit Plan(const GraphFile& graph, const std::vector<TensorSpec>& inputs = {}, const PlanOptions& options = {});
  /// The plan keeps the graph's inputs that `weights` names, and takes the others. Weights that the graph writes to
  /// are its state: each run starts from what the one before left.
  Plan(const GraphFile& graph, const NamedTensors& weights, const std::vector<TensorSpec>& inputs,
       const PlanOptions& options = {});

  /// With their strides spelt out.
  [[nodiscard]] const std::vector<TensorSpec>& inputs() const;
  [[nodiscard]] const std::vector<TensorSpec>& outputs() const;
  [[nodiscard]] Device device() const;

  /// Copies of the present values.
  [[nodiscard]] NamedTensors state() const;
  /// The same code with a state of its own, which starts as `values` and, for the rest, as this plan's is now.
  [[nodiscard]] Plan with_state(const NamedTensors& values = {}) const;

  /// For buffers that have the planned strides, and that are shared as PlanOptions::in_place says.
  [[nodiscard]] std::size_t workspace_bytes() const;
  /// For these buffers. If they are laid out or shared in a new way, this compiles for it, as run() would.
  [[nodiscard]] std::size_t workspace_bytes(const std::vector<ConstBuffer>& inputs,
                                            const std::vector<Buffer>& outputs) const;

  /// An output may start at the address of an input; the results are then as if all inputs were read first. Any other
  /// overlap with an output or the workspace is refused. A refusal throws weft::Error before anything is written.
  /// On a GPU it returns once the work is queued on `stream`, a cudaStream_t, unless there is state.
  /// A run that throws leaves the state as it was.
  void run(const std::vector<ConstBuffer>& inputs, const std::vector<Buffer>& outputs, Workspace workspace = {},
           void* stream = nullptr) const;

 private:
  friend std::string explain(const Plan& plan, std::string_view form, std::optional<Device> device);
  explicit Plan(frontend::GraphPlan plan);

  class Impl;
  std::shared_ptr<const Impl> impl_;
  /// Null for a function. It puts names and state on top of `impl_`.
  std::shared_ptr<const frontend::GraphPlan> graph_;
};

/// What a run does. The forms are "plan", "passes", "loops" and "dot", and for their devices "llvm", "asm", "cuda" and
/// "ptx". Another `device` than the plan's need not be present.
std::string explain(const Plan& plan, std::string_view form = "plan", std::optional<Device> device = {});
/// What evaluating the tensors together would do, on their own device or on another, which need not be present.
std::string explain(const std::vector<Tensor>& tensors, std::string_view form = "plan",
                    std::optional<Device> device = {});
template <std::derived_from<Tensor> T>
std::string explain(const T& tensor, std::string_view form = "plan", std::optional<Device> device = {}) {
  return explain(std::vector<Tensor>{tensor}, form, device);
}

}  // namespace weft
