#pragma once

#include <codegen/cpu.h>

namespace weft::codegen::cpu {

/// Frame::state is an array of blocks, row-major over the axes other than the sweep. A block holds all the states of
/// one vector of points, or of one row if the last axis is the sweep.
struct StateLayout {
  StateLayout(const engine::Code& code, Isa isa);

  /// Where in a block each Scan, Delay and Recall keeps its values, one after another. A Keep shares its Recall's.
  std::vector<std::int64_t> offsets;
  std::int64_t block_bytes = 0;
};

}  // namespace weft::codegen::cpu
