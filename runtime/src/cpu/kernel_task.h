#pragma once

#include <codegen/cpu.h>

#include "cpu/task.h"

namespace weft::runtime::cpu {

/// There is one routine for each cell, nest after nest. The codes need not outlive the call.
std::unique_ptr<Task> make_kernel_task(engine::Kernel kernel, std::span<const codegen::cpu::Routine> routines,
                                       std::span<const engine::Code> codes, codegen::cpu::Isa isa);

}  // namespace weft::runtime::cpu
