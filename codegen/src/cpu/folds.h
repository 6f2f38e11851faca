// The arithmetic of scans and reductions. A group of terms (see loop_ir.h) is a vector. Its prefixes come from
// Sklansky's network, which keeps sums of positive terms rising. Each lane is a strand, and strands are joined by
// halves: k with k + lanes / 2, then k with k + lanes / 4, and so on. That gives the same total however they are
// rotated.
#pragma once

#include "cpu/builder.h"

namespace weft::codegen::cpu {

/// A combiner on values of its accumulator's dtype. A state is two values for a complex product, and else one.
class Fold {
 public:
  Fold(Builder& builder, const engine::BasicInstruction<engine::Parameter>& instruction)
      : b(builder),
        combiner_(instruction.combiner),
        dtype_(instruction.dtype),
        width_(instruction.width),
        is_reduction_(instruction.writes()) {}

  /// As scalars.
  [[nodiscard]] Values initial_state() const;
  /// Each lane has a state of its own.
  [[nodiscard]] Values step(ArrayRef<Value*> state, ArrayRef<Value*> operands) const;
  [[nodiscard]] Value* result_of(ArrayRef<Value*> state) const;
  /// Makes the lanes outside the mask leave a state as it is.
  [[nodiscard]] Values neutralize(ArrayRef<Value*> operands, Value* mask) const;

  /// The lanes follow one another, so the state is the same in all, before and after. Gives each lane's result.
  Value* scan_lanes(Values& state, ArrayRef<Value*> operands, Value* mask) const;
  /// Leaves the same state, for a scan whose results nothing reads.
  void pass_lanes(Values& state, ArrayRef<Value*> operands, Value* mask) const;
  [[nodiscard]] Value* reduce_lanes(Value* vector) const;
  /// The same for each lane, given a vector for each strand.
  [[nodiscard]] Value* join_strands(Values strands) const;

 private:
  [[nodiscard]] Value* apply(engine::Op op, Value* x, Value* y) const;
  [[nodiscard]] Value* extreme(engine::Op op, Value* x, Value* y) const;
  [[nodiscard]] Value* lower_minus_higher(Value* x, Value* y) const;
  [[nodiscard]] Fold with(engine::Combiner combiner) const;
  [[nodiscard]] Value* identity(std::size_t operand) const;
  [[nodiscard]] Values compose(ArrayRef<Value*> earlier, ArrayRef<Value*> later) const;
  [[nodiscard]] Values prefixes(ArrayRef<Value*> operands) const;
  [[nodiscard]] Values scan_in_order(ArrayRef<Value*> state, ArrayRef<Value*> operands) const;
  [[nodiscard]] Value* scan_unrolled(Value* state, ArrayRef<Value*> operands) const;
  [[nodiscard]] Value* scan_log_sum_exp(Value* state, Value* terms) const;
  [[nodiscard]] bool may_overflow(Value* term) const;
  [[nodiscard]] Value* may_have_doubts(Value* state, Value* operand, Value* mask) const;
  [[nodiscard]] Value* doubtful_lanes(Value* state, Value* operand, Value* prefix, Value* result) const;

  Builder& b;
  engine::Combiner combiner_;
  DType dtype_;
  std::int64_t width_;
  bool is_reduction_;
};

}  // namespace weft::codegen::cpu
