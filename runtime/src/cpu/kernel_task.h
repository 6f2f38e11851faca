#pragma once

#include "cpu/routine_cache.h"
#include "cpu/task.h"
#include "cpu/tuning.h"

namespace weft::runtime::cpu {

/// `sources` and `routines` are those of the whole plan. Only the routines need to outlive the call. If the
/// kernel is the body of a `loop` that runs within tiles, the task runs all its steps, on the buffers around the loop.
std::unique_ptr<Task> make_kernel_task(engine::Kernel kernel, std::vector<TunedCell> cells,
                                       std::span<const codegen::cpu::Source> sources,
                                       std::span<const CachedRoutine> routines, const engine::Repetition* loop);

}  // namespace weft::runtime::cpu
