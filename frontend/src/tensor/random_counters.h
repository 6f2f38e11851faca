// Where the process stands in its sequence of random numbers. The nth number is a hash of the nth counter.
#pragma once

#include "tensor/expr.h"

namespace weft::frontend {

/// The next `count` counters, in int64. In a traced function they follow a start that each run supplies.
Expr take_counters(std::int64_t count);
/// Passes over `draws` counters for each of a loop's steps, and gives where each step's start.
Expr take_starts(std::int64_t steps, std::uint64_t draws);

/// Passes over `count` counters, and returns where they start.
std::uint64_t take_start(std::uint64_t count);

}  // namespace weft::frontend
