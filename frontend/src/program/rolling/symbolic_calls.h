// Runs a statement that reads a symbol (symbols.h). An op that this does not know gets plain values or none, so what it
// leaves out can only keep a loop unrolled.
#pragma once

#include <frontend/program.h>

#include "program/rolling/round.h"

namespace weft::frontend {

/// `round` is null outside loops.
Value symbolic_value(const Argument& argument, const Expression::Resolver& resolve, Round* round);
bool needs_symbols(const Statement& call, const Expression::Resolver& resolve, const Round* round);
Value call_with_symbols(const Statement& call, const Expression::Resolver& resolve, Round* round, Device device);

}  // namespace weft::frontend
