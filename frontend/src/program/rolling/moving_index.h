// Reading and writing at places that move with the round.
#pragma once

#include <frontend/index.h>

#include "program/rolling/round.h"

namespace weft::frontend {

/// What stands between two commas of an index. Its integers may vary.
struct Term {
  enum class Kind : std::uint8_t { Value, Ellipsis, Slice };
  Kind kind = Kind::Value;
  /// For a slice, this is its start.
  Value value = {};
  Value end = {};
  Value step = {};
};

/// `round` is null outside loops, where no name stands for a varying number.
std::vector<Term> terms_of(const Expression& index, const Expression::Resolver& resolve, Round* round);

/// Whether it is an index that only the running loop knows: an integer that varies, or such a tensor of rank 0.
bool is_moving_position(const Value& value, const Round& round);
/// Wraps a negative position, and throws weft::Error for one out of range.
Linear moving_position(const Linear& index, const Linear& size, Round* round);

/// The subject is a tensor or a Sliding.
std::vector<Linear> sizes_of(const Value& subject);
Tensor read_moving(const Value& subject, std::span<const Term> index, Round& round);
void write_moving(const Value& subject, std::span<const Term> index, const Operand& value, Round& round);

}  // namespace weft::frontend
