// Fusion in cache. Stages share a kernel if they have axes in common along which a tile of one needs only the same
// tile of another, and enough tiles remain to keep the device busy.
//
//   peak = x.amax(1); e = exp(x - peak); e / e.sum(1)      for each tile of rows: peak, then e, then the sum, then out
#pragma once

#include "stage.h"

namespace weft::engine {

/// An axis that all the stages of a group have.
struct SharedAxis {
  std::int64_t extent = 1;
  /// If not 0, the size that its tiles must have.
  std::int64_t block = 0;
  /// Whether lanes run along it in a stage that has a fair share of the work.
  bool is_last = false;
  /// A matrix product would be slow on smaller tiles.
  std::int64_t least = 1;
  /// And on tiles smaller than this, a stage that has a fair share of the work would touch memory in scraps.
  std::int64_t run = 1;
};

/// One kernel, or one library call.
struct Group {
  struct Member {
    std::size_t stage = 0;
    /// Its own axis for each shared one.
    std::vector<std::size_t> axes;
  };
  /// Writers before readers.
  std::vector<Member> members;
  std::vector<SharedAxis> axes;
  /// Why it is apart from the groups that read its results.
  std::string reason;
};

/// The groups, in an order in which they can run.
std::vector<Group> group_stages(const IndexedGraph& graph, const std::vector<Stage>& stages, const Target& target);

/// How many tiles the axes allow.
std::int64_t most_tiles(std::span<const SharedAxis> axes, const Target& target);

}  // namespace weft::engine
