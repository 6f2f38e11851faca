// Which results a loop must have for what comes after it.
#pragma once

#include <map>

#include "rolling/step.h"

namespace weft::engine::rolling {

/// How the values of one column leave their loop. Those that do neither are computed again from those that do.
struct Exit {
  /// So many of its last values are states.
  std::int64_t carried = 0;
  /// What is stacked: the whole value, or some small views of it. Each is one of the operands that read it.
  std::vector<NodeId> stacked;

  struct Read {
    std::int64_t step;
    NodeId operand;
    /// Which of the stacked it reads. Nothing for a state.
    std::optional<std::size_t> stack = {};
  };
  std::vector<Read> reads;
};

struct Needs {
  /// For each position, whether the op is built.
  std::vector<bool> ops;
  /// For each column of the loops that are needed at all.
  std::map<const FoundLoop*, std::vector<Exit>> exits;
};

/// One walk back over the trace.
Needs find_needs(const Trace& trace, const FoundLoops& loops);

}  // namespace weft::engine::rolling
