#include "cpu/instructions.h"

#include <engine/check.h>
#include <llvm/ADT/SmallVectorExtras.h>

#include "cpu/arithmetic.h"
#include "cpu/math.h"

namespace weft::codegen::cpu {
namespace {

using engine::Opcode;
using engine::ValueId;

Values operands_of(const Instruction& instruction, const std::vector<Value*>& values) {
  Values operands;
  for (const ValueId operand : instruction.operands) operands.push_back(values[operand]);
  return operands;
}

}  // namespace

std::size_t loops_around(const std::vector<engine::Parameter>& factors) {
  std::size_t depth = factors.size();
  while (depth > 0 && factors[depth - 1].is(0)) --depth;
  return depth;
}

void Instructions::emit(ValueId id, Point& at, Value* address) {
  at.values[id] = evaluate(id, at, address);
  at.vectors[id] = b.widen(at.values[id]);
}

void Instructions::emit(ValueId id, ArrayRef<Point*> points, ArrayRef<Value*> addresses) {
  const Instruction& x = code_.instructions[id];
  const auto joined = [&](ValueId operand) {
    return b.concatenate(llvm::map_to_vector(points, [&](const Point* at) { return at->vectors[operand]; }));
  };
  const auto has_lanes = [&](ValueId operand) { return is_vector(points[0]->values[operand]); };
  if (x.opcode == Opcode::Compute && traits_of(x.op).kind == engine::OpTraits::Kind::Function && is_floating(x.dtype) &&
      llvm::any_of(x.operands, has_lanes)) {
    // LLVM cuts each step of one long vector into registers, and so interleaves the steps inside the function too.
    Value* results = math_function(b, x.op, llvm::map_to_vector(x.operands, joined));
    for (const auto [at, result] : llvm::zip(points, b.split(results, b.lanes)))
      at->values[id] = at->vectors[id] = result;
  } else if (is_uncached(x) && points[0]->mask == nullptr && !source_.walks_columns) {
    const auto stored = llvm::map_to_vector(points, [&](const Point* at) { return interleave(b, stored_by(x, *at)); });
    uncached_rows_.at(id).write(addresses[0], stored);
  } else {
    for (const auto [at, address] : llvm::zip(points, addresses)) emit(id, *at, address);
  }
}

Value* Instructions::evaluate(ValueId id, const Point& at, Value* address) {
  const Instruction& instruction = code_.instructions[id];
  switch (instruction.opcode) {
    case Opcode::Scalar: {
      Type* type = b.type_of(instruction.dtype);
      Value* bits = b.CreateTrunc(frame_.number(instruction.offset), b.getIntNTy(type->getScalarSizeInBits()));
      return b.CreateBitCast(bits, type);
    }
    case Opcode::Index:
      return index(instruction, at);
    case Opcode::Within:
      return within(instruction, at);
    case Opcode::Load:
      return load(id, at, address);
    case Opcode::Compute:
      return compute(instruction, at);
    case Opcode::OneNan:
      return one_nan(b, at.values[instruction.operands[0]], instruction.dtype);
    case Opcode::Scan:
    case Opcode::Delay:
    case Opcode::Recall:
    case Opcode::Keep:
      states_.move_to(at.indices.size() - 1, at.indices.back());
      return states_.advance(id, operands_of(instruction, at.vectors), at.mask);
    case Opcode::Store:
      under_guard(instruction, at, [&](Value* mask) { store(id, at, address, mask); });
      return nullptr;
    case Opcode::Supplied:
    case Opcode::Reduce:
      break;
  }
  throw_internal_error("not an instruction for one point");
}

Value* Instructions::index(const Instruction& instruction, const Point& at) {
  Value* sum = frame_.number(instruction.offset);
  const std::size_t depth = loops_around(instruction.factors);
  for (std::size_t axis = 0; axis < depth; ++axis) {
    sum = b.CreateAdd(sum, frame_.times(instruction.factors[axis], at.indices[axis]));
  }
  if (depth < code_.axes.size() || source_.has_one_lane) return sum;
  return b.CreateAdd(b.widen(sum), frame_.times(instruction.factors.back(), b.lane_numbers(b.getInt64Ty())));
}

Value* Instructions::within(const Instruction& instruction, const Point& at) {
  Value* index = at.indices[instruction.axis];
  const auto is_before = [&](engine::Parameter bound) {
    return instruction.axis + 1 == code_.axes.size() && !source_.has_one_lane
               ? b.lanes_before(frame_.lane_bound(bound), index)
               : b.CreateICmpSLT(index, frame_.number(bound));
  };
  Value* has_begun = b.CreateNot(is_before(instruction.begin));
  return b.CreateAnd(has_begun, is_before(instruction.end));
}

Access Instructions::access(ValueId id, Value* address, Value* mask) {
  const auto& stream = code_.streams[code_.instructions[id].stream];
  // A panel's rows are whole vectors.
  if (llvm::is_contained(source_.transposed_accesses, id)) return {b.stored_type_of(stream.dtype), address, b.int64(1)};
  return {b.stored_type_of(stream.dtype), address,
          source_.has_one_lane ? b.int64(0) : frame_.number(stream.strides.back()), nullptr, mask};
}

/// The offsets of the loads that read memory together with this one.
engine::Interval Instructions::run_around(ValueId id, bool is_masked) const {
  const Instruction& load = code_.instructions[id];
  const auto is_plain = [&](const Instruction& x) {
    return x.opcode == Opcode::Load && x.stream == load.stream && x.guard == engine::kNoGuard && x.operands.empty() &&
           !x.offset.is_argument && !llvm::is_contained(source_.transposed_accesses, &x - code_.instructions.data());
  };
  const auto is_read = [&](std::int64_t offset) {
    return llvm::any_of(code_.instructions, [&](const Instruction& x) { return is_plain(x) && x.offset.is(offset); });
  };
  const engine::Parameter stride = code_.streams[load.stream].strides.back();
  // Other short strides take more shuffles this way.
  const bool gains = stride.is_argument ? !is_masked : stride.is(2) || stride.is(4);
  if (!gains || !is_plain(load) || source_.has_one_lane) return {};
  const std::int64_t length = stride.is_argument ? engine::kLongestRun : stride.value;
  engine::Interval run{load.offset.value, load.offset.value};
  while (is_read(run.begin - 1)) --run.begin;
  run.begin += (load.offset.value - run.begin) / length * length;
  while (run.size() < length && is_read(run.end)) ++run.end;
  if (!stride.is_argument && run.size() < length) return {};
  return run;
}

Value* Instructions::load(ValueId id, const Point& at, Value* address) {
  const Instruction& instruction = code_.instructions[id];
  Access lanes = access(id, address, b.both(guard_of(instruction, at), at.mask));
  if (const engine::Interval run = run_around(id, lanes.mask != nullptr); run.size() > 1) {
    const std::int64_t position = instruction.offset.value - run.begin;
    lanes.address = b.CreateGEP(lanes.element, address, b.int64(-position));
    return b.from_stored(load_from_runs(b, lanes, static_cast<unsigned>(run.size()), static_cast<unsigned>(position)),
                         instruction.dtype);
  }
  for (const auto [factor, operand] : llvm::zip(instruction.factors, instruction.operands)) {
    Value* offset = frame_.times(factor, at.values[operand]);
    if (is_vector(offset)) {
      lanes.offsets = lanes.offsets == nullptr ? offset : b.CreateAdd(lanes.offsets, offset);
    } else {
      lanes.address = b.CreateGEP(lanes.element, lanes.address, offset);
    }
  }
  return b.from_stored(cpu::load(b, lanes), instruction.dtype);
}

Value* Instructions::compute(const Instruction& instruction, const Point& at) {
  Values operands = operands_of(instruction, at.values);
  if (llvm::any_of(operands, is_vector)) operands = operands_of(instruction, at.vectors);
  const DType dtype = code_.instructions[instruction.operands.back()].dtype;
  if (instruction.op == engine::Op::Cast) return cast(b, operands[0], dtype, instruction.dtype);
  FaultScope scope;
  if (engine::can_fault(instruction.op, dtype)) scope = {frame_.fault(), b.both(guard_of(instruction, at), at.mask)};
  return cpu::compute(b, instruction.op, dtype, operands, scope);
}

/// A guard that all lanes share becomes a branch.
void Instructions::under_guard(const Instruction& instruction, const Point& at, function_ref<void(Value*)> body) {
  Value* guard = guard_of(instruction, at);
  if (guard != nullptr && is_vector(guard)) return body(b.both(guard, at.mask));
  b.when(guard, [&] { body(at.mask); });
}

unsigned Instructions::vector_bytes(const Instruction& instruction) const {
  return b.lanes * static_cast<unsigned>(size_of(code_.streams[instruction.stream].dtype));
}

bool Instructions::is_uncached(const Instruction& instruction) const {
  return instruction.opcode == Opcode::Store && llvm::is_contained(source_.uncached_streams, instruction.stream);
}

/// A stream's loads are near one another, so the first stands for all.
void Instructions::prefetch(std::int64_t vectors, function_ref<Value*(ValueId)> address_of) {
  for (const std::size_t stream : source_.prefetched_streams) {
    const auto load = llvm::find_if(
        code_.instructions, [&](const Instruction& x) { return x.opcode == Opcode::Load && x.stream == stream; });
    Value* ahead =
        b.byte_offset(address_of(static_cast<ValueId>(load - code_.instructions.begin())), frame_.lookahead(stream));
    const std::int64_t bytes = vectors * code_.streams[stream].strides.back().value * vector_bytes(*load);
    for (std::int64_t offset = 0; offset < bytes; offset += kLineBytes) b.prefetch(b.byte_offset(ahead, offset));
  }
}

void Instructions::begin_uncached_row(ValueId id, Range addresses) {
  uncached_rows_.try_emplace(id, b, addresses, vector_bytes(code_.instructions[id]));
}

Values Instructions::stored_by(const Instruction& store, const Point& at) {
  return llvm::map_to_vector<4>(store.operands, [&](ValueId operand) { return b.to_stored(at.vectors[operand]); });
}

void Instructions::store(ValueId id, const Point& at, Value* address, Value* mask) {
  const Instruction& instruction = code_.instructions[id];
  const Values vectors = stored_by(instruction, at);
  const auto write_cached = [&] { cpu::store(b, access(id, address, mask), vectors); };
  if (!is_uncached(instruction)) return write_cached();
  write_uncached_if_whole(b, address, interleave(b, vectors), mask, vector_bytes(instruction), write_cached);
}

void Instructions::accumulate(ValueId id, ArrayRef<Point> terms, Value* address) {
  const Instruction& instruction = code_.instructions[id];
  under_guard(instruction, terms[0],
              [&](Value* mask) { reductions_.accumulate(id, terms, access(id, address, mask)); });
}

}  // namespace weft::codegen::cpu
