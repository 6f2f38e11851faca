#include "schedule/cells.h"

#include <algorithm>
#include <set>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "body_builder.h"

namespace weft::engine {
namespace {

constexpr std::size_t kMaxCells = 256;
// Enough for a slab to have edges on two axes.
constexpr std::size_t kMinCellsOfSlab = 9;
// An axis with more stretches than a middle and its edges has pieces, each of which may have other edges.
constexpr std::size_t kMinSlabs = 4;
// Each code costs a compile. A few are free, and the others have to save this many instructions in a run.
constexpr std::size_t kFreeCodes = 6;
constexpr std::size_t kMaxCodes = 32;
constexpr std::int64_t kSavingWorthCompile = 1 << 16;
// With fewer vectors than this, choices cost less than another call.
constexpr std::int64_t kMinVectors = 256;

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

std::int64_t vectors_in(const Box& box, const Target& target) {
  return volume(box) / box.back().size() * ceil_div(box.back().size(), target.lanes);
}

/// Whether a shorter code for so many vectors could save enough. A loop gets the same codes for any length.
bool may_repay_compile(const Part& part, std::int64_t vectors) {
  return !part.body.recurs() && vectors >= kSavingWorthCompile / std::ssize(part.body.instructions);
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

  // A short stretch is no edge if it is heavy, as a frame of a clip is, or if most of the axis is like it.
  const std::int64_t extent = nominal_extent(part, axis);
  const bool has_edges =
      2 * std::ssize(boundaries) <= extent && !may_repay_compile(part, vectors_in(part.box(), target) / whole.size());
  Stretches stretches;
  std::int64_t longest = 0;
  for (const std::int64_t end : cuts) {
    const Interval indices{stretches.empty() ? whole.begin : stretches.back().indices.end, end};
    const auto next_boundary = boundaries.upper_bound(indices.begin);
    const bool is_short =
        is_last ? indices.size() < target.lanes : indices.size() < 4 && 8 * indices.size() <= extent && has_edges;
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

void coarsen(std::vector<Stretches>& grid, std::size_t most_cells) {
  while (cell_count(grid) > most_cells) {
    Stretches& finest = *std::ranges::max_element(grid.rbegin(), grid.rend(), {}, &Stretches::size);
    finest = {{{finest.front().indices.begin, finest.back().indices.end}}};
  }
}

/// The axis whose stretches are best cut each by itself, or kNoAxis. Only totals in memory can pass between cells that
/// do not line up.
std::size_t axis_of_slabs(const Body& body, const std::vector<Stretches>& grid) {
  const bool has_only_totals = body.sweep == kNoAxis && body.width_of(Opcode::Reduce) <= 1;
  std::size_t best = kNoAxis;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    const std::size_t count = grid[axis].size();
    if (axis != body.sweep && (body.axes[axis] == AxisKind::Parallel || has_only_totals) && count >= kMinSlabs &&
        count <= kMaxCells / kMinSlabs && count < cell_count(grid) && (best == kNoAxis || count > grid[best].size())) {
      best = axis;
    }
  }
  return best;
}

bool is_worth_cutting(const Part& part, const Target& target) {
  const bool has_state = std::ranges::any_of(part.body.instructions, [](const Instruction& instruction) {
    return instruction.carries_state() || instruction.opcode == Opcode::Reduce;
  });
  return (target.cells_carry_state || !has_state) &&
         (part.body.recurs() || volume(part.box()) >= std::min(kMinVectors * target.lanes, target.small_points));
}

class Cutter {
 public:
  Cutter(const Part& part, const Target& target) : target_(target) {
    const std::size_t whole = add_option(part, kNone, false);
    if (!is_worth_cutting(part, target)) {
      cells_.push_back({part.axes, whole});
      return;
    }
    std::vector<Stretches> grid = grid_of(part, kNoAxis);
    const std::size_t axis = axis_of_slabs(part.body, grid);
    if (axis == kNoAxis) {
      cut(part, std::move(grid), kMaxCells, whole, false);
      return;
    }
    for (const Stretch& stretch : grid[axis]) {
      Part slab = part;
      slab.axes[axis].indices = stretch.indices;
      slab.body = specialised(part.body, slab.box());
      cut(slab, grid_of(slab, axis), std::max(kMaxCells / grid[axis].size(), kMinCellsOfSlab),
          add_option(slab, whole, stretch.is_edge), stretch.is_edge);
    }
  }

  std::vector<CellDraft> cells() && {
    const std::unordered_set<Code, CodeHash> chosen = choose_codes();
    std::vector<CellDraft> drafts;
    drafts.reserve(cells_.size());
    for (auto [axes, option] : cells_) {
      while (options_[option].wider != kNone && !chosen.contains(options_[option].hoisted.code))
        option = options_[option].wider;
      drafts.push_back({std::move(axes), options_[option].hoisted});
    }
    return drafts;
  }

 private:
  static constexpr std::size_t kNone = static_cast<std::size_t>(-1);

  /// A code for a cell, a slab or the whole.
  struct Option {
    Hoisted hoisted;
    /// The option that serves if this one is not compiled.
    std::size_t wider = kNone;
    std::int64_t vectors = 0;
    bool is_edge = false;
  };

  std::size_t add_option(const Part& part, std::size_t wider, bool is_edge) {
    options_.push_back({hoist(part.body, part.accesses), wider, vectors_in(part.box(), target_), is_edge});
    return options_.size() - 1;
  }

  [[nodiscard]] std::vector<Stretches> grid_of(const Part& part, std::size_t uncut) const {
    std::vector<Stretches> grid(part.axes.size());
    for (std::size_t axis = 0; axis < grid.size(); ++axis) {
      grid[axis] = axis == uncut ? Stretches{{part.axes[axis].indices}} : stretches_along(part, axis, target_);
    }
    return grid;
  }

  void cut(const Part& part, std::vector<Stretches> grid, std::size_t most_cells, std::size_t wider, bool is_in_edge) {
    coarsen(grid, most_cells);
    const std::size_t count = cell_count(grid);
    for (std::size_t index = 0; index < count; ++index) {
      Part cell{part.axes, {}, {}};
      bool is_edge = is_in_edge;
      for (std::size_t axis = grid.size(), rest = index; axis-- > 0; rest /= grid[axis].size()) {
        const Stretch& stretch = grid[axis][rest % grid[axis].size()];
        cell.axes[axis].indices = stretch.indices;
        is_edge = is_edge || stretch.is_edge;
      }
      const bool has_own = count > 1 && (!is_edge || may_repay_compile(part, vectors_in(cell.box(), target_)));
      cells_.emplace_back(
          cell.axes,
          has_own ? add_option({cell.axes, specialised(part.body, cell.box()), part.accesses}, wider, is_edge) : wider);
    }
  }

  [[nodiscard]] std::unordered_set<Code, CodeHash> choose_codes() const {
    struct Gain {
      const Code* code;
      double saving = 0;
      bool is_edge = true;
    };
    std::vector<Gain> gains;
    std::unordered_map<Code, std::size_t, CodeHash> positions;
    for (const auto& [hoisted, wider, vectors, is_edge] : std::span(options_).subspan(1)) {
      const auto [found, is_new] = positions.try_emplace(hoisted.code, gains.size());
      Gain& gain = is_new ? gains.emplace_back(Gain{&hoisted.code}) : gains[found->second];
      const auto fewer = std::ssize(options_[wider].hoisted.code.instructions) - std::ssize(hoisted.code.instructions);
      gain.saving += static_cast<double>(vectors) * static_cast<double>(fewer);
      gain.is_edge = gain.is_edge && is_edge;
    }
    std::ranges::sort(gains, std::greater{}, &Gain::saving);
    std::unordered_set<Code, CodeHash> chosen;
    for (const Gain& gain : gains) {
      if (gain.saving >= kSavingWorthCompile ? chosen.size() < kMaxCodes : !gain.is_edge && chosen.size() < kFreeCodes)
        chosen.insert(*gain.code);
    }
    return chosen;
  }

  const Target& target_;
  /// The first is that of the whole.
  std::vector<Option> options_;
  /// Each with its option.
  std::vector<std::pair<std::vector<CellAxis>, std::size_t>> cells_;
};

}  // namespace

std::vector<CellDraft> cut_into_cells(const Part& part, const Target& target) { return Cutter(part, target).cells(); }

}  // namespace weft::engine
