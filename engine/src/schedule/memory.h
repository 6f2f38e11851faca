#pragma once

#include "schedule/group_stages.h"

namespace weft::engine {

/// Where the result of a stage lives.
struct Home {
  Location location;
  /// For scratch, in elements: how far its pointers move for a step along each shared axis of the group.
  std::vector<std::int64_t> tile_strides = {};
  bool is_read_in_own_group = false;
  /// See Pointer.
  std::int64_t odd_bytes = 0;
};

struct GroupMemory {
  /// For each shared axis.
  std::vector<std::int64_t> tile_sizes;
  std::int64_t scratch_bytes = 0;
  /// For a loop: where the workspace of its body begins.
  Location workspace;
};

struct MemoryPlan {
  std::unordered_map<NodeId, Home> homes;
  std::vector<GroupMemory> groups;
  std::int64_t workspace_bytes = 0;

  [[nodiscard]] Location locate(BufferId buffer) const;
};

/// Sizes the tiles and finds a home for each result: its output, scratch if only its own group reads it, or else the
/// workspace. Accesses to scratch are readdressed for buffers that hold one tile. Tiles are made small enough to
/// leave room there for their share of `held_bytes`.
MemoryPlan plan_memory(const IndexedGraph& graph, const std::vector<Location>& outputs,
                       const std::vector<Group>& groups, std::vector<Stage>& stages, const Target& target,
                       std::int64_t held_bytes);

}  // namespace weft::engine
