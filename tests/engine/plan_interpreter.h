#pragma once

#include <engine/plan.h>

namespace weft::testing {

using Buffer = std::vector<std::int64_t>;

/// Runs the kernels of a plan on int64 tensors one point at a time, exactly as plan.h and loop_ir.h describe them, so
/// that the planner can be tested on any Target without compiling. Whatever they leave unspecified is made hostile:
/// tiles run backwards, fresh memory and unguarded values are junk, and an access out of bounds throws.
void interpret(const engine::KernelPlan& plan, const engine::Target& target, std::vector<Buffer> inputs,
               std::vector<Buffer>& outputs);

}  // namespace weft::testing
