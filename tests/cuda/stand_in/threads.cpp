// A thread runs until it must wait for others, so one that is ahead of a missing barrier gets far ahead.
#include <ucontext.h>

#include <array>
#include <memory>
#include <vector>

#include "machine.h"

namespace stand_in {
namespace {

constexpr unsigned kWarp = 32;
constexpr unsigned kMaxThreads = 1024;

struct Fiber {
  ucontext_t context = {};
  GuardedMemory stack{kStackBytes};
  unsigned thread = 0;
  static constexpr std::size_t kStackBytes = 256 << 10;
};

struct Meeting {
  /// Threads may still be reading the words of one meeting while others arrive at the next.
  std::array<std::array<int, kMaxThreads>, 2> words = {};
  std::size_t round = 0;
  std::vector<Fiber*> waiting;
};

struct Multiprocessor {
  Gpu gpu;
  const std::function<void(Gpu*)>* run_thread = nullptr;
  unsigned started = 0;
  unsigned finished = 0;
  long meetings = 0;
  ucontext_t scheduler = {};
  Fiber* current = nullptr;
  std::vector<Fiber*> idle;
  std::vector<Fiber*> ready;
  Meeting block;
  std::array<Meeting, kMaxThreads / kWarp> warps;
};

Multiprocessor& sm() {
  static auto* const only = new Multiprocessor;
  return *only;
}

void yield() { swapcontext(&sm().current->context, &sm().scheduler); }

const int* meet(Meeting& meeting, unsigned size, int word) {
  auto& words = meeting.words.at(meeting.round % 2);
  words.at(sm().gpu.thread.x % size) = word;
  if (meeting.waiting.size() + 1 < size) {
    meeting.waiting.push_back(sm().current);
    yield();
  } else {
    ++meeting.round;
    ++sm().meetings;
    sm().ready.insert(sm().ready.end(), meeting.waiting.begin(), meeting.waiting.end());
    meeting.waiting.clear();
  }
  return words.data();
}

/// Threads that never wait all run on one fiber, with no switch between them.
void fiber_main() {
  for (Multiprocessor& self = sm();; yield()) {
    const unsigned size = self.gpu.block_size.x;
    for (; self.started < size; ++self.finished) {
      const unsigned turn = self.started++;
      self.gpu.thread.x = self.current->thread = self.gpu.block.x % 2 == 0 ? turn : size - 1 - turn;
      (*self.run_thread)(&self.gpu);
    }
    self.idle.push_back(self.current);
  }
}

Fiber* new_fiber() {
  auto* const fiber = new Fiber;
  getcontext(&fiber->context);
  fiber->context.uc_stack = {fiber->stack.data(), 0, Fiber::kStackBytes};
  makecontext(&fiber->context, fiber_main, 0);
  return fiber;
}

void run_block(Multiprocessor& self) {
  self.started = self.finished = 0;
  while (self.finished < self.gpu.block_size.x) {
    require(!self.ready.empty() || self.started < self.gpu.block_size.x, "some threads missed a barrier or a shuffle");
    std::vector<Fiber*>& source = self.ready.empty() ? self.idle : self.ready;
    if (source.empty()) source.push_back(new_fiber());
    self.current = source.back();
    source.pop_back();
    self.gpu.thread.x = self.current->thread;
    swapcontext(&self.scheduler, &self.current->context);
  }
}

}  // namespace

/// For tests: the barriers and shuffles so far.
extern "C" long stand_in_meetings() { return sm().meetings; }

void run_grid(unsigned blocks, unsigned threads, unsigned shared_bytes, const std::function<void(Gpu*)>& run_thread) {
  require(threads > 0 && threads <= kMaxThreads && threads % kWarp == 0, "a block must be of 1 to 32 whole warps");
  const GuardedMemory shared(shared_bytes);
  Multiprocessor& self = sm();
  self.run_thread = &run_thread;
  self.gpu.block_size.x = threads;
  self.gpu.shared = shared.data();
  self.gpu.meet_block = [](int word) { return meet(sm().block, sm().gpu.block_size.x, word); };
  self.gpu.meet_warp = [](int word) { return meet(sm().warps.at(sm().gpu.thread.x / kWarp), kWarp, word); };
  for (self.gpu.block.x = blocks; self.gpu.block.x-- > 0;) {
    shared.spoil();
    run_block(self);
  }
}

}  // namespace stand_in
