#pragma once

#include <codegen/cpu.h>

#include "cpu/task.h"

namespace weft::runtime::cpu {

/// All the steps of a plan, compiled. They take turns with one scratch.
std::unique_ptr<Task> make_plan_task(engine::KernelPlan plan, codegen::cpu::Isa isa);

}  // namespace weft::runtime::cpu
