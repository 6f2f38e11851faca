#include "schedule/cells.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "body_builder.h"

namespace weft::engine {
namespace {

constexpr std::size_t kMaxCells = 256;
// Each costs a compile.
constexpr std::size_t kMaxSpecialCodes = 6;
// With fewer vectors than this, choices cost less than another call.
constexpr std::int64_t kMinVectors = 256;
// An edge of this many rows gets a code of its own, if that is less than half as long.
constexpr std::int64_t kMinRowsOfCostlyEdge = 4096;

// One position of an outer axis is no edge if it holds this many points, as a frame of a clip does.
constexpr std::int64_t kMinPointsOfHeavyEdge = 1 << 16;

struct Stretch {
  Interval indices;
  bool is_edge = false;
};
using Stretches = std::vector<Stretch>;

/// The positions along an axis between which a comparison changes, if that axis mostly decides it. A window that
/// slides over a padded tensor, say, meets the padding only at its first few positions.
std::optional<Interval> where_it_changes(Affine margin, const Box& box, std::size_t axis) {
  const std::int64_t factor = std::exchange(margin.factors[axis], 0);
  const Interval rest = margin.range(box);
  if (factor == 0 || rest.size() * 4 > std::abs(factor) * box[axis].size()) return std::nullopt;
  // factor * i + rest > 0
  if (factor > 0) return Interval{floor_div(1 - rest.end, factor) + 1, floor_div(-rest.begin, factor) + 1};
  return Interval{ceil_div(rest.begin, -factor), ceil_div(rest.end - 1, -factor)};
}

std::set<std::int64_t> boundaries_along(const Part& part, std::size_t axis) {
  const Interval whole = part.axes[axis].indices;
  std::set<std::int64_t> boundaries;
  for (const Instruction& instruction : part.body.instructions) {
    std::optional<Interval> sides;
    if (instruction.opcode == Opcode::Within && instruction.axis == axis) sides = {instruction.begin, instruction.end};
    if (const std::optional<Affine> margin = margin_of(instruction, part.body))
      sides = where_it_changes(*margin, part.box(), axis);
    if (!sides) continue;
    for (const std::int64_t boundary : {sides->begin, sides->end}) {
      if (boundary > whole.begin && boundary < whole.end) boundaries.insert(boundary);
    }
  }
  return boundaries;
}

/// Cells run one after another, so a cut across an inner reduced axis would change the order of the terms.
bool may_cut(const Body& body, std::size_t axis) {
  const std::int64_t width = body.width_of(Opcode::Reduce);
  if (width == 0 || body.axes[axis] == AxisKind::Parallel) return true;
  const bool is_outermost = std::ranges::find(body.axes, AxisKind::Reduced) == body.axes.begin() + std::ptrdiff_t(axis);
  return is_outermost && (width == 1 || body.axes.back() == AxisKind::Reduced);
}

std::int64_t nominal_extent(const Part& part, std::size_t axis) {
  return axis == part.body.sweep && part.body.recurs() ? kNominalSteps : part.axes[axis].indices.size();
}

Stretches stretches_along(const Part& part, std::size_t axis, const Target& target) {
  const Interval whole = part.axes[axis].indices;
  const bool is_last = axis + 1 == part.axes.size();
  // States and strands move along the last axis a whole vector at a time.
  const bool has_strands = part.body.axes[axis] == AxisKind::Reduced && part.body.width_of(Opcode::Reduce) > 1;
  const std::int64_t grid = is_last && (part.body.sweep == axis || has_strands) ? target.lanes : 1;
  const std::set<std::int64_t> boundaries = boundaries_along(part, axis);
  if (boundaries.empty() || !may_cut(part.body, axis)) return {{whole}};
  std::set<std::int64_t> cuts{whole.end};
  for (const std::int64_t boundary : boundaries) {
    cuts.insert({boundary / grid * grid, std::min(round_up(boundary, grid), whole.end)});
  }
  cuts.erase(whole.begin);

  const bool is_heavy = !part.body.recurs() && volume(part.box()) / whole.size() >= kMinPointsOfHeavyEdge;
  Stretches stretches;
  std::int64_t longest = 0;
  for (const std::int64_t end : cuts) {
    const Interval indices{stretches.empty() ? whole.begin : stretches.back().indices.end, end};
    const auto next_boundary = boundaries.upper_bound(indices.begin);
    const bool is_short = is_last ? indices.size() < target.lanes
                                  : indices.size() < 4 && 8 * indices.size() <= nominal_extent(part, axis) && !is_heavy;
    const bool is_edge = is_short || (next_boundary != boundaries.end() && *next_boundary < end);
    if (is_edge && !stretches.empty() && stretches.back().is_edge) {
      stretches.back().indices.end = end;
    } else {
      stretches.push_back({indices, is_edge});
    }
    if (!is_edge) longest = std::max(longest, indices.size());
  }
  return is_last && longest < kMinVectorsInRow * target.lanes ? Stretches{{whole}} : stretches;
}

std::size_t cell_count(const std::vector<Stretches>& grid) {
  std::size_t count = 1;
  for (const Stretches& stretches : grid) count = std::min(count * stretches.size(), kMaxCells + 1);
  return count;
}

std::vector<Stretches> grid_of(const Part& part, const Target& target) {
  std::vector<Stretches> grid(part.axes.size());
  for (std::size_t axis = 0; axis < grid.size(); ++axis) grid[axis] = stretches_along(part, axis, target);
  while (cell_count(grid) > kMaxCells) {
    Stretches& finest = *std::ranges::max_element(grid, {}, &Stretches::size);
    finest = {{{finest.front().indices.begin, finest.back().indices.end}}};
  }
  return grid;
}

bool is_worth_cutting(const Part& part, const Target& target) {
  const bool has_state = std::ranges::any_of(part.body.instructions, [](const Instruction& instruction) {
    return instruction.carries_state() || instruction.opcode == Opcode::Reduce;
  });
  return (target.cells_carry_state || !has_state) &&
         (part.body.recurs() || volume(part.box()) >= std::min(kMinVectors * target.lanes, target.small_points));
}

Box box_of(const CellDraft& cell) {
  Box box;
  for (const CellAxis& axis : cell.axes) box.push_back(axis.indices);
  return box;
}

/// Sends the cells with the least used codes back to the general one.
void limit_codes(std::vector<CellDraft>& cells, const Hoisted& general) {
  std::unordered_map<Code, std::int64_t, CodeHash> points;
  for (const CellDraft& cell : cells) {
    if (cell.hoisted.code != general.code) points[cell.hoisted.code] += volume(box_of(cell));
  }
  if (points.size() <= kMaxSpecialCodes) return;
  std::vector<std::int64_t> ranked;
  ranked.reserve(points.size());
  for (const auto& [code, count] : points) ranked.push_back(count);
  std::ranges::sort(ranked, std::greater{});
  for (CellDraft& cell : cells) {
    if (points[cell.hoisted.code] <= ranked[kMaxSpecialCodes]) cell.hoisted = general;
  }
}

}  // namespace

std::vector<CellDraft> cut_into_cells(const Part& part, const Target& target) {
  Hoisted general = hoist(part.body, part.accesses);
  const std::vector<Stretches> grid = is_worth_cutting(part, target) ? grid_of(part, target) : std::vector<Stretches>{};
  std::vector<CellDraft> cells(cell_count(grid), {part.axes, {}});
  if (cells.size() == 1) {
    cells[0].hoisted = std::move(general);
    return cells;
  }
  for (std::size_t index = 0; index < cells.size(); ++index) {
    CellDraft& cell = cells[index];
    bool is_edge = false;
    for (std::size_t axis = grid.size(), rest = index; axis-- > 0; rest /= grid[axis].size()) {
      const Stretch& stretch = grid[axis][rest % grid[axis].size()];
      cell.axes[axis].indices = stretch.indices;
      is_edge = is_edge || stretch.is_edge;
    }
    const std::int64_t rows = volume(box_of(cell)) / cell.axes.back().indices.size();
    const bool is_costly = rows >= kMinRowsOfCostlyEdge && !part.body.recurs();
    cell.hoisted = is_edge && !is_costly ? general : hoist(specialised(part.body, box_of(cell)), part.accesses);
    if (is_edge && 2 * cell.hoisted.code.instructions.size() > general.code.instructions.size()) cell.hoisted = general;
  }
  limit_codes(cells, general);
  return cells;
}

}  // namespace weft::engine
