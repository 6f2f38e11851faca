// The arithmetic of scans and reductions.
#pragma once

#include "cpu/builder.h"

namespace weft::codegen::cpu {

/// A combiner on values of its accumulator's dtype. A state is two values for a complex product, and else one.
class Fold {
 public:
  Fold(Builder& builder, const engine::BasicInstruction<engine::Parameter>& instruction)
      : b(builder), combiner_(instruction.combiner), dtype_(instruction.dtype) {}

  /// As scalars.
  [[nodiscard]] Values initial_state() const;
  /// Each lane has a state of its own.
  [[nodiscard]] Values step(ArrayRef<Value*> state, ArrayRef<Value*> operands) const;
  [[nodiscard]] Value* result_of(ArrayRef<Value*> state) const;
  /// Makes the lanes outside the mask leave a state as it is.
  [[nodiscard]] Values neutralize(ArrayRef<Value*> operands, Value* mask) const;

  /// The lanes follow one another, so the state is the same in all, before and after. Gives each lane's result.
  Value* scan_lanes(Values& state, ArrayRef<Value*> operands, Value* mask) const;
  [[nodiscard]] Value* reduce_lanes(Value* vector) const;

 private:
  [[nodiscard]] Value* apply(engine::Op op, Value* x, Value* y) const;
  [[nodiscard]] Value* identity(std::size_t operand) const;
  [[nodiscard]] Values compose(ArrayRef<Value*> earlier, ArrayRef<Value*> later) const;
  [[nodiscard]] Values prefixes(ArrayRef<Value*> operands) const;
  [[nodiscard]] Values scan_in_order(ArrayRef<Value*> state, ArrayRef<Value*> operands) const;
  [[nodiscard]] Value* regrouping_failed(Value* state, Value* operand, Value* prefix, Value* result) const;

  Builder& b;
  engine::Combiner combiner_;
  DType dtype_;
};

}  // namespace weft::codegen::cpu
