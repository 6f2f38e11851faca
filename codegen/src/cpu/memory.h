// Loads and stores of lanes. Values have their stored type here. No lane outside the mask touches memory, and
// nothing is touched before the first lane or after the last.
#pragma once

#include "cpu/builder.h"

namespace weft::codegen::cpu {

/// Lane k lies `k * stride + offsets[k]` elements from the address.
struct Access {
  Type* element = nullptr;
  Value* address = nullptr;
  Value* stride = nullptr;
  Value* offsets = nullptr;
  Value* mask = nullptr;
};

/// Gives a scalar if all lanes have one address, and zeros outside the mask.
Value* load(Builder& b, const Access& access);
/// Each lane reads a run of consecutive elements from its address, and keeps the `wanted` one. LLVM merges the reads of
/// the loads that share a run. Either the runs leave no gaps, or they have no mask and up to kLongestRun elements.
Value* load_from_runs(Builder& b, const Access& access, unsigned length, unsigned wanted);
/// Writes vector k to the lanes' addresses plus k. If there are several, the stride is their number or not a constant.
/// If it is 0, there is only the first lane.
void store(Builder& b, const Access& access, ArrayRef<Value*> vectors);

/// The lanes of the vectors, taking turns.
Value* interleave(Builder& b, ArrayRef<Value*> vectors);

}  // namespace weft::codegen::cpu
