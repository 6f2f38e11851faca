#pragma once

#include "cpu/builder.h"

namespace weft::codegen::cpu {

/// The ops on reals that are more than one instruction on some target. A lane's result depends on that lane alone,
/// and is the same for a scalar. Vectors may be several times as long as usual.
Value* math_function(Builder& b, engine::Op op, ArrayRef<Value*> operands);

/// For x <= 0, and within a few ULP.
Value* log1p_of_exp(Builder& b, Value* x);

}  // namespace weft::codegen::cpu
