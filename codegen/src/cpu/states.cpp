#include "cpu/states.h"

#include "cpu/folds.h"

namespace weft::codegen::cpu {

using engine::Opcode;
using engine::ValueId;

namespace {

bool is_read(const engine::Code& code, ValueId id) {
  return llvm::any_of(code.instructions,
                      [&](const auto& x) { return x.guard == id || llvm::is_contained(x.operands, id); });
}

}  // namespace

States::States(Builder& builder, const Source& source, ArrayRef<Range> box, Value* memory, Value* shares_sweep)
    : b(builder),
      code_(*source.code),
      layout_(code_, builder.isa),
      is_fleeting_(source.has_short_rows && sweeps_lanes()),
      box_(box),
      shares_sweep_(shares_sweep),
      strides_(box.size()),
      blocks_(box.size() + 1, memory) {
  for (ValueId id = 0; id < code_.instructions.size(); ++id) {
    if (code_.instructions[id].carries_state()) carriers_.push_back(id);
  }
  Value* bytes = b.int64(layout_.block_bytes);
  for (std::size_t axis = box.size(); !carriers_.empty() && axis-- > 0;) {
    strides_[axis] = bytes;
    Value* extent = b.CreateSub(box[axis].end, box[axis].begin);
    if (axis == code_.sweep) {
      bytes = b.CreateSelect(shares_sweep, bytes, b.int64(0));
    } else if (axis + 1 == box.size()) {
      strides_[axis] = b.int64(layout_.block_bytes / b.lanes);
      bytes = b.CreateMul(bytes, b.CreateUDiv(b.CreateAdd(extent, b.int64(b.lanes - 1)), b.int64(b.lanes)));
    } else {
      bytes = b.CreateMul(bytes, extent);
    }
  }
}

void States::before_loop(std::size_t axis) {
  if (carriers_.empty() || axis != code_.sweep || is_fleeting_) return;
  if (sweeps_lanes()) return load_registers(blocks_[axis]);
  b.when(b.CreateIsNull(box_[axis].begin), [&] { reset_blocks(blocks_[axis]); });
}

void States::after_loop(std::size_t axis) {
  if (carriers_.empty() || axis != code_.sweep || !sweeps_lanes() || is_fleeting_) return;
  save_registers(blocks_[axis]);
}

void States::move_to(std::size_t axis, Value* index) {
  if (carriers_.empty()) return;
  if (axis != code_.sweep) {
    blocks_[axis + 1] = b.byte_offset(blocks_[axis], b.CreateMul(b.CreateSub(index, box_[axis].begin), strides_[axis]));
    return;
  }
  blocks_[axis + 1] = blocks_[axis];
  for (const ValueId id : carriers_) {
    const std::int64_t lag = code_.instructions[id].lag;
    if (code_.instructions[id].opcode != Opcode::Delay || sweeps_lanes()) continue;
    ring_positions_[lag] = lag == 1 ? b.int64(0) : b.CreateURem(index, b.int64(lag));
  }
}

Value* States::advance(ValueId id, ArrayRef<Value*> operands, Value* mask) {
  return sweeps_lanes() ? advance_in_registers(id, operands, mask) : advance_in_memory(id, operands);
}

/// The first values of a Delay and a Recall are unspecified, but stale bytes could be slow subnormals or differ from
/// run to run.
Values States::initial_values(ValueId id) {
  const auto& instruction = code_.instructions[id];
  if (instruction.opcode == Opcode::Scan) return Fold(b, instruction).initial_state();
  return Values(sweeps_lanes() || instruction.recurs() ? 1 : static_cast<std::size_t>(instruction.lag),
                b.widen(b.constant(instruction.dtype, 0)));
}

Value* States::address_of(Value* block, ValueId id, Value* position, Type* type) {
  return b.CreateGEP(type, b.byte_offset(block, layout_.offsets[id]), position);
}

Value* States::read(Value* block, ValueId id, Value* position, bool as_vector) {
  const DType dtype = code_.instructions[id].dtype;
  Type* type = as_vector ? b.vector_of(b.stored_type_of(dtype)) : b.stored_type_of(dtype);
  return b.from_stored(b.CreateAlignedLoad(type, address_of(block, id, position, type), llvm::Align(1)), dtype);
}

void States::write(Value* block, ValueId id, Value* position, Value* value) {
  Value* stored = b.to_stored(value);
  b.CreateAlignedStore(stored, address_of(block, id, position, stored->getType()), llvm::Align(1));
}

void States::reset_blocks(Value* first) {
  b.loop(b.int64(0), strides_[code_.sweep], layout_.block_bytes, [&](Value* offset) {
    for (const ValueId id : carriers_) {
      for (const auto [k, value] : llvm::enumerate(initial_values(id))) {
        write(b.byte_offset(first, offset), id, b.getInt64(k), b.widen(value));
      }
    }
  });
}

void States::load_registers(Value* block) {
  for (const ValueId id : carriers_) {
    for (Value* value : initial_values(id)) registers_[id].push_back(b.variable(b.widen(value)));
  }
  b.when(b.CreateIsNotNull(box_.back().begin), [&] {
    for (const auto& [id, registers] : registers_) {
      const bool is_delay = code_.instructions[id].opcode == Opcode::Delay;
      for (std::size_t k = 0; k < registers.size(); ++k) {
        b.set(registers[k], b.widen(read(block, id, b.getInt64(k), is_delay)));
      }
    }
  });
}

void States::save_registers(Value* block) {
  b.when(shares_sweep_, [&] {
    for (const auto& [id, registers] : registers_) {
      const bool is_delay = code_.instructions[id].opcode == Opcode::Delay;
      for (std::size_t k = 0; k < registers.size(); ++k) {
        Value* value = b.get(registers[k]);
        write(block, id, b.getInt64(k), is_delay ? value : b.CreateExtractElement(value, b.int64(0)));
      }
    }
  });
}

Value* States::advance_in_memory(ValueId id, ArrayRef<Value*> operands) {
  const auto& instruction = code_.instructions[id];
  Value* block = blocks_.back();
  if (instruction.opcode == Opcode::Recall) return read(block, id, b.int64(0), true);
  if (instruction.opcode == Opcode::Keep) {
    write(block, id, b.int64(0), operands[0]);
    return nullptr;
  }
  if (instruction.opcode == Opcode::Delay) {
    Value* position = ring_positions_.at(instruction.lag);
    Value* oldest = read(block, id, position, true);
    write(block, id, position, operands[0]);
    return oldest;
  }
  const Fold fold(b, instruction);
  const Values state = fold.step(saved(id), operands);
  save(id, state);
  return fold.result_of(state);
}

Values States::saved(ValueId id) {
  Values state = initial_values(id);
  for (std::size_t k = 0; k < state.size(); ++k) state[k] = read(blocks_.back(), id, b.getInt64(k), true);
  return state;
}

void States::save(ValueId id, ArrayRef<Value*> state) {
  for (std::size_t k = 0; k < state.size(); ++k) write(blocks_.back(), id, b.getInt64(k), state[k]);
}

Value* States::advance_in_registers(ValueId id, ArrayRef<Value*> operands, Value* mask) {
  const auto& instruction = code_.instructions[id];
  const auto& registers = registers_[id];
  Values state = initial_values(id);
  for (std::size_t k = 0; k < state.size(); ++k) state[k] = is_fleeting_ ? b.widen(state[k]) : b.get(registers[k]);
  Value* result = nullptr;
  if (instruction.opcode == Opcode::Delay) {
    const unsigned first = b.lanes - static_cast<unsigned>(instruction.lag);
    result = b.shuffle(state[0], operands[0], b.lanes, [&](unsigned lane) { return first + lane; });
    state[0] = operands[0];
  } else if (is_read(code_, id)) {
    result = Fold(b, instruction).scan_lanes(state, operands, mask);
  } else {
    Fold(b, instruction).pass_lanes(state, operands, mask);
  }
  for (std::size_t k = 0; k < registers.size(); ++k) b.set(registers[k], state[k]);
  return result;
}

}  // namespace weft::codegen::cpu
