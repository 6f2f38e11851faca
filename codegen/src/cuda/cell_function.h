#pragma once

#include "cuda/schedule.h"
#include "cuda/source_writer.h"

namespace weft::codegen::cuda {

/// How many arguments a cell's record holds: all that the code reads, and at least one.
std::size_t argument_count(const engine::Code& code);

/// Writes the struct `CellN` for a cell's record, and the overload of `run` that computes one tile's part of it.
void write_cell_function(const engine::Code& code, const Mapping& mapping, std::size_t number, SourceWriter& out);

}  // namespace weft::codegen::cuda
