// Numbers that change with the round. Each gives the bits that Python's arithmetic would, in every round.
#pragma once

#include "program/rolling/round.h"

namespace weft::frontend {

/// Plain or varying.
bool is_float(const Value& value);
/// Of rank 0, in bool, int64 or float64.
Tensor tensor_of_number(const Value& number, Round& round);
/// The same, as an operand that promotes as a number does.
Tensor operand_of_number(const Value& number, Round& round);
/// The least and the greatest value of a number, or further out.
std::pair<double, double> bounds_of(const Value& number, const Round& round);

/// A Python op on numbers, of which some vary. Throws weft::Error unless it is exact and cannot fail in any round.
Value compute_varying(std::string_view op, std::span<const Value> numbers, Round& round);

}  // namespace weft::frontend
