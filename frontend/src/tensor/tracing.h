#pragma once

#include <runtime/variable.h>

namespace weft::frontend {

/// While one exists, its thread builds a function that is called once and runs many times. So what it builds stays
/// whole, and it may do nothing that each run would have to do again.
struct Tracing {
  Tracing();
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing();

  /// Null outside one.
  static Tracing* current();

  /// A placeholder of rank 0 for where a run's random numbers start. It is the first node of the function.
  const engine::NodePtr random_start;
  std::uint64_t draws = 0;
  /// A function that sets a seed draws the same numbers each time.
  bool is_seeded = false;

 private:
  runtime::KeepPending whole_;
  Tracing* const outer_;
};

struct Base;
/// Throws weft::Error if a traced function writes to a tensor from outside it, which no run would do.
void check_writable_when_traced(const char* op, const Base& base);

}  // namespace weft::frontend
