#pragma once

#include "cpu/builder.h"

namespace weft::codegen::cpu {

using Instruction = engine::BasicInstruction<engine::Parameter>;

/// What is known at one place in the loops: at a point of the outer axes, or at one vector of points.
struct Point {
  /// One for each loop around it. On the last axis, that of the first lane.
  Values indices = {};
  Value* mask = nullptr;
  /// Whether the reductions have no value yet.
  Value* is_first = nullptr;
  /// For each instruction, its value, and the same as a vector.
  std::vector<Value*> values;
  std::vector<Value*> vectors;
};

inline Value* guard_of(const Instruction& instruction, const Point& at) {
  return instruction.guard == engine::kNoGuard ? nullptr : at.values[instruction.guard];
}

}  // namespace weft::codegen::cpu
