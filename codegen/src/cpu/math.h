#pragma once

#include "cpu/builder.h"

namespace weft::codegen::cpu {

/// The ops on reals that are more than one instruction on some target. A lane's result depends on that lane alone,
/// and is the same for a scalar.
Value* math_function(Builder& b, engine::Op op, ArrayRef<Value*> operands);

}  // namespace weft::codegen::cpu
