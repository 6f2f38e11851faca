#pragma once

#include <codegen/cpu.h>

namespace llvm {
class Module;
}

namespace weft::codegen::cpu {

/// Adds the function kRoutineName to the module, for a source that walks columns.
void emit_column_walk(const Source& source, llvm::Module& module);

}  // namespace weft::codegen::cpu
