// Whether computing a node at each of its uses would repeat too much work, and how delays can avoid that.
//
//   y = exp(x); y[1:] - y[:-1]     one use of y at [i + 1], and one that follows it a step behind
#pragma once

#include <engine/plan.h>

#include "fusion/uses.h"

namespace weft::engine {

/// Roughly how many instructions it takes to compute one element of each node from memory.
std::vector<std::int64_t> estimate_costs(const IndexedGraph& graph, const std::vector<bool>& is_stored);

/// A use as it would be if the node were inlined, with the uses that would take their value from it.
struct Leader {
  struct Follower {
    UseId use;
    std::int64_t lag;
  };
  UseId use;
  Box needed;
  std::vector<Follower> followers = {};
};

bool is_cheap_to_repeat(std::span<const Leader> leaders, const std::vector<Use>& uses, std::int64_t cost);

/// Whether a piecewise node is read through a window of many taps, in planes that fit the cache and have short rows.
/// Much of such a row is edge, where each tap would choose its piece. A copy makes that choice once.
bool suits_a_padded_copy(const Node& node, std::span<const Leader> leaders, const std::vector<Use>& uses,
                         const Target& target);

/// Lets leaders of one body follow others that are up to kMaxLag steps ahead along the sweep.
std::vector<Leader> share_along(Sweep sweep, std::span<const Leader> leaders, const std::vector<Use>& uses);

}  // namespace weft::engine
