#include "cpu/host.h"

#include <engine/check.h>

#include <cstdlib>

namespace weft::runtime::cpu {
namespace {

using codegen::cpu::Isa;

Isa widest_isa() {
  __builtin_cpu_init();  // A global's constructor may get here first.
  if (__builtin_cpu_supports("x86-64-v4")) return Isa::Avx512;
  return __builtin_cpu_supports("x86-64-v3") ? Isa::Avx2 : Isa::Sse2;
}

}  // namespace

Isa chosen_isa() {
  const Isa widest = widest_isa();
  const char* name = std::getenv("WEFT_CPU_TARGET");
  if (name == nullptr || *name == '\0') return widest;
  for (const Isa isa : {Isa::Sse2, Isa::Avx2, Isa::Avx512}) {
    if (name != name_of(isa)) continue;
    if (isa > widest) fail("WEFT_CPU_TARGET is {}, but this processor has only {}", name, name_of(widest));
    return isa;
  }
  fail("WEFT_CPU_TARGET must be sse2, avx2 or avx512, but it is '{}'", name);
}

}  // namespace weft::runtime::cpu
