#pragma once

#include "cpu/routine_cache.h"
#include "cpu/task.h"
#include "cpu/tuning.h"

namespace weft::runtime::cpu {

/// `sources` and `routines` are those of the whole plan. Only the routines need to outlive the call.
std::unique_ptr<Task> make_kernel_task(engine::Kernel kernel, std::vector<TunedCell> cells,
                                       std::span<const codegen::cpu::Source> sources,
                                       std::span<const CachedRoutine> routines);

}  // namespace weft::runtime::cpu
