#include "schedule/product_tiles.h"

#include <algorithm>
#include <array>
#include <utility>

#include "body_builder.h"

namespace weft::engine {
namespace {

// A kernel takes this many rows at a time, or a few more.
constexpr std::int64_t kFewRows = 4;
// Beyond these, a larger tile saves too little to be worth the threads that it idles.
constexpr std::int64_t kGoodSide = 256;
constexpr std::int64_t kFairSide = 64;
constexpr std::int64_t kTilesOfHeavyWork = 32;
constexpr std::int64_t kTermsInHeavyTile = 1 << 20;
constexpr std::int64_t kTermsInLightTile = 1 << 18;

/// The axes along which only one factor moves.
struct Side {
  /// Innermost first.
  std::vector<std::size_t> axes;
  std::int64_t extent = 1;
  /// Of one matrix of the factor.
  std::int64_t bytes = 0;
  bool is_contiguous = false;
  /// Whether the factor or the result is contiguous along it.
  bool suits_lanes = false;
};

std::array<Side, 2> sides_of(const Stage& stage) {
  const Body& body = stage.parts[0].body;
  const auto stream_of = [&](std::size_t factor) -> const auto& {
    const Instruction* load = &body.instructions[body.instructions.back().operands[factor]];
    while (load->opcode != Opcode::Load) load = &body.instructions[load->operands[0]];
    return body.streams[load->stream];
  };
  std::array<Side, 2> sides;
  for (const std::size_t factor : {0U, 1U}) {
    Side& side = sides.at(factor);
    const Strides& strides = stream_of(factor).strides;
    side.bytes = size_of(stream_of(factor).dtype);
    for (std::size_t axis = stage.axes.size(); axis-- > 0;) {
      const bool is_own = stream_of(1 - factor).strides[axis] == 0 && (strides[axis] != 0 || factor == 0);
      if (is_own || body.axes[axis] == AxisKind::Reduced) side.bytes *= stage.axes[axis].extent;
      if (!is_own || body.axes[axis] == AxisKind::Reduced) continue;
      side.axes.push_back(axis);
      side.extent *= stage.axes[axis].extent;
      side.is_contiguous = side.is_contiguous || strides[axis] == 1;
      side.suits_lanes = side.suits_lanes || side.is_contiguous || axis + 1 == stage.axes.size();
    }
  }
  return sides;
}

/// Each tile reads its part of the other factor anew: from the L2 cache, the last-level cache or memory.
std::int64_t least_side(const Side& side, const Side& other, const Target& target) {
  const std::int64_t rows = other.bytes <= 256 << 10   ? kFewRows
                            : other.bytes <= 512 << 10 ? 32
                            : other.bytes <= 8 << 20   ? 64
                                                       : 192;
  return std::max(rows, !side.suits_lanes ? 1 : (other.extent <= kFewRows ? 2 : 4) * target.lanes);
}

class TileGrower {
 public:
  TileGrower(const Group& group, const Group::Member& member, const Stage& stage, std::int64_t passed_bytes,
             const Target& target)
      : group_(group),
        member_(member),
        stage_(stage),
        target_(target),
        sides_(sides_of(stage)),
        passed_bytes_(passed_bytes) {
    for (std::size_t shared = 0; shared < group.axes.size(); ++shared) {
      const SharedAxis& axis = group.axes[shared];
      sizes_.push_back(axis.block != 0 ? axis.block : size_for(shared, most_tiles({&axis, 1}, target)));
    }
  }

  std::vector<std::int64_t> run() && {
    for (bool has_grown = true; has_grown;) {
      const bool second_is_shorter = length_of(sides_[1]) <= length_of(sides_[0]);
      has_grown = widen(sides_.at(second_is_shorter ? 1 : 0)) || widen(sides_.at(second_is_shorter ? 0 : 1));
    }
    // Small matrices come many to a tile.
    for (std::size_t axis = stage_.axes.size(); axis-- > 0;) {
      while (stage_.points() / tile_count() < kTermsInLightTile &&
             grow(axis, product_tiles_wanted(stage_.points(), target_))) {
      }
    }
    return std::move(sizes_);
  }

 private:
  [[nodiscard]] std::size_t shared_axis(std::size_t axis) const {
    return static_cast<std::size_t>(std::ranges::find(member_.axes, axis) - member_.axes.begin());
  }

  [[nodiscard]] std::int64_t size_on(std::size_t axis) const {
    return shared_axis(axis) < sizes_.size() ? sizes_[shared_axis(axis)] : stage_.axes[axis].extent;
  }

  [[nodiscard]] std::int64_t length_of(const Side& side) const {
    std::int64_t length = 1;
    for (const std::size_t axis : side.axes) length *= size_on(axis);
    return length;
  }

  [[nodiscard]] std::int64_t tile_count() const {
    std::int64_t count = 1;
    for (std::size_t i = 0; i < sizes_.size(); ++i) count *= ceil_div(group_.axes[i].extent, sizes_[i]);
    return count;
  }

  /// About equal parts, in whole panels where lanes may run along them.
  [[nodiscard]] std::int64_t size_for(std::size_t shared, std::int64_t parts) const {
    const SharedAxis& axis = group_.axes[shared];
    const std::int64_t size = ceil_div(axis.extent, parts);
    const bool may_have_lanes = std::ranges::any_of(sides_, [&](const Side& side) {
      return !side.axes.empty() && side.axes[0] == member_.axes[shared] &&
             (side.suits_lanes || size >= 4 * target_.lanes);
    });
    const std::int64_t unit = may_have_lanes ? (size > 2 * target_.lanes ? 4 : 2) * target_.lanes
                              : axis.is_last ? target_.lanes
                                             : 1;
    return std::min(axis.extent, round_up(size, unit));
  }

  bool widen(const Side& side) {
    const auto axis =
        std::ranges::find_if(side.axes, [&](std::size_t x) { return size_on(x) < stage_.axes[x].extent; });
    // Few rows wait for memory, which serves long runs best.
    const bool streams = std::min(sides_[0].extent, sides_[1].extent) <= kFewRows;
    if (axis == side.axes.end() || length_of(side) >= (streams ? target_.good_row : kGoodSide)) return false;
    const bool is_cramped = streams ? side.is_contiguous : length_of(side) < kFairSide;
    const std::int64_t wanted = product_tiles_wanted(stage_.points(), target_);
    return grow(*axis, is_cramped ? std::min(wanted, target_.min_tiles) : wanted);
  }

  /// Halves the number of parts, if enough tiles remain and each fits the scratch.
  bool grow(std::size_t axis, std::int64_t least_tiles) {
    const std::size_t shared = shared_axis(axis);
    if (size_on(axis) == stage_.axes[axis].extent || group_.axes[shared].block != 0) return false;
    const std::int64_t parts = ceil_div(group_.axes[shared].extent, sizes_[shared]);
    const std::int64_t before = std::exchange(sizes_[shared], size_for(shared, ceil_div(parts, 2)));
    if (sizes_[shared] > before && tile_count() >= least_tiles && passed_bytes_ / tile_count() <= target_.scratch_bytes)
      return true;
    sizes_[shared] = before;
    return false;
  }

  const Group& group_;
  const Group::Member& member_;
  const Stage& stage_;
  const Target& target_;
  const std::array<Side, 2> sides_;
  const std::int64_t passed_bytes_;
  std::vector<std::int64_t> sizes_;
};

}  // namespace

std::vector<std::int64_t> least_tile_sizes(const Stage& stage, const Target& target) {
  std::vector<std::int64_t> sizes(stage.axes.size(), 1);
  if (!has_product_tiles(stage, target)) return sizes;
  const std::array<Side, 2> sides = sides_of(stage);
  for (const std::size_t factor : {0U, 1U}) {
    std::int64_t missing = least_side(sides.at(factor), sides.at(1 - factor), target);
    for (const std::size_t axis : sides.at(factor).axes) {
      sizes[axis] = std::min(missing, stage.axes[axis].extent);
      missing = ceil_div(missing, sizes[axis]);
    }
  }
  return sizes;
}

std::int64_t product_tiles_wanted(std::int64_t terms, const Target& target) {
  return std::max(std::min(target.min_tiles, ceil_div(terms, target.small_points)),
                  std::min(kTilesOfHeavyWork, terms / kTermsInHeavyTile));
}

std::vector<std::int64_t> choose_product_tiles(const Group& group, const Group::Member& member, const Stage& stage,
                                               std::int64_t passed_bytes, const Target& target) {
  return TileGrower(group, member, stage, passed_bytes, target).run();
}

}  // namespace weft::engine
