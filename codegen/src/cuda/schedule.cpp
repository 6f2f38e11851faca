#include "cuda/schedule.h"

#include <engine/check.h>

#include <algorithm>
#include <bit>
#include <map>

#include "cuda/tuning.h"

namespace weft::codegen::cuda {
namespace {

using engine::AxisKind;
using engine::Opcode;
using Instruction = engine::BasicInstruction<engine::Parameter>;
using Kind = Mapping::Kind;

constexpr std::int64_t kLargestState = 16;
constexpr std::int64_t kMinorShare = 8;

std::int64_t power_above(std::int64_t n) { return static_cast<std::int64_t>(std::bit_ceil(std::uint64_t(n))); }

/// A cell with its code, and what follows from the sizes of both.
class CellFacts {
 public:
  CellFacts(const engine::KernelPlan& plan, const engine::Nest& nest, const engine::Cell& cell)
      : code(plan.codes[cell.code]), cell(cell), last(cell.axes.size() - 1), nest_(nest) {}

  [[nodiscard]] std::int64_t extent(std::size_t axis) const { return cell.axes[axis].indices.size(); }
  [[nodiscard]] std::int64_t in_tile(std::size_t axis) const {
    return std::min(extent(axis), ceil_div(nest_.axes[axis].tile_size, cell.axes[axis].step));
  }
  [[nodiscard]] bool is_serial(std::size_t axis) const {
    return code.axes[axis] == AxisKind::Reduced || (axis == code.sweep && carries_state());
  }
  [[nodiscard]] bool carries_state() const {
    return std::ranges::any_of(code.instructions, &Instruction::carries_state);
  }
  /// That of the folds that round, which all have the same, or 0.
  [[nodiscard]] std::int64_t width() const {
    return std::max(code.width_of(Opcode::Scan), code.width_of(Opcode::Reduce));
  }
  [[nodiscard]] bool is_free() const {
    return !carries_state() && std::ranges::count(code.axes, AxisKind::Reduced) == 0;
  }

  [[nodiscard]] std::int64_t points() const {
    return product(
        [&](std::size_t axis) { return axis == code.sweep && code.recurs() ? engine::kNominalSteps : extent(axis); });
  }
  [[nodiscard]] std::int64_t points_in_tile() const {
    return product([&](std::size_t axis) { return in_tile(axis); });
  }
  /// Rows are the points of the axes that are not serial.
  [[nodiscard]] std::int64_t rows() const {
    return product([&](std::size_t axis) { return is_serial(axis) ? 1 : extent(axis); });
  }
  [[nodiscard]] std::int64_t rows_in_tile() const {
    return product([&](std::size_t axis) { return is_serial(axis) ? 1 : in_tile(axis); });
  }
  /// The rows that lie side by side in memory.
  [[nodiscard]] std::int64_t rows_inside(std::size_t serial_axis) const {
    return product([&](std::size_t axis) { return axis <= serial_axis || is_serial(axis) ? 1 : in_tile(axis); });
  }

  /// The count of neighbours that fill a pack of the narrowest stream without overfilling two of the widest.
  [[nodiscard]] std::int64_t natural_pack() const {
    std::int64_t narrowest = 8;
    std::int64_t widest = 1;
    for (const Instruction& access : code.instructions) {
      if (!access.accesses_memory()) continue;
      narrowest = std::min(narrowest, bytes_per_point(access));
      widest = std::max(widest, bytes_per_point(access));
    }
    const std::int64_t count = std::min({engine::kMaxLag, kPackBytes / narrowest, 2 * kPackBytes / widest});
    return static_cast<std::int64_t>(std::bit_floor(std::uint64_t(std::max<std::int64_t>(count, 1))));
  }

  /// Whether every tile's part of the axis starts a multiple of `count` after the cell does.
  [[nodiscard]] bool is_cut_in_multiples(std::size_t axis, std::int64_t count) const {
    const engine::CellAxis& own = cell.axes[axis];
    const engine::NestAxis& whole = nest_.axes[axis];
    return whole.tile_size >= whole.extent ||
           (own.step == 1 && whole.tile_size % count == 0 && (own.origin + own.indices.begin) % count == 0);
  }
  [[nodiscard]] bool splits_evenly(std::size_t axis, std::int64_t count) const {
    return extent(axis) % count == 0 && is_cut_in_multiples(axis, count);
  }

  /// Whether each `count` neighbours along the last axis are contiguous and aligned, given aligned buffers.
  [[nodiscard]] bool can_pack(const Instruction& access, std::int64_t count) const {
    const bool is_store = access.opcode == Opcode::Store;
    const bool is_plain_load = access.opcode == Opcode::Load && access.operands.empty();
    if (count == 1 || (!is_store && !is_plain_load)) return false;
    const engine::BasicStream<engine::Parameter>& stream = code.streams[access.stream];
    const std::int64_t size = size_of(stream.dtype);
    if (!stream.strides[last].is(bytes_per_point(access) / size) || !is_cut_in_multiples(last, count)) return false;

    const engine::Pointer& pointer = cell.pointers[access.stream];
    std::int64_t start = pointer.location.byte_offset + number(access.offset) * size;
    std::int64_t steps = 0;
    for (const std::int64_t stride : pointer.tile_byte_strides) steps |= stride;
    for (std::size_t axis = 0; axis <= last; ++axis) {
      const std::int64_t stride = number(stream.strides[axis]) * size;
      start += stride * cell.axes[axis].indices.begin;
      if (axis != last && extent(axis) > 1) steps |= stride;
    }
    const std::int64_t pack = bytes_per_point(access) * count | kPackBytes;
    return (start | steps) % (pack & -pack) == 0;
  }

  [[nodiscard]] bool is_wide() const {
    constexpr double kLimit = 1 << 30;  // Leaves room for the points that threads hold beyond an end.
    const auto size = [&](engine::Parameter parameter) { return std::abs(static_cast<double>(number(parameter))); };
    double largest = 2 * static_cast<double>(points_in_tile());
    for (const engine::NestAxis& axis : nest_.axes) largest = std::max(largest, static_cast<double>(axis.extent));
    for (const engine::CellAxis& axis : cell.axes) largest = std::max(largest, static_cast<double>(axis.step));
    for (const Instruction& instruction : code.instructions) {
      largest = std::max({largest, size(instruction.begin), size(instruction.end)});
      if (!instruction.accesses_memory()) continue;
      double reach = size(instruction.offset);
      for (std::size_t axis = 0; axis <= last; ++axis) {
        reach +=
            size(code.streams[instruction.stream].strides[axis]) * static_cast<double>(cell.axes[axis].indices.end - 1);
      }
      largest = std::max(largest, reach / 2);
    }
    return largest >= kLimit;
  }

  const engine::Code& code;
  const engine::Cell& cell;
  const std::size_t last;

 private:
  template <class Factor>
  [[nodiscard]] std::int64_t product(Factor factor) const {
    std::int64_t result = 1;
    for (std::size_t axis = 0; axis <= last; ++axis) result *= factor(axis);
    return result;
  }
  [[nodiscard]] std::int64_t number(engine::Parameter parameter) const {
    return parameter.is_argument ? cell.arguments[static_cast<std::size_t>(parameter.value)] : parameter.value;
  }
  [[nodiscard]] std::int64_t bytes_per_point(const Instruction& access) const {
    return size_of(code.streams[access.stream].dtype) *
           (access.opcode == Opcode::Store ? std::ssize(access.operands) : 1);
  }

  const engine::Nest& nest_;
};

/// Halves a count of points until the code, unrolled that often, is of a bearable size.
std::int64_t affordable(const CellFacts& facts, std::int64_t count, std::int64_t width = 1) {
  while (count > 1 && count * width * std::ssize(facts.code.instructions) > kMaxUnrolledInstructions) count /= 2;
  return count;
}

Mapping map_free(const CellFacts& facts) {
  Mapping mapping{.kind = Kind::Free, .axis = facts.last};
  if (facts.points() < kPlainPoints) return mapping;
  const std::int64_t pack = affordable(facts, facts.natural_pack());
  if (std::ranges::all_of(facts.code.instructions, [&](const Instruction& instruction) {
        return !instruction.writes() || facts.can_pack(instruction, pack);
      })) {
    mapping.depth = pack;
    mapping.is_ragged = !facts.splits_evenly(facts.last, pack);
    return mapping;
  }
  // A warp must cover neighbouring elements in each access: within a long row, or in the same place of short rows.
  if (facts.in_tile(facts.last) < 2 * kWarp && facts.last > 0) mapping.axis = facts.last - 1;
  const bool is_long = facts.in_tile(mapping.axis) >= 2 * kWarp;
  if (is_long || (mapping.axis != facts.last && facts.in_tile(facts.last) >= 8)) {
    mapping.depth = affordable(facts, kSpacedDepth);
    mapping.spacing = is_long ? kWarp : 1;
    mapping.is_ragged = true;
  }
  return mapping;
}

std::size_t axis_to_walk(const CellFacts& facts) {
  if (facts.carries_state()) return facts.code.sweep;
  if (facts.width() > 0) return facts.code.last_reduced_axis();
  std::size_t best = engine::kNoAxis;
  for (std::size_t axis = 0; axis <= facts.last; ++axis) {
    if (!facts.is_serial(axis)) continue;
    if (best == engine::kNoAxis || facts.in_tile(axis) >= std::min(kWarp, facts.in_tile(best))) best = axis;
  }
  return best;
}

Mapping map_with_state(const CellFacts& facts) {
  Mapping mapping{.kind = Kind::Team, .axis = axis_to_walk(facts), .is_ragged = true};
  const std::int64_t pack = facts.natural_pack();
  const bool has_free_order = facts.width() == 0 && !facts.code.recurs();
  if (facts.width() > 1 || (has_free_order && mapping.axis == facts.last)) {
    mapping.depth = facts.width() > 1 ? kFoldDepth : affordable(facts, pack);
    mapping.is_ragged = facts.points() < kPlainPoints || !facts.splits_evenly(mapping.axis, mapping.depth);
  } else if (has_free_order && facts.in_tile(mapping.axis) >= 2 * kWarp && facts.rows_in_tile() <= 2 * kWarp) {
    mapping.depth = affordable(facts, kColumnDepth);
  } else {
    mapping.kind = Kind::Alone;
    const bool has_packs = !facts.is_serial(facts.last) && facts.rows() >= kPackedColumns &&
                           facts.rows_in_tile() >= pack * kWarp && affordable(facts, 2, pack) == 2 &&
                           facts.splits_evenly(facts.last, pack);
    mapping.width = has_packs ? pack : 1;
    mapping.depth = affordable(facts, has_packs ? kPackedColumnDepth : kColumnDepth, mapping.width);
  }
  return mapping;
}

Mapping map_cell(const CellFacts& facts, Alignment alignment) {
  Mapping mapping = facts.is_free() ? map_free(facts) : map_with_state(facts);
  mapping.code = facts.cell.code;
  for (const engine::Pointer& pointer : facts.cell.pointers) {
    mapping.is_scratch.push_back(pointer.location.space == engine::Location::Space::Scratch);
  }
  const bool packs = alignment == Alignment::Packs && facts.points() >= kPlainPoints && mapping.spacing == 1;
  const std::int64_t neighbours = mapping.axis == facts.last ? mapping.depth : mapping.width;
  for (const Instruction& instruction : facts.code.instructions) {
    mapping.is_packed.push_back(packs && facts.can_pack(instruction, neighbours));
  }
  return mapping;
}

/// The least team that holds the points which its delays reach back to, and the largest that has work. A fold that
/// rounds leaves no choice.
engine::Interval team_sizes(const CellFacts& facts, const Mapping& mapping) {
  if (const std::int64_t size = facts.width() / kFoldDepth; size > 0) {
    ensure(size <= kMaxThreads, "a fold is wider than a block");
    return {size, size};
  }
  std::int64_t lag = 1;
  for (const Instruction& instruction : facts.code.instructions) lag = std::max(lag, instruction.lag);
  const std::int64_t least = power_above(ceil_div(lag, mapping.depth));
  return {least, std::clamp(power_above(ceil_div(facts.in_tile(mapping.axis), mapping.depth)), least, kMaxThreads)};
}

std::int64_t useful_threads(const CellFacts& facts, const Mapping& mapping) {
  if (mapping.kind == Kind::Free) return ceil_div(facts.points_in_tile(), mapping.depth);
  if (mapping.kind == Kind::Alone) return facts.rows_in_tile() / mapping.width;
  return facts.rows_in_tile() * team_sizes(facts, mapping).end;
}

TeamShape shape_team(const CellFacts& facts, const Mapping& mapping, std::int64_t threads) {
  const auto [least, most] = team_sizes(facts, mapping);
  const std::int64_t spacing = std::min({power_above(facts.rows_inside(mapping.axis)), kWarp, threads / least});
  const std::int64_t wanted = std::max(threads / power_above(facts.rows_in_tile()), kMinTeam / spacing);
  return {spacing, std::clamp(wanted, least, std::min(most, threads / spacing))};
}

std::int64_t points_of(const engine::Nest& nest) {
  std::int64_t points = 1;
  for (const engine::NestAxis& axis : nest.axes) points *= axis.extent;
  return points;
}

class Scheduler {
 public:
  Scheduler(const engine::KernelPlan& plan, Alignment alignment) : plan_(plan), alignment_(alignment) {}

  Schedule run(const engine::Kernel& kernel, std::int64_t steps) && {
    schedule_.steps = steps;
    schedule_.threads = kWarp;
    schedule_.is_wide = std::max(element_count(kernel.tile_counts), steps) >= 1 << 30;
    for (const engine::Nest& nest : kernel.nests) most_points_ = std::max(most_points_, points_of(nest));
    for (const engine::Nest& nest : kernel.nests) schedule_.nests.push_back(map_nest(nest));
    schedule_.shared_bytes = schedule_.exchange_at = round_up(kernel.scratch_bytes, kLargestState);
    for (std::size_t n = 0; n < kernel.nests.size(); ++n) fit_to_block(kernel.nests[n], schedule_.nests[n]);
    return std::move(schedule_);
  }

 private:
  NestSchedule map_nest(const engine::Nest& nest) {
    NestSchedule result;
    std::int64_t together = 0;
    for (const engine::Cell& cell : nest.cells) {
      const CellFacts facts(plan_, nest, cell);
      ensure(facts.is_free() || nest.cells.size() == 1, "a state cannot pass between cells on a GPU");
      Mapping mapping = map_cell(facts, alignment_);
      const std::int64_t threads = std::min(useful_threads(facts, mapping), kMaxThreads);
      const bool shares_block = mapping.kind == Kind::Free && !nest.cells_overlap;
      result.crew_size = std::max(result.crew_size, shares_block ? power_above(threads) : kMaxThreads);
      together = shares_block ? together + threads : std::max(together, threads);
      if (mapping.kind == Kind::Team) schedule_.threads = std::max(schedule_.threads, team_sizes(facts, mapping).begin);
      schedule_.is_wide = schedule_.is_wide || facts.is_wide();
      const auto [known, is_new] = known_.try_emplace(mapping, schedule_.functions.size());
      if (is_new) schedule_.functions.push_back(std::move(mapping));
      result.functions.push_back(known->second);
    }
    // Threads that only a small nest could use would hold registers idle through the large ones.
    if (points_of(nest) > most_points_ / kMinorShare) {
      schedule_.threads = std::max(schedule_.threads, power_above(std::min(together, kMaxThreads)));
    }
    return result;
  }

  void fit_to_block(const engine::Nest& nest, NestSchedule& result) {
    result.crew_size = std::min(result.crew_size, schedule_.threads);
    const Mapping& mapping = schedule_.functions[result.functions.at(0)];
    if (mapping.kind != Kind::Team) return;
    result.team = shape_team(CellFacts(plan_, nest, nest.cells[0]), mapping, schedule_.threads);
    if (result.team.spacing * result.team.size > kWarp) {
      schedule_.shared_bytes = schedule_.exchange_at + schedule_.threads * kLargestState;
    }
  }

  const engine::KernelPlan& plan_;
  Alignment alignment_;
  std::int64_t most_points_ = 0;
  Schedule schedule_;
  std::map<Mapping, std::size_t> known_;
};

}  // namespace

Schedule make_schedule(const engine::KernelPlan& plan, const engine::Kernel& kernel, Alignment alignment,
                       std::int64_t steps) {
  return Scheduler(plan, alignment).run(kernel, steps);
}

}  // namespace weft::codegen::cuda
