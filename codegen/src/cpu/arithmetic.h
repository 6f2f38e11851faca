#pragma once

#include "cpu/builder.h"

namespace weft::codegen::cpu {

/// Where an op reports a fault, and which lanes may raise one.
struct FaultScope {
  Value* fault = nullptr;
  Value* mask = nullptr;
};

Value* cast(Builder& b, Value* x, DType from, DType to);

/// Any op but Cast. The operands have `dtype`, and are all scalars or all vectors.
Value* compute(Builder& b, engine::Op op, DType dtype, ArrayRef<Value*> operands, const FaultScope& scope = {});

/// Opcode::OneNan.
Value* one_nan(Builder& b, Value* x, DType dtype);

}  // namespace weft::codegen::cpu
