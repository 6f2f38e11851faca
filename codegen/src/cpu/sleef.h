// Math functions as calls to SLEEF. Operands are vectors, of one register or several.
#pragma once

#include "cpu/builder.h"

namespace weft::codegen::cpu {

/// With fixes where SLEEF misses its bound.
Value* by_sleef(Builder& b, engine::Op op, ArrayRef<Value*> operands);
/// Without them.
Value* call_sleef(Builder& b, engine::Op op, ArrayRef<Value*> operands);

Value* by_registers(Builder& b, ArrayRef<Value*> operands, function_ref<Value*(ArrayRef<Value*>)> function);
/// Computes the replacement only if a lane needs it.
Value* patch(Builder& b, Value* usual, Value* where, function_ref<Value*()> replacement);
Value* in_float64(Builder& b, Value* x);

}  // namespace weft::codegen::cpu
