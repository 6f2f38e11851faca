#pragma once

#include <codegen/cpu.h>

namespace weft::runtime::cpu {

/// The widest that the processor has, unless $WEFT_CPU_TARGET names a narrower one.
codegen::cpu::Isa chosen_isa();

}  // namespace weft::runtime::cpu
