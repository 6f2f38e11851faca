#include "schedule/tile_sizes.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "body_builder.h"

namespace weft::engine {
namespace {

// A row of a transposed read touches this many cache lines, and the next rows should still find them.
constexpr std::int64_t kRowOfTransposedTile = 64;

bool reads_across_rows(const Stage& stage) {
  return std::ranges::any_of(stage.parts[0].body.streams, [](const auto& stream) {
    return std::abs(stream.strides.back()) > 16 && std::ranges::find(stream.strides, 1) != stream.strides.end();
  });
}

/// The size near `wanted` that cuts the extent into even tiles, a multiple of the lanes if it has to be or can be.
std::int64_t evened(std::int64_t wanted, const SharedAxis& axis, const Target& target) {
  if (target.has_thread_blocks && !axis.is_last && wanted > 0 && wanted < axis.extent) {
    return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(wanted)));
  }
  const std::int64_t size = ceil_div(axis.extent, ceil_div(axis.extent, std::max<std::int64_t>(wanted, 1)));
  if (!axis.is_last && size < 2 * target.lanes) return size;
  const std::int64_t rounded = round_up(size, target.lanes);
  return std::min(axis.extent, rounded > wanted && rounded > target.lanes ? rounded - target.lanes : rounded);
}

}  // namespace

std::vector<std::int64_t> choose_tile_sizes(const Group& group, const std::vector<Stage>& stages,
                                            std::int64_t passed_bytes, const Target& target) {
  const Group::Member& largest =
      *std::ranges::max_element(group.members, {}, [&](const Group::Member& m) { return stages[m.stage].points(); });
  const std::int64_t points = stages[largest.stage].points();
  std::vector<std::size_t> inner_first(group.axes.size());
  std::iota(inner_first.begin(), inner_first.end(), 0);
  std::ranges::sort(inner_first, std::greater{}, [&](std::size_t axis) { return largest.axes[axis]; });

  // Budgets count positions: one position is one step along every shared axis.
  std::int64_t positions = 1;
  for (const SharedAxis& axis : group.axes) positions *= axis.extent;
  const std::int64_t tiles_wanted = std::min(target.min_tiles, ceil_div(points, target.small_points));
  std::int64_t most = ceil_div(positions, tiles_wanted);
  if (passed_bytes > 0) {
    // A margin for the alignment of each buffer.
    most = std::min(most, target.scratch_bytes * 7 / 8 / ceil_div(passed_bytes, positions));
  }
  std::int64_t good = std::min(most, target.tile_points / (points / positions));
  if (const StageAxis& last = stages[largest.stage].axes.back(); last.can_be_cut && last.block == 0) {
    const bool is_shared = std::ranges::count(largest.axes, stages[largest.stage].axes.size() - 1) > 0;
    good = std::max(good, std::min(most, target.good_columns / (is_shared ? 1 : last.extent)));
  }

  std::vector<std::int64_t> sizes(group.axes.size());
  const bool is_transposed = reads_across_rows(stages[largest.stage]) && group.axes.size() > 1;
  for (const std::size_t index : inner_first) {
    const SharedAxis& axis = group.axes[index];
    std::int64_t wanted = good;
    if (axis.is_last) {
      wanted = is_transposed ? kRowOfTransposedTile : std::min(most, std::max(good, target.good_row));
      wanted = std::max(wanted, target.min_row);
      if (is_transposed && axis.extent < std::min(most, 2 * wanted)) wanted = axis.extent;
    }
    sizes[index] = axis.block != 0 ? axis.block : evened(wanted, axis, target);
    good /= sizes[index];
    most /= sizes[index];
  }
  return sizes;
}

}  // namespace weft::engine
