// The engine's loop, over tensors. weft::scan and the loops of graph files are both built with it.
#pragma once

#include <engine/loop.h>
#include <weft/tensor.h>

#include "tensor/tracing.h"

namespace weft::frontend {

/// Until it is closed, its thread builds one step, on stand-ins: contiguous tensors of their own, without values.
/// Random numbers that the step draws are those of a plain loop. The caller sees to it that all are on one device.
class OpenLoop {
 public:
  struct Results {
    std::vector<Tensor> last_states;
    /// Stacked along a new first dim.
    std::vector<Tensor> outputs;
  };

  OpenLoop(std::int64_t steps, bool is_reversed, Tracing::WriteCheck before_write);

  Tensor state(const Tensor& first);
  /// The sequence's first dim has a position for each step.
  Tensor slice(const Tensor& sequence);
  /// Takes a next value for each state, of its dtype and shape. The results alias nothing.
  Results close(const std::vector<Tensor>& next, const std::vector<Tensor>& outputs);

  [[nodiscard]] bool is_from_outside(const Base& base) const { return tracing_->is_from_outside(base); }
  /// Whether, once it is closed, some tensor still depends on a stand-in or on the step's random numbers.
  [[nodiscard]] bool has_leaked() const;

 private:
  engine::NodePtr new_stand_in(DType dtype, const Shape& shape);
  void end_tracing();

  engine::LoopParts parts_;
  std::vector<std::weak_ptr<Base>> made_;
  std::unique_ptr<Tracing> tracing_;
  /// The storages of the stand-ins.
  std::vector<runtime::StoragePtr> unknown_;
};

}  // namespace weft::frontend
