// The tiles of matrix products on a CPU. A tile of r rows and c columns reads each element of one factor for c
// multiplications, and of the other for r. So where other nests want long rows, a product wants a square.
//
//   x @ w, of [1024, 1536]      tiles of 128 x 384, and of at least 64 x 64 wherever it fuses
//   v @ w, of [1, 576]          tiles of 1 x 16: each weight is read once anyway
#pragma once

#include "schedule/group_stages.h"

namespace weft::engine {

inline bool has_product_tiles(const Stage& stage, const Target& target) {
  return stage.multiplies_matrices() && !target.has_thread_blocks;
}

/// For each axis of the stage, the least that a tile should hold of it. All are 1 unless it has product tiles.
std::vector<std::int64_t> least_tile_sizes(const Stage& stage, const Target& target);

/// How many tiles a product of this many terms should leave. Heavy work is worth many more threads than memory feeds.
std::int64_t product_tiles_wanted(std::int64_t terms, const Target& target);

/// For a group in which this product is the largest member.
std::vector<std::int64_t> choose_product_tiles(const Group& group, const Group::Member& member, const Stage& stage,
                                               std::int64_t passed_bytes, const Target& target);

}  // namespace weft::engine
