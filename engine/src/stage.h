#pragma once

#include "fusion/uses.h"

namespace weft::engine {

/// What the planner knows about a stream beyond its strides. Until hoisting, each access has a stream of its own.
struct Access {
  BufferId buffer;
  /// The points at which it may touch memory.
  Box box;
  /// For a gather: each operand is below its extent.
  std::vector<std::int64_t> index_extents = {};
};

struct Part {
  std::vector<CellAxis> axes;
  Body body;
  /// One for each stream.
  std::vector<Access> accesses;

  [[nodiscard]] Box box() const {
    Box result;
    for (const CellAxis& axis : axes) result.push_back(axis.indices);
    return result;
  }
};

struct StageAxis {
  std::int64_t extent = 1;
  bool can_be_cut = false;
  /// If not 0, position p on this axis writes exactly the elements e of the result with e / digit % extent == p.
  std::int64_t digit = 0;
  /// If not 0, the axis is reduced in blocks of this size, each a tile, whose results lie `block_stride` apart.
  std::int64_t block = 0;
  std::int64_t block_stride = 0;
};

struct StageResult {
  NodeId node = 0;
  Strides strides;
};

/// The work that stores one node: a nest before it is cut into tiles and cells, or a call (see buffers.h).
struct Stage {
  NodeId node = 0;
  std::string reason;

  std::vector<StageAxis> axes = {};
  /// One, or one for each piece.
  std::vector<Part> parts = {};
  bool has_part_per_piece = false;
  std::vector<NodeId> members = {};
  /// The nodes whose buffers it fills: its own, or those of its results that are read.
  std::vector<StageResult> results = {};
  std::int64_t result_bytes = 0;
  /// For a call: where it finds its inputs_in_memory().
  std::vector<BufferView> operands = {};
  /// For a call that is a loop: its body, and why that does not run within tiles.
  Repetition repetition = {};
  Nest::When when = Nest::When::Always;

  [[nodiscard]] bool is_call() const { return parts.empty(); }
  [[nodiscard]] std::int64_t points() const {
    std::int64_t product = 1;
    for (const StageAxis& axis : axes) product *= axis.extent;
    return product;
  }
  [[nodiscard]] bool recurs() const { return !is_call() && parts[0].body.recurs(); }
  [[nodiscard]] bool multiplies_matrices() const { return !is_call() && parts[0].body.multiplies_matrices(); }
  [[nodiscard]] std::int64_t nominal_points() const {
    return recurs() ? points() / axes[parts[0].body.sweep].extent * kNominalSteps : points();
  }
};

/// Numbers the axes of all stages: where those of each begin, and then how many there are.
inline std::vector<std::size_t> label_offsets(const std::vector<Stage>& stages) {
  std::vector<std::size_t> offsets{0};
  for (const Stage& stage : stages) offsets.push_back(offsets.back() + stage.axes.size());
  return offsets;
}

}  // namespace weft::engine
