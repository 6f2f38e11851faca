// Where loops may be. A stretch whose ops repeat is read once more for how its repetitions are wired: how far back each
// operand was computed or last read, and how far its window has moved. The repeats of that are the candidates.
//
//   h = f(h @ w1);  h = f(h @ w2);  h = f(h @ w1);  ...    ->  a step is two repetitions
//   for t: h = f(h @ w1);   for t: h = f(h @ w2)           ->  two loops
#pragma once

#include "rolling/repeats.h"
#include "rolling/trace.h"

namespace weft::engine::rolling {

/// Fewer steps gain too little, and often fuse well as they are.
constexpr std::int64_t kMinSteps = 12;
/// A value that is read more steps later than this makes the steps between a loop of their own.
constexpr std::int64_t kLongestLag = 32;

/// Positions in the trace. The loop may reach further, since its first steps are wired to what came before.
struct Candidate : Repeat {
  /// The stretch whose ops repeat.
  Repeat stretch;
  /// Its windows jump about, as those of table[symbols[t]] do.
  bool is_loose = false;

  /// Whether the op is read after the stretch, and so large that storing it for every step needs a reason.
  [[nodiscard]] bool is_large_and_kept(const Trace& trace, std::int64_t position) const;
};

/// In the order in which to try them: long loops before short ones, inner before outer, and earlier before later.
std::vector<Candidate> find_candidates(const Trace& trace);

/// Whether the values of so many steps take much memory.
inline bool is_large(const Node& node, std::int64_t steps) { return node.bytes() > (8 << 20) / steps; }

}  // namespace weft::engine::rolling
