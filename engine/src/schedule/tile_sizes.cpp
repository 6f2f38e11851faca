// Sizes are counted in positions. A position is one step along every shared axis, with all that the stages do there on
// their other axes. A tile gets a budget of positions, and the axes spend it from the innermost outwards, since what
// is contiguous gains most from being long.
//
//   x.softmax(1), of [4096, 512]    a position is a row of 512 points, so 16,384 points a tile make 32 rows
//   x.sum(0), of [4096, 8192]       a position is a column of 4,096 points. That would make 4 columns, but the
//                                   lanes run across them, so a tile takes a good row of 1,024
#include "schedule/tile_sizes.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "body_builder.h"
#include "schedule/product_tiles.h"
#include "thread_blocks.h"

namespace weft::engine {
namespace {

// A row of a transposed read touches this many cache lines, and the next rows should still find them.
constexpr std::int64_t kRowOfTransposedTile = 64;
// Beyond this stride, each float32 of a row lies in a cache line of its own.
constexpr std::int64_t kElementsInLine = 16;
constexpr std::int64_t kRunsInGoodRow = 4;

struct Budget {
  /// Enough work to hide the cost of starting a tile, and little enough to stay in the cache. Long rows may exceed it.
  std::int64_t good = 0;
  /// More would leave threads idle, or overfill the scratch. Only the least row exceeds it.
  std::int64_t most = 0;
};

Budget budget_for(const Group& group, const Group::Member& largest, const Stage& stage, std::int64_t passed_bytes,
                  const Target& target) {
  std::int64_t positions = 1;
  for (const SharedAxis& axis : group.axes) positions *= axis.extent;
  // Smaller tiles cost more to hand out than their parallelism gains.
  const std::int64_t least_points = std::min(target.least_tile_points, target.small_points);
  // A thread does all the unrolled copies of its point.
  const std::int64_t copies =
      target.has_thread_blocks ? std::ranges::count_if(stage.parts[0].body.instructions, &Instruction::writes) : 1;
  const std::int64_t tiles_wanted = std::min(
      target.min_tiles, ceil_div(stage.nominal_points(), ceil_div(least_points, std::max<std::int64_t>(copies, 1))));
  std::int64_t most = ceil_div(positions, tiles_wanted);
  if (passed_bytes > 0) {
    // The last eighth is for the gaps that align each buffer.
    most = std::min(most, target.scratch_bytes * 7 / 8 / ceil_div(passed_bytes, positions));
  }
  std::int64_t good = target.tile_points / (stage.nominal_points() / positions);
  // A loop walks all of its tile at each step, so that is what the prefetchers see.
  if (stage.recurs() && !target.has_thread_blocks) good = std::max(good, target.good_row);
  // Where a thread takes each column, deep columns alone would fill the budget and leave most threads without one.
  if (const StageAxis& last = stage.axes.back(); last.can_be_cut && last.block == 0) {
    const bool is_shared = std::ranges::count(largest.axes, stage.axes.size() - 1) > 0;
    good = std::max(good, target.good_columns / (is_shared ? 1 : last.extent));
  }
  good = std::min(good, most);
  // A reduction's blocks are fixed, so they come off the limit before an inner axis can spend it.
  for (const SharedAxis& axis : group.axes) most /= std::max<std::int64_t>(axis.block, 1);
  return {good, most};
}

/// A block's threads that lie along a wide fold leave few for its columns (see fold_widths.cpp).
std::int64_t least_row(const Stage& stage, const Target& target) {
  const Body& body = stage.parts[0].body;
  const std::int64_t width = std::max(body.width_of(Opcode::Scan), body.width_of(Opcode::Reduce));
  return target.has_thread_blocks && width > target.lanes
             ? std::max(target.min_row * target.lanes / width, kLeastColumns)
             : target.min_row;
}

bool reads_across_rows(const Stage& stage) {
  return std::ranges::any_of(stage.parts[0].body.streams, [](const auto& stream) {
    return std::abs(stream.strides.back()) > kElementsInLine &&
           std::ranges::any_of(stream.strides, [](std::int64_t stride) { return std::abs(stride) == 1; });
  });
}

/// For an axis that holds the lanes. Prefetchers need long rows, except where a read is transposed: there a tile has
/// to be near to square, and is not cut at all if that would only leave a stub.
std::int64_t wanted_row(const SharedAxis& axis, Budget left, std::int64_t least, bool is_transposed,
                        const Target& target) {
  const std::int64_t wanted =
      std::max(least, is_transposed ? kRowOfTransposedTile : std::min(left.most, std::max(left.good, target.good_row)));
  return is_transposed && axis.extent < std::min(left.most, 2 * wanted) ? axis.extent : wanted;
}

/// SharedAxis::run, as far as that leaves work for a second thread.
std::vector<std::int64_t> runs_of(const std::vector<SharedAxis>& axes, const Target& target) {
  std::vector<std::int64_t> runs;
  runs.reserve(axes.size());
  bool is_one_tile = most_tiles(axes, target) == 1;
  for (const SharedAxis& axis : axes) {
    runs.push_back(axis.block != 0 ? 1 : std::min(axis.run, axis.extent));
    if (runs.back() > 1 && std::exchange(is_one_tile, false)) runs.back() = ceil_div(runs.back(), 2);
  }
  return runs;
}

/// The size near `wanted` that suits the axis.
std::int64_t evened(std::int64_t wanted, const SharedAxis& axis, const Target& target) {
  // A block has a power of two of threads, and so shares out a power of two of rows with none left over.
  if (target.has_thread_blocks && (!axis.is_last || wanted < target.lanes) && wanted > 0 && wanted < axis.extent) {
    return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(wanted)));
  }
  // As many tiles as `wanted` makes, but all of one size, so that no thread ends early.
  const std::int64_t size = ceil_div(axis.extent, ceil_div(axis.extent, std::max<std::int64_t>(wanted, 1)));
  if (size == axis.extent) return size;
  // Whole vectors are a must for lanes. Another axis may hold those of a minor stage, so it gets them where that
  // changes its size by less than half, or where it may merge with short rows, which then fill their vectors.
  const bool has_short_rows = axis.run >= target.lanes && size > target.lanes / 2;
  if (!axis.is_last && size < 2 * target.lanes && !has_short_rows) return size;
  const std::int64_t rounded = round_up(size, target.lanes);
  const bool is_over_budget = rounded > wanted && rounded > target.lanes;
  return std::min(axis.extent, is_over_budget ? rounded - target.lanes : rounded);
}

}  // namespace

std::vector<std::int64_t> choose_tile_sizes(const Group& group, const std::vector<Stage>& stages,
                                            std::int64_t passed_bytes, const Target& target) {
  // The largest stage takes most of the time, so tiles are made for it.
  const Group::Member& largest = *std::ranges::max_element(
      group.members, {}, [&](const Group::Member& m) { return stages[m.stage].nominal_points(); });
  if (has_product_tiles(stages[largest.stage], target)) {
    return choose_product_tiles(group, largest, stages[largest.stage], passed_bytes, target);
  }
  std::vector<std::size_t> inner_first(group.axes.size());
  std::iota(inner_first.begin(), inner_first.end(), 0);
  std::ranges::sort(inner_first, std::greater{}, [&](std::size_t axis) { return largest.axes[axis]; });

  Budget left = budget_for(group, largest, stages[largest.stage], passed_bytes, target);
  const bool is_transposed = reads_across_rows(stages[largest.stage]) && group.axes.size() > 1;
  const std::int64_t least = least_row(stages[largest.stage], target);
  // The axes that lie close in memory take their runs first, wherever they stand among the loops.
  std::vector<std::int64_t> sizes = runs_of(group.axes, target);
  for (const std::int64_t run : sizes) left = {left.good / run, left.most / run};
  for (const std::size_t index : inner_first) {
    const SharedAxis& axis = group.axes[index];
    const std::int64_t run = sizes[index];
    if (run > 1) left = {std::max<std::int64_t>(left.good, 1) * run, std::max<std::int64_t>(left.most, 1) * run};
    // Short rows that follow each other count as one long row, which prefetchers need.
    const std::int64_t good = run > 1 && !is_transposed ? std::max(left.good, kRunsInGoodRow * run) : left.good;
    const std::int64_t wanted = std::max(
        axis.least, axis.is_last ? wanted_row(axis, left, least, is_transposed, target) : std::min(good, left.most));
    // A reduction's blocks decide how it rounds, so nothing here may change them.
    sizes[index] = axis.block != 0 ? axis.block : evened(wanted, axis, target);
    left = {left.good / sizes[index], axis.block != 0 ? left.most : left.most / sizes[index]};
  }
  return sizes;
}

}  // namespace weft::engine
