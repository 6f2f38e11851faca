#pragma once

#include <codegen/cpu.h>
#include <engine/plan.h>

namespace weft::runtime::cpu {

/// What to compile for a plan. A code may be needed both with and without uncached stores.
struct Sources {
  Sources(const engine::Plan& plan, codegen::cpu::Isa isa);

  std::vector<codegen::cpu::Source> distinct;
  /// For each step, the position of each cell's source, nest after nest.
  std::vector<std::vector<std::size_t>> of_step;
};

}  // namespace weft::runtime::cpu
