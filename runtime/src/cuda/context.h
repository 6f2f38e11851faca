#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "cuda/driver.h"

namespace weft::runtime::cuda {

/// One card: its primary context, which the CUDA runtime and PyTorch use too, its memory pool, and its faults.
class Context {
 public:
  /// Makes the context current on this thread, and then restores the caller's. Calls of driver() need one.
  class Current {
   public:
    explicit Current(const Context& context);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();
  };

  /// Throws weft::Error if there is no such card. Contexts live as long as the process.
  static Context& of(int index);

  /// 90 for sm_90.
  [[nodiscard]] int capability() const { return capability_; }
  [[nodiscard]] std::int64_t max_blocks() const { return max_blocks_; }
  /// The calling thread's.
  [[nodiscard]] Handle stream() const;

  std::shared_ptr<void> allocate(std::int64_t bytes);
  void release_idle_memory() const;
  void copy_from_host(void* destination, const void* source, std::int64_t bytes) const;
  void copy_to_host(void* destination, const void* source, std::int64_t bytes);
  void synchronize();
  /// Those of this thread's stream, and of other streams that this thread was the last to launch on.
  void report_faults();
  /// Null stands for the thread's stream.
  [[nodiscard]] bool is_captured(Handle stream) const;
  /// Work that comes later to `waiting` starts after all that `first` has now.
  void order(Handle first, Handle waiting) const;

  /// Runs `launch` with the stream's engine::Fault, which the next synchronisation then reads.
  template <class Launch>
  void with_fault_record(Handle stream, Launch launch) {
    FaultRecord& record = fault_record(stream);
    const std::scoped_lock lock(record.mutex);
    record.launcher = std::this_thread::get_id();
    launch(record.memory);
  }

  /// A graph may be replayed at any time and on any stream, so all graphs share one, which every synchronisation reads.
  void* fault_record_of_replays() {
    has_replays_ = true;
    return replays_.memory;
  }

 private:
  /// Each stream has its own, so that no thread is told of another's fault while its own goes unreported.
  struct FaultRecord {
    void* memory = nullptr;
    /// Keeps launches from falling between the reading of a fault and its clearing.
    std::mutex mutex;
    /// The last thread to launch a kernel that can fault, or none if the record has been read since.
    std::atomic<std::thread::id> launcher;
  };

  explicit Context(int index);
  FaultRecord& fault_record(Handle stream);
  void* new_fault(Handle stream) const;
  void report_faults_of_replays();

  int index_;
  int capability_ = 0;
  int max_blocks_ = 0;
  std::size_t total_memory_ = 0;
  Handle context_ = nullptr;
  Handle pool_ = nullptr;
  std::mutex faults_mutex_;
  std::map<Handle, FaultRecord> faults_;
  FaultRecord replays_;
  std::atomic<bool> has_replays_ = false;
};

/// For destructors. What fails there is either a context that has already failed, which the next call reports, or a
/// driver that has shut down because the process is ending.
template <class Release>
void release_quietly(const Context& context, Release release) noexcept {
  try {
    const Context::Current current(context);
    release();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace weft::runtime::cuda
