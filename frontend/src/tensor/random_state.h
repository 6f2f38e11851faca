// Where the process stands in its sequence of random numbers. The nth number is a hash of the nth counter.
#pragma once

#include "tensor/expr.h"

namespace weft::frontend {

/// The next `count` counters, in int64.
Expr take_counters(std::int64_t count);

/// Passes over `count` counters, and returns where they start.
std::uint64_t take_start(std::uint64_t count);

/// While one exists, the counters that its thread takes follow a start that is not known yet, since each run of a plan
/// has its own. That ends if the thread sets a seed, which makes its numbers the same each time.
struct TracedCounters {
  TracedCounters();
  TracedCounters(const TracedCounters&) = delete;
  TracedCounters& operator=(const TracedCounters&) = delete;
  ~TracedCounters();

  /// A placeholder of rank 0.
  const NodePtr start;
  std::uint64_t count = 0;
  bool is_seeded = false;
  TracedCounters* const outer;
};

}  // namespace weft::frontend
