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

/// The work that stores one node: a nest before it is cut into tiles and cells, or a library call.
struct Stage {
  NodeId node = 0;
  std::string reason;

  std::vector<StageAxis> axes = {};
  /// One, or one for each piece.
  std::vector<Part> parts = {};
  bool has_part_per_piece = false;
  std::vector<NodeId> members = {};
  /// The nodes whose buffers it fills: its own, or those of its results that are read.
  std::vector<NodeId> results = {};

  /// For a library call.
  std::vector<BufferView> operands = {};

  [[nodiscard]] bool is_call() const { return parts.empty(); }
  [[nodiscard]] std::int64_t points() const {
    std::int64_t product = 1;
    for (const StageAxis& axis : axes) product *= axis.extent;
    return product;
  }
};

}  // namespace weft::engine
