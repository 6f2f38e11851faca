#pragma once

#include <runtime/storage.h>
#include <runtime/variable.h>

#include <functional>

namespace weft::frontend {

struct Base;

/// While one exists, its thread builds a function that is called once and runs many times. So what it builds stays
/// whole, and it may do nothing that each run would have to do again.
struct Tracing {
  /// Called before each write, and throws to prevent it.
  using WriteCheck = std::function<void(const char* op, const Base& base)>;

  /// Without a check, it refuses writes to tensors from outside, which no run would do.
  explicit Tracing(WriteCheck before_write = {});
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing();

  /// Null outside one.
  static Tracing* current();
  [[nodiscard]] bool is_from_outside(const Base& base) const;
  /// Tells each loop whose step this thread is building.
  static void note_new(const std::shared_ptr<Base>& base);

  /// A placeholder of rank 0 for where a run's random numbers start. It is the first node of the function.
  const engine::NodePtr random_start;
  std::uint64_t draws = 0;
  /// A function that sets a seed draws the same numbers each time.
  bool is_seeded = false;
  /// Set if the function is one step of a loop. It gets the tensors that the step makes.
  std::vector<std::weak_ptr<Base>>* made_in_step = nullptr;
  const WriteCheck before_write;

 private:
  runtime::KeepPending whole_;
  Tracing* const outer_;
};

/// Null for an empty tensor.
runtime::StoragePtr storage_of(const engine::NodePtr& placeholder);

/// Throws if the function that is being traced may not write there.
void check_writable_when_traced(const char* op, const Base& base);

}  // namespace weft::frontend
