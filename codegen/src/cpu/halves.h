// A vector of float64 takes two registers. Joining them to round it and parting them to widen it again are shuffles,
// which compete with the conversions for one port. So the float32 work between two scans stays in halves:
//
//   widen(x * round(sum))  ->  widen(x.low * round(sum.low)), widen(x.high * round(sum.high))
#pragma once

#include "cpu/builder.h"

namespace weft::codegen::cpu {

void keep_in_halves(llvm::Function& function, Isa isa);

}  // namespace weft::codegen::cpu
