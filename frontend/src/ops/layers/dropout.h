#pragma once

#include "tensor/expr.h"

namespace weft::frontend {

/// Refuses a probability outside 0 to 1.
void check_dropout(const char* op, double p);
/// True for the elements that are not dropped.
Expr survivors(const Shape& shape, double p);
/// What they are multiplied by.
double survivor_factor(double p);

}  // namespace weft::frontend
