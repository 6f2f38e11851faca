// Host memory for tensors. Fresh pages cost more than most kernels, so large blocks wait in a pool for reuse.
#include <engine/check.h>
#include <engine/plan.h>
#include <llvm/Support/Compiler.h>  // Has ASan's hooks, also where its runtime is not installed.
#include <runtime/backend.h>
#include <runtime/counters.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdlib>

#include "cpu/locks.h"

namespace weft::runtime {
namespace {

using Clock = std::chrono::steady_clock;

/// malloc reuses smaller blocks well.
constexpr std::int64_t kMinPooledBytes = 64 << 10;
constexpr std::int64_t kPageBytes = 4 << 10;
constexpr std::int64_t kHugePageBytes = 2 << 20;
/// More than the address space holds.
constexpr std::int64_t kMaxBytes = std::int64_t{1} << 56;

struct Block {
  std::byte* start = nullptr;
  std::int64_t bytes = 0;
};

void unmap(Block block) {
  __asan_unpoison_memory_region(block.start, static_cast<std::size_t>(block.bytes));
  munmap(block.start, static_cast<std::size_t>(block.bytes));
}

/// Starts on a huge page if it can fill one.
Block map(std::int64_t bytes) {
  const std::int64_t slack = bytes >= kHugePageBytes ? kHugePageBytes : 0;
  void* memory = mmap(nullptr, static_cast<std::size_t>(bytes + slack), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return {};
  auto* start = static_cast<std::byte*>(memory);
  if (slack == 0) return {start, bytes};
  const std::int64_t before = -reinterpret_cast<std::intptr_t>(start) & (kHugePageBytes - 1);
  if (before > 0) unmap({start, before});
  unmap({start + before + bytes, slack - before});
  madvise(start + before, static_cast<std::size_t>(bytes), MADV_HUGEPAGE);
  return {start + before, bytes};
}

/// Eight sizes for each doubling, so that similar requests share blocks.
std::int64_t size_class(std::int64_t bytes) {
  return round_up(bytes, static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes))) / 8);
}

/// With the blocks in use, it holds at most twice the most that was ever in use. The idle ones are at most an eighth
/// of the machine's memory, and go back to the system when they have not been wanted for a while.
class Pool {
 public:
  Block take(std::int64_t bytes) {
    const auto lock = cpu::hold(cpu::Lock::Pool);
    Block block = reuse(bytes);
    if (block.start == nullptr) block = map(bytes);
    if (block.start == nullptr) {
      while (idle_count_ > 0) unmap(remove(0));
      block = map(bytes);
    }
    busy_bytes_ += block.bytes;
    peak_bytes_ = std::max(peak_bytes_, busy_bytes_);
    trim(Clock::now());
    return block;
  }

  void give_back(Block block) {
    __asan_poison_memory_region(block.start, static_cast<std::size_t>(block.bytes));
    const auto lock = cpu::hold(cpu::Lock::Pool);
    busy_bytes_ -= block.bytes;
    if (idle_count_ == idle_.size()) unmap(remove(0));
    const Clock::time_point now = Clock::now();
    idle_[idle_count_++] = {block, now};
    idle_bytes_ += block.bytes;
    trim(now);
  }

 private:
  static constexpr std::chrono::seconds kMaxIdleTime{10};

  struct Idle {
    Block block;
    Clock::time_point since;
  };

  /// The newest is the likeliest to be in cache.
  Block reuse(std::int64_t bytes) {
    for (std::size_t i = idle_count_; i-- > 0;) {
      if (idle_[i].block.bytes == bytes) return remove(i);
    }
    return {};
  }

  Block remove(std::size_t position) {
    const Block block = idle_[position].block;
    const auto rest = std::span(idle_).first(idle_count_--).subspan(position);
    std::shift_left(rest.begin(), rest.end(), 1);
    idle_bytes_ -= block.bytes;
    return block;
  }

  void trim(Clock::time_point now) {
    static const std::int64_t machine_bytes = sysconf(_SC_PHYS_PAGES) * kPageBytes;
    const std::int64_t limit = std::min(2 * peak_bytes_ - busy_bytes_, machine_bytes / 8);
    while (idle_count_ > 0 && (idle_bytes_ > limit || now - idle_[0].since > kMaxIdleTime)) unmap(remove(0));
  }

  /// Oldest first.
  std::array<Idle, 256> idle_;
  std::size_t idle_count_ = 0;
  std::int64_t idle_bytes_ = 0;
  std::int64_t busy_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;
};

// With no constructor or destructor to run, it serves global tensors too.
constinit Pool pool;

/// Takes over `memory`, which `release` frees.
template <class Release>
std::shared_ptr<void> counted(void* memory, std::int64_t bytes, Release release) {
  count_memory(bytes);
  return {memory, [bytes, release](void*) {
            count_memory(-bytes);
            release();
          }};
}

std::shared_ptr<void> allocate_small(std::int64_t bytes) {
  // Aligning by hand keeps to malloc's per-thread caches, which aligned_alloc bypasses.
  auto* block = static_cast<std::byte*>(std::malloc(static_cast<std::size_t>(bytes + engine::kBufferAlignment)));
  if (block == nullptr) return nullptr;
  std::byte* start =
      block + engine::kBufferAlignment - reinterpret_cast<std::intptr_t>(block) % engine::kBufferAlignment;
  return counted(start, bytes, [block] { std::free(block); });
}

std::shared_ptr<void> allocate_large(std::int64_t bytes) {
  const Block block = pool.take(size_class(bytes));
  if (block.start == nullptr) return nullptr;
  __asan_unpoison_memory_region(block.start, static_cast<std::size_t>(bytes));
  return counted(block.start, bytes, [block] { pool.give_back(block); });
}

}  // namespace

std::shared_ptr<void> allocate_host(std::int64_t bytes) {
  std::shared_ptr<void> memory;
  if (bytes < kMaxBytes) memory = bytes < kMinPooledBytes ? allocate_small(bytes) : allocate_large(bytes);
  if (memory == nullptr) throw OutOfMemory(fmt::format("out of memory: could not allocate {} bytes", bytes));
  return memory;
}

}  // namespace weft::runtime
