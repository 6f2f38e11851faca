#include "schedule/order_axes.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "body_builder.h"
#include "fusion/reuse.h"
#include "schedule/cells.h"
#include "schedule/merge_axes.h"
#include "schedule/product_tiles.h"

namespace weft::engine {
namespace {

// The order of the result is the natural one, so another has to be clearly better.
constexpr double kGainWorthReordering = 1.6;

constexpr double kCostOfRow = 4;
constexpr double kCostOfFoldingLanes = 14;
constexpr double kCostOfLanesInOrder = 12;
constexpr double kCostOfStrand = 12;

/// What a CPU has better ways for than lane by lane, or nothing.
std::optional<double> cost_on_cpu(const Instruction& access, const Body& body, std::size_t last, const Target& target) {
  const auto& stream = body.streams[access.stream];
  const std::int64_t stride = stream.strides[last];
  // A loop moves the steps that lie side by side in transposed blocks.
  if (body.recurs() && std::abs(stream.strides[body.sweep]) == 1) return 4;
  // Plain totals stay in registers.
  if (access.opcode == Opcode::Reduce)
    return body.sweep == kNoAxis && access.width <= 1 ? std::optional(3) : std::nullopt;
  // Accesses to neighbouring elements are interleaved in registers, and move as one.
  const std::int64_t run = std::min(kLongestRun, std::ranges::count_if(body.instructions, [&](const Instruction& x) {
                                      return x.opcode == access.opcode && body.streams[x.stream] == stream &&
                                             std::abs(x.offset - access.offset) < kLongestRun;
                                    }));
  if (std::abs(stride) <= kShortAxis) {
    return access.writes() && stride > 0 && run >= std::min(stride, kLongestRun) ? std::optional(3) : std::nullopt;
  }
  if (run > 1 && !body.recurs()) return 2 * static_cast<double>(target.lanes) / static_cast<double>(run);
  const bool comes_in_blocks = !access.writes() && last > 0 && std::abs(stream.strides[last - 1]) == 1;
  return comes_in_blocks ? std::optional(7) : std::nullopt;
}

double cost_of_access(const Instruction& access, const Body& body, std::size_t last, const Target& target) {
  const std::int64_t stride = body.streams[access.stream].strides[last];
  if (stride == 0 || stride == 1) return 1;
  if (const auto cost = target.has_thread_blocks ? std::nullopt : cost_on_cpu(access, body, last, target)) return *cost;
  const bool is_shuffled = std::abs(stride) <= kShortAxis;
  // A total is stored once for several terms.
  if (access.opcode == Opcode::Store || (access.writes() && !is_shuffled)) return 16;
  return is_shuffled ? static_cast<double>(std::max<std::int64_t>(std::abs(stride), 3)) : 10;
}

double cost_of_vector(const Part& part, std::size_t last, const Target& target) {
  double cost = 0;
  for (const Instruction& instruction : part.body.instructions) {
    if (instruction.carries_state()) cost += part.body.sweep == last ? 3 : 1;
    const std::size_t along = instruction.writes() ? part.body.last_reduced_axis() : part.body.sweep;
    if (instruction.width == 1 && along == last) cost += kCostOfLanesInOrder;
    if (instruction.opcode == Opcode::Compute)
      cost += kCyclesPerInstruction * static_cast<double>(cost_of(instruction));
    if (!instruction.accesses_memory()) continue;
    // Cells leave a piece's loads out of the others' loops, but cut no short row.
    Box box = part.accesses[instruction.stream].box;
    if (part.axes[last].indices.size() <= kMinVectorsInRow * target.lanes) box[last] = part.axes[last].indices;
    const auto share = static_cast<double>(volume(box)) / static_cast<double>(volume(part.box()));
    cost += share * cost_of_access(instruction, part.body, last, target);
  }
  return cost;
}

/// For each term. Unless they are the lanes, a CPU clears the strands of each total in memory, and joins them there.
double cost_of_strands(const Part& part, std::size_t last, const Target& target) {
  const std::int64_t strands = part.body.width_of(Opcode::Reduce);
  if (strands <= 1 || target.has_thread_blocks || part.body.axes[last] == AxisKind::Reduced) return 0;
  std::int64_t terms = 1;
  for (std::size_t axis = 0; axis < part.axes.size(); ++axis) {
    if (part.body.axes[axis] == AxisKind::Reduced) terms *= part.axes[axis].indices.size();
  }
  return kCostOfStrand * static_cast<double>(strands) / static_cast<double>(terms);
}

/// The first of the axes that will be walked as one with the last.
std::size_t first_of_row(const Stage& stage, const Target& target) {
  std::size_t first = stage.axes.size() - 1;
  while (first > 0 && can_merge(stage.parts, first - 1, stage.axes[first].extent, target)) --first;
  return first;
}

double cost_with_last(const Stage& stage, std::size_t last, const Target& target) {
  const std::size_t first = last + 1 == stage.axes.size() ? first_of_row(stage, target) : last;
  double total = 0;
  for (const Part& part : stage.parts) {
    std::int64_t length = 1;
    for (std::size_t axis = first; axis <= last; ++axis) length *= part.axes[axis].indices.size();
    const double per_row = part.body.axes[last] == AxisKind::Reduced ? kCostOfFoldingLanes : kCostOfRow;
    const std::int64_t rows = volume(part.box()) / length;
    const std::int64_t vectors = ceil_div(length, target.lanes);
    const double per_vector = cost_of_vector(part, last, target) + cost_of_strands(part, last, target);
    total += static_cast<double>(rows) * (per_row + per_vector * static_cast<double>(vectors));
  }
  return total;
}

bool may_be_last(const Body& body, std::size_t axis, const Target& target) {
  if (axis == body.sweep && body.recurs()) return false;
  if (body.axes[axis] == AxisKind::Reduced && body.multiplies_matrices()) return false;
  const std::int64_t strands = body.width_of(Opcode::Reduce);
  if (strands > 0 && body.axes[axis] == AxisKind::Reduced && axis != body.last_reduced_axis()) return false;
  if (target.has_thread_blocks) return true;
  if (body.width_of(Opcode::Scan) > 1) return axis == body.sweep;
  return strands <= 1 || body.sweep == kNoAxis || axis == body.last_reduced_axis();
}

std::size_t best_last_axis(const Stage& stage, const Target& target) {
  std::size_t best = kNoAxis;
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t axis = stage.axes.size(); axis-- > 0;) {
    const bool is_natural = axis + 1 == stage.axes.size();
    const bool cuts_between_lanes = stage.axes[axis].block % target.lanes != 0;
    if (!may_be_last(stage.parts[0].body, axis, target) || (cuts_between_lanes && !is_natural)) continue;
    const double cost = cost_with_last(stage, axis, target) / (is_natural ? kGainWorthReordering : 1);
    if (cost < least) {
      least = cost;
      best = axis;
    }
  }
  return best;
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

void move_to_end(Stage& stage, std::size_t axis) {
  move_to_end(stage.axes, axis);
  for (Part& part : stage.parts) move_to_end(part, axis);
}

/// The axis along which the largest load that crosses the rows is contiguous, or kNoAxis.
std::size_t axis_to_transpose(const Stage& stage) {
  std::size_t best = kNoAxis;
  std::int64_t most = 0;
  for (const Part& part : stage.parts) {
    for (const Instruction& load : part.body.instructions) {
      if (load.opcode != Opcode::Load || !load.operands.empty()) continue;
      const auto& strides = part.body.streams[load.stream].strides;
      const auto unit = std::ranges::find_if(strides, [](std::int64_t stride) { return std::abs(stride) == 1; });
      const std::int64_t points = volume(part.accesses[load.stream].box);
      if (std::abs(strides.back()) <= kShortAxis || unit == strides.end() || points <= most) continue;
      best = static_cast<std::size_t>(unit - strides.begin());
      most = points;
    }
  }
  return best;
}

/// A CPU moves a load in transposed blocks only if it is contiguous along the axis before the row.
void prepare_for_blocks(Stage& stage, const Target& target) {
  const std::size_t axis = axis_to_transpose(stage);
  const std::size_t first = first_of_row(stage, target);
  if (axis >= first || stage.parts[0].body.axes[axis] == AxisKind::Reduced || stage.recurs() ||
      stage.points() <= target.small_points ||
      std::min(stage.axes[axis].extent, stage.axes.back().extent) < target.lanes / 2) {
    return;
  }
  move_to_end(stage, axis);
  for (std::size_t k = first; k < stage.axes.size(); ++k) move_to_end(stage, first - 1);
}

/// For a loop with no other axis to lay the lanes along.
void add_single_lane(Stage& stage) {
  Part& part = stage.parts[0];
  stage.axes.emplace_back();
  part.axes.push_back({{0, 1}});
  part.body.axes.push_back(AxisKind::Parallel);
  for (auto& stream : part.body.streams) stream.strides.push_back(0);
  for (Access& access : part.accesses) access.box.push_back({0, 1});
  for (Instruction& instruction : part.body.instructions) {
    if (instruction.opcode == Opcode::Index) instruction.factors.push_back(0);
  }
}

}  // namespace

void order_axes(Stage& stage, const Target& target) {
  if (stage.axes.size() < 2 && !stage.recurs()) return;
  // A CPU's kernels choose the lanes of a product themselves.
  if (has_product_tiles(stage, target)) {
    const auto& kinds = stage.parts[0].body.axes;
    return move_to_end(stage,
                       static_cast<std::size_t>(std::find(kinds.rbegin(), kinds.rend(), AxisKind::Parallel).base() -
                                                kinds.begin() - 1));
  }
  if (const std::size_t best = best_last_axis(stage, target); best != kNoAxis) {
    move_to_end(stage, best);
  } else {
    add_single_lane(stage);
  }
  const Body& body = stage.parts[0].body;
  if (target.has_thread_blocks) return;
  if (body.width_of(Opcode::Reduce) <= 1) return prepare_for_blocks(stage, target);
  // With the parallel loops outside, only the strands of one row are open at a time.
  for (std::size_t axis = 0, left = body.axes.size(); left > 0; --left) {
    if (left == 1 || body.axes[axis] == AxisKind::Reduced) {
      move_to_end(stage, axis);
    } else {
      ++axis;
    }
  }
}

}  // namespace weft::engine
