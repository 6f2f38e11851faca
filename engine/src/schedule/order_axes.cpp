#include "schedule/order_axes.h"

#include <algorithm>

#include "body_builder.h"
#include "fusion/reuse.h"
#include "schedule/merge_axes.h"

namespace weft::engine {
namespace {

// The order of the result is the natural one, so another has to be clearly better.
constexpr double kGainWorthReordering = 1.6;

constexpr double kCostOfRow = 4;
constexpr double kCostOfFoldingLanes = 14;

double cost_of_access(const Instruction& access, const Body& body, std::size_t last, const Target& target) {
  const auto& strides = body.streams[access.stream].strides;
  const std::int64_t stride = strides[last];
  if (stride == 0 || stride == 1) return 1;
  if (access.writes()) return 16;
  if (stride >= -1 && stride <= kShortAxis) return static_cast<double>(std::max<std::int64_t>(stride, 3));
  const bool comes_in_blocks = !target.has_thread_blocks && last > 0 && strides[last - 1] == 1;
  return comes_in_blocks ? 7 : 10;
}

double cost_of_vector(const Part& part, std::size_t last, const Target& target) {
  double cost = 0;
  for (const Instruction& instruction : part.body.instructions) {
    if (instruction.carries_state()) cost += part.body.sweep == last ? 3 : 1;
    if (instruction.opcode == Opcode::Compute)
      cost += 0.5 * static_cast<double>(cost_of(instruction.op, instruction.dtype));
    if (!instruction.accesses_memory()) continue;
    // Cells leave a piece's loads out of the others' loops.
    const auto share =
        static_cast<double>(volume(part.accesses[instruction.stream].box)) / static_cast<double>(volume(part.box()));
    cost += share * cost_of_access(instruction, part.body, last, target);
  }
  return cost;
}

double cost_with_last(const Stage& stage, std::size_t last, const Target& target) {
  std::size_t first = last;
  while (last + 1 == stage.axes.size() && first > 0 && can_merge(stage.parts, first - 1, stage.axes[first].extent))
    --first;
  double total = 0;
  for (const Part& part : stage.parts) {
    std::int64_t length = 1;
    for (std::size_t axis = first; axis <= last; ++axis) length *= part.axes[axis].indices.size();
    const double per_row = part.body.axes[last] == AxisKind::Reduced ? kCostOfFoldingLanes : kCostOfRow;
    const std::int64_t rows = volume(part.box()) / length;
    const std::int64_t vectors = ceil_div(length, target.lanes);
    total += static_cast<double>(rows) * (per_row + cost_of_vector(part, last, target) * static_cast<double>(vectors));
  }
  return total;
}

template <std::ranges::range Items>
void move_to_end(Items& items, std::size_t which) {
  const auto item = items.begin() + static_cast<std::ptrdiff_t>(which);
  std::rotate(item, item + 1, items.end());
}

void move_to_end(Part& part, std::size_t axis) {
  const auto renumbered = [&](std::size_t old) {
    return old == axis ? part.axes.size() - 1 : old - (old > axis ? 1 : 0);
  };
  Body& body = part.body;
  move_to_end(part.axes, axis);
  move_to_end(body.axes, axis);
  if (body.sweep != kNoAxis) body.sweep = renumbered(body.sweep);
  for (auto& stream : body.streams) move_to_end(stream.strides, axis);
  for (Access& access : part.accesses) move_to_end(access.box, axis);
  for (Instruction& instruction : body.instructions) {
    if (instruction.opcode == Opcode::Index) move_to_end(instruction.factors, axis);
    if (instruction.opcode == Opcode::Within) instruction.axis = renumbered(instruction.axis);
  }
}

}  // namespace

void order_axes(Stage& stage, const Target& target) {
  if (stage.axes.size() < 2) return;
  const std::size_t natural = stage.axes.size() - 1;
  std::size_t best = natural;
  double least = cost_with_last(stage, natural, target) / kGainWorthReordering;
  for (std::size_t axis = natural; axis-- > 0;) {
    const bool cuts_between_lanes = stage.axes[axis].block % target.lanes != 0;
    if (const double cost = cost_with_last(stage, axis, target); cost < least && !cuts_between_lanes) {
      least = cost;
      best = axis;
    }
  }
  if (best == natural) return;
  move_to_end(stage.axes, best);
  for (Part& part : stage.parts) move_to_end(part, best);
}

}  // namespace weft::engine
