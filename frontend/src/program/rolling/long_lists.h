// Python's ops on lists that a loop appends to. None takes longer for more rounds.
#pragma once

#include "program/rolling/moving_index.h"

namespace weft::frontend {

/// Takes a List or a LongList.
LongList as_long_list(const Value& list);
/// With an item for each position. Throws weft::Error for a list that is still growing.
List plain_list(const LongList& list);

Value joined_lists(const Value& head, const Value& tail);
/// `round` is null outside loops.
Value item_of(const LongList& list, const Linear& index, Round* round);
/// For a list that no longer grows, and bounds that do not move.
Value slice_of(const LongList& list, const Term& slice);
/// `op` is stack or cat.
Tensor join_items(std::string_view op, const LongList& list, const Value& dim, Device device);

}  // namespace weft::frontend
