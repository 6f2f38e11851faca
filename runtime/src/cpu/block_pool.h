// Large blocks of host memory. Fresh pages cost more than most kernels, so freed blocks wait a while for reuse.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace weft::runtime::cpu {

struct Block {
  std::byte* start = nullptr;
  std::int64_t bytes = 0;
  /// Where its user's bytes begin.
  std::int64_t skew = 0;
};

/// With the blocks in use, it holds at most twice the most that was ever in use. The idle ones take at most an eighth
/// of the memory that is left, and all but kKeptBytes of them go back to the system after kMaxIdleTime.
/// It has no destructor to run, so it serves global tensors too, and it must live as long as the process.
class BlockPool {
 public:
  static constexpr std::int64_t kKeptBytes = 64 << 20;
  static constexpr std::chrono::seconds kMaxIdleTime{2};

  /// `memory_limit` tells how many bytes the process may fill before it is killed.
  explicit constexpr BlockPool(std::int64_t (*memory_limit)()) : read_limit_(memory_limit) {}

  /// A block with this many bytes after its skew, or the empty one if there is no room.
  Block take(std::int64_t bytes);
  /// `bytes` is what take() was asked for.
  void give_back(Block block, std::int64_t bytes) noexcept;
  void release_idle() noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  struct Idle {
    Block block;
    Clock::time_point since;
  };

  /// A load waits for an earlier store at the same place in another page, as that of x[i - 1] would for y[i - 1] if
  /// both tensors began on a page. So the blocks in use are spread evenly over a few places.
  static constexpr std::int64_t kPageBytes = 4096;
  static constexpr std::int64_t kSkewBytes = 1024;

  Block reuse(std::int64_t bytes);
  Block remove(std::size_t position);
  void trim();
  static void* sweep(void* pool);

  std::int64_t (*read_limit_)();
  std::int64_t limit_ = 0;
  /// Oldest first.
  std::array<Idle, 256> idle_;
  std::size_t idle_count_ = 0;
  std::int64_t idle_bytes_ = 0;
  /// As they were asked for, since the rest of a block is never touched.
  std::int64_t busy_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;
  std::array<std::int64_t, kPageBytes / kSkewBytes> busy_by_skew_ = {};
  /// The process in which a thread is running sweep(), or 0. A forked child has to start its own.
  int sweeping_process_ = 0;
};

/// Whether the system would now grant this much fresh memory.
bool has_room_for(std::int64_t bytes);

}  // namespace weft::runtime::cpu
