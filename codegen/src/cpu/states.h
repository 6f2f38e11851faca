#pragma once

#include <map>

#include "cpu/frame_reader.h"
#include "cpu/state_layout.h"

namespace weft::codegen::cpu {

/// The states of a routine's scans, delays and loops. Along an outer axis they stay in memory, so that the loops can
/// walk the tensors in order. Along the last axis they are in registers, and in memory only between boxes.
class States {
 public:
  States(Builder& builder, const Source& source, ArrayRef<Range> box, Value* memory, Value* shares_sweep);

  /// These bracket the loop over each axis.
  void before_loop(std::size_t axis);
  void after_loop(std::size_t axis);
  /// At the start of each round of the loop, and before each use of a vector on the last axis.
  void move_to(std::size_t axis, Value* index);

  /// The value of an instruction that carries state. It may be null if nothing reads it.
  Value* advance(engine::ValueId id, ArrayRef<Value*> operands, Value* mask);
  /// For a Scan along an outer axis: its state in memory.
  Values saved(engine::ValueId id);
  void save(engine::ValueId id, ArrayRef<Value*> state);

 private:
  [[nodiscard]] bool sweeps_lanes() const { return code_.sweep + 1 == code_.axes.size(); }
  Values initial_values(engine::ValueId id);
  Value* address_of(Value* block, engine::ValueId id, Value* position, Type* type);
  Value* read(Value* block, engine::ValueId id, Value* position, bool as_vector);
  void write(Value* block, engine::ValueId id, Value* position, Value* value);
  void reset_blocks(Value* first);
  void load_registers(Value* block);
  void save_registers(Value* block);
  Value* advance_in_memory(engine::ValueId id, ArrayRef<Value*> operands);
  Value* advance_in_registers(engine::ValueId id, ArrayRef<Value*> operands, Value* mask);

  Builder& b;
  const engine::Code& code_;
  const StateLayout layout_;
  /// Whether one vector is a whole sweep, so that no state outlives it.
  const bool is_fleeting_;
  ArrayRef<Range> box_;
  Value* shares_sweep_;
  std::vector<engine::ValueId> carriers_;
  /// In bytes for each index. That of the sweep axis is the size of all the blocks inside it.
  Values strides_;
  /// The current block, outside the loop over each axis and then inside the last.
  Values blocks_;
  /// For each lag, where a delay line's oldest value lies.
  std::map<std::int64_t, Value*> ring_positions_;
  std::map<engine::ValueId, llvm::SmallVector<llvm::AllocaInst*, 2>> registers_;
};

}  // namespace weft::codegen::cpu
