// The loop nest. Loops follow the order of the axes, and the last one takes a vector of points at a time, with a
// masked vector at the end. Each value is computed in the outermost loop that it can be, as a scalar unless that is
// the last.
#include "cpu/routine.h"

#include <engine/check.h>

#include "cpu/arithmetic.h"
#include "cpu/folds.h"
#include "cpu/memory.h"
#include "cpu/states.h"
#include "cpu/uncached_row.h"

namespace weft::codegen::cpu {
namespace {

using engine::AxisKind;
using engine::kNoGuard;
using engine::Op;
using engine::Opcode;
using engine::Parameter;
using engine::ValueId;
using Instruction = engine::BasicInstruction<Parameter>;

std::size_t loops_around(const std::vector<Parameter>& factors) {
  std::size_t depth = factors.size();
  while (depth > 0 && factors[depth - 1].is(0)) --depth;
  return depth;
}

/// How many loops must lie around each instruction.
std::vector<std::size_t> find_depths(const engine::Code& code) {
  std::vector<std::size_t> depths;
  for (const Instruction& instruction : code.instructions) {
    std::size_t depth = instruction.guard == kNoGuard ? 0 : depths[instruction.guard];
    for (const ValueId operand : instruction.operands) depth = std::max(depth, depths[operand]);
    if (instruction.opcode == Opcode::Index) depth = loops_around(instruction.factors);
    if (instruction.opcode == Opcode::Within) depth = instruction.axis + 1;
    if (instruction.opcode == Opcode::Load) {
      depth = std::max(depth, loops_around(code.streams[instruction.stream].strides));
    }
    depths.push_back(instruction.writes() || instruction.carries_state() ? code.axes.size() : depth);
  }
  return depths;
}

class RoutineEmitter {
 public:
  RoutineEmitter(const Source& source, llvm::Module& module)
      : b(module, source.isa),
        source_(source),
        code_(*source.code),
        last_(code_.axes.size() - 1),
        depths_(find_depths(code_)),
        frame_(b.begin_function(kRoutineName, b.getVoidTy(), b.getPtrTy())->getArg(0)),
        box_(read_box()),
        states_(b, code_, box_, pointer_field(offsetof(Frame, state)), flag_field(offsetof(Frame, shares_sweep))),
        indices_(code_.axes.size()),
        values_(code_.instructions.size()),
        vectors_(code_.instructions.size()),
        row_addresses_(code_.instructions.size()),
        accumulators_(code_.instructions.size()) {
    while (accumulation_depth_ > 0 && code_.axes[accumulation_depth_ - 1] == AxisKind::Reduced) --accumulation_depth_;
  }

  void emit() {
    Values pointers;
    for (std::size_t stream = 0; stream < code_.streams.size(); ++stream) {
      pointers.push_back(frame_element(offsetof(Frame, pointers), b.getPtrTy(), stream));
    }
    emit_nest(0, pointers, flag_field(offsetof(Frame, starts_reductions)));
    b.CreateRetVoid();
  }

 private:
  // The frame.

  /// Reads at the function's start, whatever is being emitted.
  Value* read_frame(Value* base, Type* type, std::size_t offset) {
    const Builder::InsertPointGuard guard(b);
    llvm::BasicBlock& entry = b.GetInsertBlock()->getParent()->getEntryBlock();
    if (entry.getTerminator() != nullptr) b.SetInsertPoint(entry.getTerminator());
    auto* value = b.CreateLoad(type, b.byte_offset(base, b.getInt64(offset)));
    value->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b.getContext(), {}));
    return value;
  }

  Value* pointer_field(std::size_t offset) { return read_frame(frame_, b.getPtrTy(), offset); }
  Value* flag_field(std::size_t offset) { return b.CreateIsNotNull(read_frame(frame_, b.getInt8Ty(), offset)); }
  Value* frame_element(std::size_t field, Type* type, std::size_t position) {
    return read_frame(pointer_field(field), type, position * sizeof(std::int64_t));
  }

  Value* number(const Parameter& parameter) {
    if (!parameter.is_argument) return b.int64(parameter.value);
    return frame_element(offsetof(Frame, arguments), b.getInt64Ty(), static_cast<std::size_t>(parameter.value));
  }

  std::vector<Range> read_box() {
    const auto bound = [&](std::size_t k) { return frame_element(offsetof(Frame, box), b.getInt64Ty(), k); };
    std::vector<Range> box;
    for (std::size_t axis = 0; axis <= last_; ++axis) box.push_back({bound(2 * axis), bound(2 * axis + 1)});
    return box;
  }

  // Loops.

  /// Emits all that lies inside `axis` loops. `is_first` tells whether the reductions have no value yet.
  void emit_nest(std::size_t axis, const Values& pointers, Value* is_first) {
    const auto address = [&](const Instruction& instruction) {
      return b.CreateGEP(element_of(instruction), pointers[instruction.stream], number(instruction.offset));
    };
    for (const auto [id, instruction] : llvm::enumerate(code_.instructions)) {
      if (depths_[id] == axis) define(id, instruction.accesses_memory() ? address(instruction) : nullptr);
      if (axis == last_ && depths_[id] > last_ && instruction.accesses_memory()) {
        row_addresses_[id] = address(instruction);
      }
      if (axis == accumulation_depth_ && instruction.opcode == Opcode::Reduce) {
        accumulators_[id] = b.variable(b.widen(Fold(b, instruction).initial_state()[0]));
      }
    }

    states_.before_loop(axis);
    if (axis == last_) {
      is_first_ = is_first;
      emit_row();
    } else {
      emit_outer_loop(axis, pointers, is_first);
    }
    states_.after_loop(axis);

    for (const auto [id, instruction] : llvm::enumerate(code_.instructions)) {
      if (axis != accumulation_depth_ || instruction.opcode != Opcode::Reduce) continue;
      b.when(guard_of(instruction), [&, id = id] { finish_reduction(id, address(code_.instructions[id]), is_first); });
    }
  }

  void emit_outer_loop(std::size_t axis, const Values& pointers, Value* is_first) {
    b.loop(box_[axis].begin, box_[axis].end, 1, [&](Value* index) {
      indices_[axis] = index;
      states_.move_to(axis, index);
      Values inner;
      for (const auto [stream, pointer] : llvm::zip(code_.streams, pointers)) {
        inner.push_back(b.CreateGEP(b.stored_type_of(stream.dtype), pointer, times(stream.strides[axis], index)));
      }
      const bool is_reduced = code_.axes[axis] == AxisKind::Reduced;
      emit_nest(axis + 1, inner,
                is_reduced ? b.CreateAnd(is_first, b.CreateICmpEQ(index, box_[axis].begin)) : is_first);
    });
  }

  void emit_row() {
    const auto [begin, end] = box_[last_];
    const auto emit_masked = [&, end = end](Value* index) { emit_vector(index, lanes_before(end, index)); };
    // A test of the position marks a short edge, which does not repay a second copy of the body.
    if (llvm::any_of(code_.instructions,
                     [&](const auto& x) { return x.opcode == Opcode::Within && x.axis == last_; })) {
      return b.loop(begin, end, b.lanes, emit_masked);
    }
    Value* rest = b.CreateSub(end, b.CreateAnd(b.CreateSub(end, begin), b.lanes - 1));
    b.when(b.CreateICmpSLT(begin, rest), [&] { emit_whole_vectors(box_[last_].begin, rest); });
    b.when(b.CreateICmpSLT(rest, end), [&] { emit_masked(rest); });
  }

  void emit_whole_vectors(Value* begin, Value* end) {
    for (const auto [id, instruction] : llvm::enumerate(code_.instructions)) {
      if (is_uncached(instruction))
        uncached_rows_.try_emplace(id, b, address_in_row(id, begin), vector_bytes(instruction));
    }
    b.loop(begin, end, b.lanes, [&](Value* index) { emit_vector(index, nullptr); });
    for (auto& [id, row] : uncached_rows_) row.finish(address_in_row(id, end));
  }

  void emit_vector(Value* index, Value* mask) {
    indices_[last_] = index;
    mask_ = mask;
    states_.move_to(last_, index);
    for (const auto [id, instruction] : llvm::enumerate(code_.instructions)) {
      if (depths_[id] > last_) define(id, instruction.accesses_memory() ? address_in_row(id, index) : nullptr);
    }
    mask_ = nullptr;
  }

  // Instructions.

  void define(ValueId id, Value* address) {
    values_[id] = evaluate(id, address);
    vectors_[id] = b.widen(values_[id]);
  }

  Value* evaluate(ValueId id, Value* address) {
    const Instruction& instruction = code_.instructions[id];
    switch (instruction.opcode) {
      case Opcode::Scalar: {
        Type* type = b.type_of(instruction.dtype);
        return b.CreateBitCast(b.CreateTrunc(number(instruction.offset), b.getIntNTy(type->getScalarSizeInBits())),
                               type);
      }
      case Opcode::Index:
        return evaluate_index(instruction);
      case Opcode::Within:
        return evaluate_within(instruction);
      case Opcode::Load:
        return evaluate_load(instruction, address);
      case Opcode::Compute:
        return evaluate_compute(instruction);
      case Opcode::Scan:
      case Opcode::Delay:
        return states_.advance(id, operand_vectors(instruction), mask_);
      case Opcode::Store:
        under_guard(instruction, [&](Value* mask) { evaluate_store(id, address, mask); });
        return nullptr;
      case Opcode::Reduce:
        under_guard(instruction, [&](Value* mask) { accumulate(id, address, mask); });
        return nullptr;
    }
    throw_internal_error("unknown opcode");
  }

  Value* evaluate_index(const Instruction& instruction) {
    Value* sum = number(instruction.offset);
    const std::size_t depth = loops_around(instruction.factors);
    for (std::size_t axis = 0; axis < depth; ++axis) {
      sum = b.CreateAdd(sum, times(instruction.factors[axis], indices_[axis]));
    }
    if (depth <= last_) return sum;
    return b.CreateAdd(b.widen(sum), times(instruction.factors[last_], b.lane_numbers(b.getInt64Ty())));
  }

  Value* evaluate_within(const Instruction& instruction) {
    Value* index = indices_[instruction.axis];
    const auto is_before = [&](const Parameter& bound) {
      return instruction.axis == last_ ? lanes_before(number(bound), index) : b.CreateICmpSLT(index, number(bound));
    };
    return b.CreateAnd(b.CreateNot(is_before(instruction.begin)), is_before(instruction.end));
  }

  Value* evaluate_load(const Instruction& instruction, Value* address) {
    Access access = {element_of(instruction), address, number(lane_stride(instruction))};
    for (const auto [factor, operand] : llvm::zip(instruction.factors, instruction.operands)) {
      Value* offset = times(factor, values_[operand]);
      if (is_vector(offset)) {
        access.offsets = access.offsets == nullptr ? offset : b.CreateAdd(access.offsets, offset);
      } else {
        access.address = b.CreateGEP(access.element, access.address, offset);
      }
    }
    access.mask = b.both(guard_of(instruction), mask_);
    return b.from_stored(load(b, access), instruction.dtype);
  }

  Value* evaluate_compute(const Instruction& instruction) {
    Values operands;
    for (const ValueId operand : instruction.operands) operands.push_back(values_[operand]);
    if (llvm::any_of(operands, is_vector)) operands = operand_vectors(instruction);
    const DType dtype = code_.instructions[instruction.operands.back()].dtype;
    if (instruction.op == Op::Cast) return cast(b, operands[0], dtype, instruction.dtype);
    if (!engine::can_fault(instruction.op, dtype)) return compute(b, instruction.op, dtype, operands);
    return compute(b, instruction.op, dtype, operands,
                   {pointer_field(offsetof(Frame, fault)), b.both(guard_of(instruction), mask_)});
  }

  /// A guard that all lanes share becomes a branch.
  void under_guard(const Instruction& instruction, function_ref<void(Value*)> body) {
    Value* guard = guard_of(instruction);
    if (guard != nullptr && is_vector(guard)) return body(b.both(guard, mask_));
    b.when(guard, [&] { body(mask_); });
  }

  void evaluate_store(ValueId id, Value* address, Value* mask) {
    const Instruction& instruction = code_.instructions[id];
    const Values vectors = operand_vectors(instruction);
    const auto write_cached = [&] { write(instruction, address, mask, vectors); };
    if (!is_uncached(instruction)) return write_cached();
    Value* elements = b.to_stored(interleave(b, vectors));
    if (mask == nullptr) return uncached_rows_.at(id).write(address, elements);
    write_uncached_if_whole(b, address, elements, mask, vector_bytes(instruction), write_cached);
  }

  void write(const Instruction& instruction, Value* address, Value* mask, Values vectors) {
    for (Value*& vector : vectors) vector = b.to_stored(vector);
    store(b, {element_of(instruction), address, number(lane_stride(instruction)), nullptr, mask}, vectors);
  }

  void accumulate(ValueId id, Value* address, Value* mask) {
    const Instruction& instruction = code_.instructions[id];
    const Fold fold(b, instruction);
    const Values operands = operand_vectors(instruction);
    if (accumulators_[id] != nullptr) {
      return b.set(accumulators_[id], fold.step(fold.neutralize(operands, mask), b.get(accumulators_[id]))[0]);
    }
    Value* earlier = load(b, {element_of(instruction), address, number(lane_stride(instruction)), nullptr, mask});
    earlier = b.CreateSelect(b.widen(is_first_), b.widen(fold.initial_state()[0]),
                             b.widen(b.from_stored(earlier, instruction.dtype)));
    write(instruction, address, mask, fold.step(earlier, operands));
  }

  void finish_reduction(ValueId id, Value* address, Value* is_first) {
    const Instruction& instruction = code_.instructions[id];
    const Fold fold(b, instruction);
    auto* total = b.variable(fold.reduce_lanes(b.get(accumulators_[id])));
    b.when(b.CreateNot(is_first), [&] {
      Value* earlier = b.from_stored(b.CreateLoad(element_of(instruction), address), instruction.dtype);
      b.set(total, fold.step(earlier, b.get(total))[0]);
    });
    b.CreateStore(b.to_stored(b.get(total)), address);
  }

  // Small parts.

  Type* element_of(const Instruction& instruction) { return b.stored_type_of(code_.streams[instruction.stream].dtype); }
  const Parameter& lane_stride(const Instruction& instruction) {
    return code_.streams[instruction.stream].strides[last_];
  }

  Value* address_in_row(ValueId id, Value* index) {
    const Instruction& instruction = code_.instructions[id];
    return b.CreateGEP(element_of(instruction), row_addresses_[id], times(lane_stride(instruction), index));
  }

  [[nodiscard]] unsigned vector_bytes(const Instruction& instruction) const {
    return b.lanes * static_cast<unsigned>(size_of(code_.streams[instruction.stream].dtype));
  }

  [[nodiscard]] bool is_uncached(const Instruction& instruction) const {
    return instruction.opcode == Opcode::Store && llvm::is_contained(source_.uncached_streams, instruction.stream);
  }

  Value* guard_of(const Instruction& instruction) {
    return instruction.guard == kNoGuard ? nullptr : values_[instruction.guard];
  }

  Values operand_vectors(const Instruction& instruction) {
    Values vectors;
    for (const ValueId operand : instruction.operands) vectors.push_back(vectors_[operand]);
    return vectors;
  }

  Value* times(const Parameter& factor, Value* value) {
    if (factor.is(0)) return b.like(value, 0);
    if (factor.is(1)) return value;
    return b.CreateMul(value, is_vector(value) ? b.widen(number(factor)) : number(factor));
  }

  /// The lanes of the vector at `index` whose positions are below `bound`.
  Value* lanes_before(Value* bound, Value* index) {
    Value* count = b.CreateSub(b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, bound, index), index);
    count = b.CreateTrunc(b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, count, b.int64(b.lanes)), b.getInt32Ty());
    return b.CreateICmpSLT(b.lane_numbers(b.getInt32Ty()), b.widen(count));
  }

  Builder b;
  const Source& source_;
  const engine::Code& code_;
  const std::size_t last_;
  const std::vector<std::size_t> depths_;
  /// Reductions stay in registers inside this many loops, if the rest are all reduced.
  std::size_t accumulation_depth_ = last_ + 1;
  Value* frame_;
  const std::vector<Range> box_;
  States states_;

  Values indices_;
  Value* is_first_ = nullptr;
  Value* mask_ = nullptr;
  // One for each instruction.
  std::vector<Value*> values_;
  std::vector<Value*> vectors_;
  std::vector<Value*> row_addresses_;
  std::vector<llvm::AllocaInst*> accumulators_;
  std::map<ValueId, UncachedRow> uncached_rows_;
};

}  // namespace

void emit_routine(const Source& source, llvm::Module& module) { RoutineEmitter(source, module).emit(); }

}  // namespace weft::codegen::cpu
