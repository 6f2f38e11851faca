#include "fold_widths.h"

#include <algorithm>
#include <bit>

#include "thread_blocks.h"

namespace weft::engine {
namespace {

// A team of threads should take about this many rounds, so that joining its states is a small part of the work.
constexpr std::int64_t kRoundsOfTeam = 8;

std::int64_t power_above(std::int64_t n) { return static_cast<std::int64_t>(std::bit_ceil(std::uint64_t(n))); }

/// Each fold has `terms` terms, in rows of `length` along `axis`, which is the last that it walks.
std::int64_t width_for(const Shape& shape, std::size_t axis, std::int64_t length, std::int64_t terms,
                       const Target& target) {
  if (terms <= kShortAxis) return 1;
  if (columns_after(shape, axis) > kShortAxis) {
    const bool has_rows = element_count(shape) / terms >= target.enough_rows;
    return has_rows || length < 2 * target.lanes ? 1 : target.lanes;
  }
  if (!target.has_thread_blocks) return target.lanes;
  const std::int64_t wanted = std::max(2 * target.lanes, std::min(terms, target.tile_points) / kRoundsOfTeam);
  return power_above(std::max(kMaxLag, std::min(length, wanted)));
}

/// A scan cannot be cut along its axis as a reduction can. So where whole rows of columns make too few blocks, each
/// block takes fewer, and has more of its threads along the axis.
std::int64_t width_for_few_columns(std::int64_t columns, std::int64_t length, const Target& target) {
  std::int64_t width = target.lanes;
  for (std::int64_t row = target.min_row; row / 2 >= kLeastColumns && 4 * width <= length; row /= 2) {
    if (columns / row >= tiles_to_fill(target)) break;
    width *= 2;
  }
  return width;
}

}  // namespace

std::int64_t fold_width(const Node& node, const Target& target) {
  if (const auto* scan = node.as<Scan>(); scan != nullptr && rounds(scan->combiner, node.dtype)) {
    const std::int64_t length = node.shape[scan->axis];
    const std::int64_t width = width_for(node.shape, scan->axis, length, length, target);
    const bool has_team = target.has_thread_blocks && width > 1 && columns_after(node.shape, scan->axis) > kShortAxis;
    return has_team ? width_for_few_columns(element_count(node.shape) / length, length, target) : width;
  }
  const auto* reduce = node.as<Reduce>();
  if (reduce == nullptr || !rounds(reduce->combiner, node.dtype)) return 0;
  if (reduce->combiner == Combiner::Dot) return 1;
  std::size_t axis = node.rank() - 1;
  while (axis > 0 && reduce->blocks[axis] == 1) --axis;
  const bool cuts_between_lanes = node.shape[axis] > 1 && reduce->blocks[axis] % target.lanes != 0;
  if (cuts_between_lanes) return 1;
  return width_for(node.inputs[0]->shape, axis, reduce->blocks[axis], element_count(reduce->blocks), target);
}

bool rounds(Combiner combiner, DType dtype) {
  return is_floating(dtype) && combiner != Combiner::Max && combiner != Combiner::Min;
}

std::int64_t columns_after(const Shape& shape, std::size_t axis) {
  return element_count(std::span(shape).subspan(axis + 1));
}

}  // namespace weft::engine
