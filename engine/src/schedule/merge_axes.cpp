#include "schedule/merge_axes.h"

#include <algorithm>

#include "body_builder.h"

namespace weft::engine {
namespace {

/// A load that happens at one position of an axis, as that of a single row in a cat does, may have any stride there.
bool has_free_stride(const Part& part, const Instruction& access, std::size_t axis) {
  return access.opcode == Opcode::Load && part.accesses[access.stream].box[axis].size() == 1;
}

bool can_merge(const Part& part, std::size_t outer, std::int64_t length, const Target& target) {
  const std::size_t inner = outer + 1;
  const Body& body = part.body;
  if (body.sweep == outer || body.sweep == inner || body.axes[outer] != body.axes[inner]) return false;
  const std::int64_t strands = inner == body.last_reduced_axis() ? body.width_of(Opcode::Reduce) : 0;
  if (target.has_thread_blocks && strands > 1 && length % strands != 0) return false;
  if (part.axes[outer].step != 1 || part.axes[inner].indices != Interval{0, length}) return false;
  const auto is_even = [&](const Strides& strides) { return strides[outer] == strides[inner] * length; };
  return std::ranges::all_of(body.instructions, [&](const Instruction& instruction) {
    if (instruction.accesses_memory()) {
      return is_even(body.streams[instruction.stream].strides) || has_free_stride(part, instruction, outer);
    }
    if (instruction.opcode == Opcode::Index) return is_even(instruction.factors);
    return instruction.opcode != Opcode::Within || instruction.axis != inner;
  });
}

template <class Items>
void erase_at(Items& items, std::size_t which) {
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(which));
}

void merge(Part& part, std::size_t outer, std::int64_t length) {
  for (Instruction& load : part.body.instructions) {
    if (!has_free_stride(part, load, outer)) continue;
    const auto& strides = part.body.streams[load.stream].strides;
    load.offset += part.accesses[load.stream].box[outer].begin * (strides[outer] - strides[outer + 1] * length);
  }
  for (Access& access : part.accesses) {
    access.box[outer + 1] = {access.box[outer].begin * length, access.box[outer].end * length};
    erase_at(access.box, outer);
  }
  const Interval rows = part.axes[outer].indices;
  part.axes[outer + 1].indices = {rows.begin * length, rows.end * length};
  erase_at(part.axes, outer);
  Body& body = part.body;
  erase_at(body.axes, outer);
  if (body.sweep != kNoAxis && body.sweep > outer) --body.sweep;
  for (auto& stream : body.streams) erase_at(stream.strides, outer);
  for (Instruction& instruction : body.instructions) {
    if (instruction.opcode == Opcode::Index) erase_at(instruction.factors, outer);
    if (instruction.opcode != Opcode::Within) continue;
    if (instruction.axis == outer) {
      instruction.begin *= length;
      instruction.end *= length;
    }
    if (instruction.axis > outer) --instruction.axis;
  }
}

}  // namespace

bool can_merge(const std::vector<Part>& parts, std::size_t outer, std::int64_t length, const Target& target) {
  return std::ranges::all_of(parts, [&](const Part& part) { return can_merge(part, outer, length, target); });
}

void merge_axes(std::vector<NestAxis>& axes, std::vector<Part>& parts, const Target& target) {
  for (std::size_t outer = axes.size() - 1; outer-- > 0;) {
    const NestAxis rows = axes[outer];
    const std::int64_t length = axes[outer + 1].extent;
    const bool cuts_between_lanes =
        rows.tile_axis != kNoAxis && outer + 2 == axes.size() && rows.tile_size * length % target.lanes != 0;
    if (axes[outer + 1].tile_axis != kNoAxis || cuts_between_lanes || !can_merge(parts, outer, length, target)) {
      continue;
    }
    axes[outer + 1] = {rows.extent * length, rows.tile_axis, rows.tile_size * length};
    erase_at(axes, outer);
    for (Part& part : parts) merge(part, outer, length);
  }
}

}  // namespace weft::engine
