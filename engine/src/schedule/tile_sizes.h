#pragma once

#include "schedule/group_stages.h"

namespace weft::engine {

/// A size for each shared axis of the group: tiles of about Target::tile_points, with long rows, as far as that leaves
/// enough tiles and fits `passed_bytes`, the size of what the stages hand each other at any one time, into scratch.
std::vector<std::int64_t> choose_tile_sizes(const Group& group, const std::vector<Stage>& stages,
                                            std::int64_t passed_bytes, const Target& target);

}  // namespace weft::engine
