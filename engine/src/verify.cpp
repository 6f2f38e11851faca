#include <engine/check.h>
#include <engine/loop_ir.h>

#include <algorithm>
#include <bit>

#include "fold_widths.h"

namespace weft::engine {
namespace {

using CodeInstruction = BasicInstruction<Parameter>;

DType operand_dtype(const Code& code, const CodeInstruction& instruction, std::size_t which) {
  return code.instructions[instruction.operands[which]].dtype;
}

bool operands_are(const Code& code, const CodeInstruction& instruction, std::size_t count, DType dtype) {
  return instruction.operands.size() == count &&
         std::ranges::all_of(instruction.operands, [&](ValueId id) { return code.instructions[id].dtype == dtype; });
}

void verify_compute(const Code& code, const CodeInstruction& compute) {
  ensure(compute.operands.size() == arity(compute.op), "an op has the wrong number of operands");
  const DType dtype = operand_dtype(code, compute, compute.operands.size() - 1);
  ensure(compute.guard == kNoGuard || can_fault(compute.op, dtype), "an op that cannot fault has a guard");
  if (compute.op == Op::Cast) return;
  ensure(compute.dtype == (is_comparison(compute.op) ? DType::Bool : dtype), "an op's result has the wrong dtype");
  if (compute.op == Op::Where) {
    ensure(operand_dtype(code, compute, 0) == DType::Bool && operand_dtype(code, compute, 1) == dtype, "a bad choice");
  } else {
    ensure(operand_dtype(code, compute, 0) == dtype && accepts(compute.op, dtype) && !is_half(dtype), "bad operands");
  }
}

void verify_access(const Code& code, const CodeInstruction& access) {
  ensure(access.stream < code.streams.size() && code.streams[access.stream].dtype == access.dtype, "a bad stream");
  const std::vector<Parameter>& strides = code.streams[access.stream].strides;
  ensure(strides.size() == code.axes.size(), "a stream needs one stride for each axis");
  const std::size_t count = access.operands.size();
  if (access.opcode == Opcode::Load) {
    ensure(operands_are(code, access, access.factors.size(), DType::Int64), "a load has bad indices");
  } else if (access.opcode == Opcode::Store) {
    ensure(count > 0 && operands_are(code, access, count, access.dtype), "a store has bad operands");
    ensure(count == 1 || strides.back().is_argument || strides.back().is(static_cast<std::int64_t>(count)),
           "an interleaved store leaves short gaps");
    ensure(std::ranges::count(code.axes, AxisKind::Reduced) == 0, "a store along a reduced axis");
  } else {
    const bool reduces = traits_of(access.combiner).step || access.combiner == Combiner::Dot;
    ensure(reduces && operands_are(code, access, arity(access.combiner), access.dtype), "a bad reduction");
    ensure(!is_half(access.dtype), "a reduction in half precision");
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      ensure(code.axes[axis] == AxisKind::Parallel || strides[axis].is(0), "a result moves along a reduced axis");
    }
  }
}

void verify_width(const CodeInstruction& instruction) {
  const bool is_fold = instruction.opcode == Opcode::Scan || instruction.opcode == Opcode::Reduce;
  const bool needs_one = is_fold && rounds(instruction.combiner, instruction.dtype);
  ensure(needs_one ? std::has_single_bit(std::uint64_t(instruction.width)) : instruction.width == 0, "a bad width");
}

void verify_instruction(const Code& code, const CodeInstruction& instruction) {
  verify_width(instruction);
  if (instruction.accesses_memory()) return verify_access(code, instruction);
  if (instruction.opcode == Opcode::Compute) return verify_compute(code, instruction);
  ensure(instruction.guard == kNoGuard, "only accesses and faulting ops have guards");
  ensure(!instruction.carries_state() || code.sweep != kNoAxis, "a state without a sweep");
  const DType dtype = instruction.dtype;
  switch (instruction.opcode) {
    case Opcode::Index:
      return ensure(dtype == DType::Int64 && instruction.factors.size() == code.axes.size(), "a bad index");
    case Opcode::Within:
      return ensure(dtype == DType::Bool && instruction.axis < code.axes.size(), "a bad range test");
    case Opcode::OneNan:
      return ensure(is_floating(dtype) && operands_are(code, instruction, 1, dtype), "only floats have a NaN");
    case Opcode::Scan:
      ensure(!is_half(dtype), "a scan in half precision");
      return ensure(operands_are(code, instruction, arity(instruction.combiner), dtype), "a scan has bad operands");
    case Opcode::Delay:
      ensure(instruction.lag > 0 && instruction.lag <= kMaxLag, "a delay's lag is out of range");
      return ensure(operands_are(code, instruction, 1, dtype), "a delay has bad operands");
    case Opcode::Recall:
    case Opcode::Keep:
      ensure(code.sweep + 1 < code.axes.size(), "the steps of a loop lie along the lanes");
      return ensure(operands_are(code, instruction, instruction.has_value() ? 0 : 1, dtype), "a bad carried value");
    default:
      return ensure(instruction.opcode == Opcode::Scalar && instruction.operands.empty(), "a bad scalar");
  }
}

}  // namespace

void verify(const Code& code) {
  ensure(!code.axes.empty() && (code.sweep == kNoAxis || code.sweep < code.axes.size()), "a body has bad axes");
  for (ValueId id = 0; id < code.instructions.size(); ++id) {
    const CodeInstruction& instruction = code.instructions[id];
    const auto is_earlier_value = [&](ValueId other) { return other < id && code.instructions[other].has_value(); };
    ensure(!is_complex(instruction.dtype), "the loop IR has no complex values");
    ensure(std::ranges::all_of(instruction.operands, is_earlier_value), "an operand is not an earlier value");
    ensure(instruction.guard == kNoGuard ||
               (is_earlier_value(instruction.guard) && code.instructions[instruction.guard].dtype == DType::Bool),
           "a guard is not an earlier bool");
    verify_instruction(code, instruction);
  }
}

}  // namespace weft::engine
