// What several passes need to know of a target that has thread blocks.
#pragma once

#include <engine/plan.h>

namespace weft::engine {

/// A block takes at least this many columns, which are 16 bytes of float32.
constexpr std::int64_t kLeastColumns = 4;

/// Target::min_tiles gives each multiprocessor about three. Where more would cost bandwidth or launches, one must do.
inline std::int64_t tiles_to_fill(const Target& target) { return target.min_tiles / 3; }

}  // namespace weft::engine
