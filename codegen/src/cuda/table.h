// Lays out a kernel's sizes, offsets, scalars and pointers as the structs of device/tiles.cuh.
#pragma once

#include "cuda/schedule.h"

namespace weft::codegen::cuda {

/// Even, so that the header fills whole words; and the same for most kernels, so that they share their code.
std::size_t tile_rank(const engine::Kernel& kernel);

/// A Header, and then the record of each cell.
Table direct_table(const engine::KernelPlan& plan, const engine::Kernel& kernel, const Schedule& schedule);
/// A Directory and all that it points to.
Table searched_table(const engine::KernelPlan& plan, const engine::Kernel& kernel, const Schedule& schedule);

}  // namespace weft::codegen::cuda
