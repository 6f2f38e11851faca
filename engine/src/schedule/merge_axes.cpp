#include "schedule/merge_axes.h"

#include <algorithm>

#include "body_builder.h"

namespace weft::engine {
namespace {

bool can_merge(const Part& part, std::size_t outer, std::int64_t length) {
  const std::size_t inner = outer + 1;
  const Body& body = part.body;
  if (body.sweep == outer || body.sweep == inner || body.axes[outer] != body.axes[inner]) return false;
  if (part.axes[outer].step != 1 || part.axes[inner].indices != Interval{0, length}) return false;
  const auto is_even = [&](const Strides& strides) { return strides[outer] == strides[inner] * length; };
  return std::ranges::all_of(body.instructions, [&](const Instruction& instruction) {
    if (instruction.accesses_memory()) return is_even(body.streams[instruction.stream].strides);
    if (instruction.opcode == Opcode::Index) return is_even(instruction.factors);
    return instruction.opcode != Opcode::Within || instruction.axis != inner;
  });
}

template <class Item>
void erase_at(std::vector<Item>& items, std::size_t which) {
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(which));
}

void merge(Part& part, std::size_t outer, std::int64_t length) {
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

void merge_axes(std::vector<NestAxis>& axes, std::vector<Part>& parts, const Target& target) {
  for (std::size_t outer = axes.size() - 1; outer-- > 0;) {
    const NestAxis rows = axes[outer];
    const std::int64_t length = axes[outer + 1].extent;
    const bool cuts_between_lanes =
        rows.tile_axis != kNoAxis && outer + 2 == axes.size() && rows.tile_size * length % target.lanes != 0;
    if (axes[outer + 1].tile_axis != kNoAxis || cuts_between_lanes ||
        !std::ranges::all_of(parts, [&](const Part& part) { return can_merge(part, outer, length); })) {
      continue;
    }
    axes[outer + 1] = {rows.extent * length, rows.tile_axis, rows.tile_size * length};
    erase_at(axes, outer);
    for (Part& part : parts) merge(part, outer, length);
  }
}

}  // namespace weft::engine
