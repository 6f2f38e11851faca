// Checks of values, which fault when the result is computed and so leave it lazy.
#pragma once

#include <engine/requirement.h>

#include "tensor/dtypes.h"
#include "tensor/expr.h"

namespace weft::frontend {

/// Zeros in int64, which fault unless the condition holds everywhere. The op's result must read them.
inline Expr zero_if_met(engine::Requirement requirement, const Expr& condition) {
  const auto number = [&](std::int64_t value) { return filled(value, DType::Int64, condition.shape()); };
  return compute(Op::CheckIndex, choose(condition, number(0), number(static_cast<std::int64_t>(requirement))),
                 number(1));
}

}  // namespace weft::frontend
