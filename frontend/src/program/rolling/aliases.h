// A loop's states and outputs are values, but the tensors that they stand for are objects, which may alias one another.
// These checks prove that no write can show the difference.
#pragma once

#include "program/rolling/loop_names.h"
#include "program/rolling/round.h"

namespace weft::frontend {

/// A tensor that a round leaves behind: as a state, or as an item that it has appended, which has only `next`.
struct CarriedTensor {
  const std::string* name = nullptr;
  Tensor next;
  Round::State state = {};
  /// Nothing else led to it before the first round.
  bool starts_unshared = false;
  /// It stands for one of the last items of a list that grows.
  bool is_in_list = false;
};

/// Throws weft::Error if a write, in the loop or after it, could miss an alias. Returns how many plain rounds after the
/// loop's steps give the names their true aliases, and their values to the locals, if any is read later.
std::int64_t check_aliases(const Round& round, const LoopNames& names, const std::vector<CarriedTensor>& states,
                           const std::vector<CarriedTensor>& appended, bool leaves_locals);

}  // namespace weft::frontend
