// A loop's body can run all its steps tile by tile, with the states in that tile's cache and no waiting, if it has axes
// along which a tile needs only the same tile of every other stage, and of the states that the step before left.
//
//   alpha = (alpha[:, :, None] + w).logsumexp(1)     for each tile of rows, for each step: the peak, the sum, the log
//   u[1:-1] += u.diff(n=2), of a million             for each step, for each tile
#pragma once

#include "schedule/group_stages.h"

namespace weft::engine {

/// All stages of the body as one group, or why they cannot be. Its first inputs and outputs are its `states`.
std::variant<Group, std::string> group_for_all_steps(const IndexedGraph& body, const std::vector<Stage>& stages,
                                                     std::size_t states, const Target& target);

/// A tile of such a group is handed out once and run at every step. So it can be small, and then stays in the nearest
/// cache.
Target target_for_all_steps(Target target);

}  // namespace weft::engine
