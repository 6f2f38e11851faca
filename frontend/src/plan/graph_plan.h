// A plan of a graph file: names and state, on top of a plan of a function, which knows only positions.
#pragma once

#include <weft/plan.h>

#include "plan/state.h"

namespace weft::frontend {

/// Its members mean what those of Plan do.
class GraphPlan {
 public:
  GraphPlan(const GraphFile& graph, const NamedTensors& weights, const std::vector<TensorSpec>& inputs,
            const PlanOptions& options);

  /// Takes the caller's inputs and then the state, and gives the caller's outputs and then the next state.
  [[nodiscard]] const Plan& core() const { return *core_; }
  [[nodiscard]] const std::vector<TensorSpec>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<TensorSpec>& outputs() const { return outputs_; }

  [[nodiscard]] std::size_t workspace_bytes(std::vector<ConstBuffer> inputs, std::vector<Buffer> outputs) const;
  void run(std::vector<ConstBuffer> inputs, std::vector<Buffer> outputs, Workspace workspace, void* stream) const;

  [[nodiscard]] NamedTensors state() const;
  [[nodiscard]] GraphPlan with_state(const NamedTensors& values) const;

 private:
  /// Puts the caller's buffers in the order of inputs() and outputs().
  void arrange(std::vector<ConstBuffer>& inputs, std::vector<Buffer>& outputs) const;

  GraphFile graph_;
  std::optional<Plan> core_;
  std::vector<TensorSpec> inputs_;
  std::vector<TensorSpec> outputs_;
  /// Why no list of buffers can be matched to the names, if so.
  std::optional<std::string> ambiguity_;
  /// Null if the graph writes to no weight.
  std::shared_ptr<PlanState> state_;
};

}  // namespace weft::frontend
