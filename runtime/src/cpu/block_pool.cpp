#include "cpu/block_pool.h"

#include <engine/shape.h>
#include <llvm/Support/Compiler.h>  // Has ASan's hooks, also where its runtime is not installed.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <span>
#include <thread>

#include "cpu/cores.h"
#include "cpu/locks.h"

namespace weft::runtime::cpu {
namespace {

constexpr std::int64_t kHugePageBytes = 2 << 20;

Block map(std::int64_t bytes) {
  void* memory =
      mmap(nullptr, static_cast<std::size_t>(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? Block{} : Block{static_cast<std::byte*>(memory), bytes};
}

void unmap(Block block) {
  __asan_unpoison_memory_region(block.start, static_cast<std::size_t>(block.bytes));
  munmap(block.start, static_cast<std::size_t>(block.bytes));
}

/// Starts on a huge page if it can fill one.
Block map_aligned(std::int64_t bytes) {
  if (bytes < kHugePageBytes) return map(bytes);
  std::byte* const start = map(bytes + kHugePageBytes).start;
  if (start == nullptr) return {};
  const std::int64_t before = -reinterpret_cast<std::intptr_t>(start) & (kHugePageBytes - 1);
  if (before > 0) unmap({start, before});
  unmap({start + before + bytes, kHugePageBytes - before});
  madvise(start + before, static_cast<std::size_t>(bytes), MADV_HUGEPAGE);
  return {start + before, bytes};
}

/// Eight sizes for each doubling, so that similar requests share blocks.
std::int64_t size_class(std::int64_t bytes) {
  return round_up(bytes, static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes))) / 8);
}

}  // namespace

Block BlockPool::take(std::int64_t bytes) {
  const auto lock = hold(Lock::Pool);
  // Linux grants more than a container may fill, and then kills the process. The limit may have been raised since.
  if (bytes > limit_ - busy_bytes_) limit_ = read_limit_();
  if (bytes > limit_ - busy_bytes_) return {};

  const std::int64_t size = size_class(bytes) + kPageBytes;
  Block block = reuse(size);
  if (block.start == nullptr) block = map_aligned(size);
  if (block.start == nullptr) {
    while (idle_count_ > 0) unmap(remove(0));
    block = map_aligned(size);
  }
  if (block.start == nullptr) return {};
  auto* const emptiest = std::ranges::min_element(busy_by_skew_);
  *emptiest += bytes;
  block.skew = (emptiest - busy_by_skew_.data()) * kSkewBytes;
  __asan_unpoison_memory_region(block.start + block.skew, static_cast<std::size_t>(bytes));
  busy_bytes_ += bytes;
  peak_bytes_ = std::max(peak_bytes_, busy_bytes_);
  trim();
  return block;
}

void BlockPool::give_back(Block block, std::int64_t bytes) noexcept {
  __asan_poison_memory_region(block.start, static_cast<std::size_t>(block.bytes));
  const auto lock = hold(Lock::Pool);
  busy_bytes_ -= bytes;
  busy_by_skew_.at(static_cast<std::size_t>(block.skew / kSkewBytes)) -= bytes;
  if (idle_count_ == idle_.size()) unmap(remove(0));
  idle_[idle_count_++] = {block, Clock::now()};
  idle_bytes_ += block.bytes;
  trim();
  if (idle_bytes_ > kKeptBytes && sweeping_process_ != getpid() && start_thread(sweep, this)) {
    sweeping_process_ = getpid();
  }
}

void BlockPool::release_idle() noexcept {
  const auto lock = hold(Lock::Pool);
  while (idle_count_ > 0) unmap(remove(0));
}

/// The newest is the likeliest to be in cache.
Block BlockPool::reuse(std::int64_t bytes) {
  for (std::size_t i = idle_count_; i-- > 0;) {
    if (idle_[i].block.bytes == bytes) return remove(i);
  }
  return {};
}

Block BlockPool::remove(std::size_t position) {
  const Block block = idle_[position].block;
  const auto rest = std::span(idle_).first(idle_count_--).subspan(position);
  std::shift_left(rest.begin(), rest.end(), 1);
  idle_bytes_ -= block.bytes;
  return block;
}

void BlockPool::trim() {
  const std::int64_t most = std::min(2 * peak_bytes_ - busy_bytes_, (limit_ - busy_bytes_) / 8);
  while (idle_count_ > 0 && idle_bytes_ > most) unmap(remove(0));
}

/// The host may never call again, so this needs a thread. It ends when little is idle.
void* BlockPool::sweep(void* pool) {
  BlockPool& self = *static_cast<BlockPool*>(pool);
  auto lock = hold(Lock::Pool);
  while (self.idle_bytes_ > kKeptBytes) {
    const Clock::time_point due = self.idle_[0].since + kMaxIdleTime;
    if (due <= Clock::now()) {
      unmap(self.remove(0));
      continue;
    }
    lock.unlock();
    std::this_thread::sleep_until(due);
    lock.lock();
  }
  self.sweeping_process_ = 0;
  return nullptr;
}

bool has_room_for(std::int64_t bytes) {
  const Block block = map(bytes);
  return block.start != nullptr && munmap(block.start, static_cast<std::size_t>(bytes)) == 0;
}

}  // namespace weft::runtime::cpu
