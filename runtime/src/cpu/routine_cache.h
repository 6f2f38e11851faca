#pragma once

#include <span>

#include "cpu/linker.h"

namespace weft::runtime::cpu {

struct CachedRoutine {
  std::shared_ptr<const LinkedRoutine> routine;
  /// Whether no cache had it.
  bool was_compiled = false;
};

/// From memory, else from disk, else from the compiler, which takes them in parallel.
std::vector<CachedRoutine> obtain_routines(std::span<const codegen::cpu::Source> sources);

}  // namespace weft::runtime::cpu
