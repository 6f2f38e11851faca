// A slab of a buffer is the set of elements e with the same e / digit % extent. If a nest writes slab p at position p
// of an axis, and another reads only slab p at position p of one of its own, both can run on the same tile.
#pragma once

#include "body_builder.h"
#include "stage.h"

namespace weft::engine {

/// The reader's axis that has the extent of the written one, and on whose position p the load stays within slab p, or
/// kNoAxis.
std::size_t axis_in_step(const StageAxis& written, const Stage& reader, const Part& part, const Instruction& load);

/// Readdresses an access that keeps step for a buffer that has room for only `kept` slabs. Position p still goes to
/// slab p, so the pointer has to move back for each tile.
void keep_slabs(Part& part, Instruction& access, std::int64_t digit, std::int64_t extent, std::int64_t kept);

}  // namespace weft::engine
