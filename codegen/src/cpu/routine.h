#pragma once

#include <codegen/cpu.h>

namespace llvm {
class Module;
}

namespace weft::codegen::cpu {

/// Adds the function kRoutineName to the module.
void emit_routine(const Source& source, llvm::Module& module);

}  // namespace weft::codegen::cpu
