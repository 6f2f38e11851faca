#include <runtime/interruption.h>

#include <ctime>
#include <utility>

namespace weft::runtime {
namespace {

constexpr std::int64_t kMillisecondsBetweenQuestions = 100;

thread_local Interruption* innermost = nullptr;

/// The coarse clock is cheap enough to read for each tile.
std::int64_t milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

Interruption::Interruption(Question is_wanted) : is_wanted_(is_wanted), outer_(std::exchange(innermost, this)) {}
Interruption::~Interruption() { innermost = outer_; }

Interruption* Interruption::current() {
  return innermost != nullptr && innermost->is_wanted_ != nullptr ? innermost : nullptr;
}

void Interruption::throw_if_wanted() {
  if (has_happened_.load(std::memory_order_relaxed)) throw Interrupted();
  if (std::this_thread::get_id() != owner_) return;
  const std::int64_t now = milliseconds();
  if (now < next_question_ms_) return;
  const bool is_first_poll = std::exchange(next_question_ms_, now + kMillisecondsBetweenQuestions) == 0;
  if (is_first_poll || !is_wanted_()) return;
  has_happened_ = true;
  throw Interrupted();
}

}  // namespace weft::runtime
