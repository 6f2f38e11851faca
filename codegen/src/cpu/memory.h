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
/// Writes vector k to the lanes' addresses plus k. If there are several, the stride is their number. If it is 0,
/// there is only the first lane.
void store(Builder& b, const Access& access, ArrayRef<Value*> vectors);

/// The lanes of the vectors, taking turns.
Value* interleave(Builder& b, ArrayRef<Value*> vectors);

}  // namespace weft::codegen::cpu
