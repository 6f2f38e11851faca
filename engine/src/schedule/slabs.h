// A slab of a buffer is the set of elements e with the same e / digit % extent. If a nest writes slab p at position p
// of an axis, and another reads only slab p at position p of one of its own, both can run on the same tile.
#pragma once

#include "body_builder.h"
#include "stage.h"

namespace weft::engine {

/// The reader's axis that has the extent of the written one, and on whose position p the load stays within slab p, or
/// kNoAxis.
std::size_t axis_in_step(const StageAxis& written, const Stage& reader, const Part& part, const Instruction& load);

using PartAccess = std::pair<Part*, Instruction*>;

/// Readdresses accesses that keep step with these axes of a writer, for a buffer that has room for one tile. Position p
/// still goes to slab p, so the pointers have to move back for each tile. Returns how far, in elements, for each axis.
std::vector<std::int64_t> shrink_to_tile(std::span<const PartAccess> accesses, const Stage& writer,
                                         std::span<const std::size_t> axes, std::span<const std::int64_t> tile_sizes);

}  // namespace weft::engine
