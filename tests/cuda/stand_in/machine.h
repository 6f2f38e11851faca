// The stand-in's card: guarded memory, streams that put their work off, and blocks of threads as fibers.
// One library is loaded under the names of the driver, NVRTC, cuBLAS and cuFFT. A misuse aborts with a message.
#pragma once

#include <cstddef>
#include <functional>
#include <mutex>

#include "interface.h"

namespace stand_in {

void require(bool holds, const char* rule);

/// Every call into the stand-in holds this, and needs a current context.
std::unique_lock<std::mutex> enter();
/// Work runs as late as the API allows, so a missing wait shows as a wrong result.
void enqueue(void* stream, std::function<void()> work);

/// Stands for a library's own cudaMalloc, which a capture forbids unless the thread has relaxed that.
void allocate_at_once();

/// Filled with garbage. An access just past the end faults, or shows when the buffer is freed.
class GuardedMemory {
 public:
  explicit GuardedMemory(std::size_t bytes);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  [[nodiscard]] char* data() const { return data_; }
  void spoil() const;

 private:
  std::size_t bytes_;
  std::size_t mapped_bytes_;
  char* mapping_;
  char* data_;
};

/// Blocks run from the last to the first. The threads of every other block start in reverse order too.
void run_grid(unsigned blocks, unsigned threads, unsigned shared_bytes, const std::function<void(Gpu*)>& run_thread);

}  // namespace stand_in
