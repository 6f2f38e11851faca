#include "cpu/state_layout.h"

#include <engine/plan.h>
#include <engine/shape.h>

#include <map>

namespace weft::codegen::cpu {

StateLayout::StateLayout(const engine::Code& code, Isa isa) : offsets(code.instructions.size()) {
  const bool sweeps_lanes = code.sweep + 1 == code.axes.size();
  std::int64_t alignment = 1;
  std::map<std::size_t, std::size_t> recalls;
  for (std::size_t id = 0; id < offsets.size(); ++id) {
    const auto& instruction = code.instructions[id];
    if (!instruction.carries_state()) continue;
    if (instruction.opcode == engine::Opcode::Keep) {
      offsets[id] = offsets[recalls.at(instruction.slot)];
      continue;
    }
    if (instruction.opcode == engine::Opcode::Recall) recalls[instruction.slot] = id;
    const bool is_delay = instruction.opcode == engine::Opcode::Delay;
    const std::int64_t value_bytes = size_of(instruction.dtype) * (sweeps_lanes && !is_delay ? 1 : lanes_of(isa));
    std::int64_t values = traits_of(instruction.combiner).state_size;
    if (is_delay) values = sweeps_lanes ? 1 : instruction.lag;

    const std::int64_t wanted = std::min(value_bytes, engine::kBufferAlignment);
    alignment = std::max(alignment, wanted);
    offsets[id] = round_up(block_bytes, wanted);
    block_bytes = offsets[id] + values * value_bytes;
  }
  block_bytes = round_up(block_bytes, alignment);
}

std::int64_t state_bytes(const engine::Code& code, Isa isa, const std::vector<std::int64_t>& extents,
                         bool shares_sweep) {
  if (code.sweep == engine::kNoAxis) return 0;
  std::int64_t bytes = StateLayout(code, isa).block_bytes;
  for (std::size_t axis = shares_sweep ? 0 : code.sweep; axis < extents.size(); ++axis) {
    if (axis == code.sweep) continue;
    bytes = checked_mul(bytes, axis + 1 == extents.size() ? ceil_div(extents[axis], lanes_of(isa)) : extents[axis]);
  }
  return round_up(bytes, engine::kBufferAlignment);
}

}  // namespace weft::codegen::cpu
