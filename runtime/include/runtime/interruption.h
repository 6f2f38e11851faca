// Lets a host end a long evaluation, as Ctrl-C must in Python.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <thread>

namespace weft::runtime {

/// Ends an evaluation, after which every tensor has the value that it had. It is no weft::Error, so nothing retries.
struct Interrupted : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "the evaluation was interrupted"; }
};

/// While one exists, its thread's work on the host asks it about ten times a second whether to go on. It is asked
/// between tiles, steps and nodes, on that thread, and under no lock.
class Interruption {
 public:
  using Question = bool (*)();

  /// Without a question, it shields work that must not be left half done.
  explicit Interruption(Question is_wanted = nullptr);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  /// Null if nothing may interrupt this thread.
  static Interruption* current();
  /// Throws Interrupted if it is wanted. The threads that share the work may call it too.
  static void poll(Interruption* interruption) {
    if (interruption != nullptr) interruption->throw_if_wanted();
  }

 private:
  void throw_if_wanted();

  const Question is_wanted_;
  Interruption* const outer_;
  const std::thread::id owner_ = std::this_thread::get_id();
  std::int64_t next_question_ms_ = 0;
  std::atomic<bool> has_happened_ = false;
};

}  // namespace weft::runtime
