#pragma once

#include <weft/device.h>

namespace weft {

/// While it lives, the calling thread's work on a CUDA device goes to the caller's own stream instead of the default
/// one. Tensors are lazy, so what counts is where they are evaluated, not where they are written down.
///
/// The stream first waits for the one that it replaces, and that one waits for it at the end; the host never does.
/// Threads on different streams order the uses of a tensor that they share themselves, its release included.
class CudaStreamScope {
 public:
  /// Takes a cudaStream_t or a CUstream of the device's primary context.
  explicit CudaStreamScope(void* stream, Device device = Device::cuda());
  CudaStreamScope(const CudaStreamScope&) = delete;
  CudaStreamScope& operator=(const CudaStreamScope&) = delete;
  ~CudaStreamScope();

 private:
  int device_index_;
  void* stream_;
  const CudaStreamScope* outer_;

  friend void* current_cuda_stream(Device device);
};

/// The stream of the calling thread's innermost scope on the device, or null for the default stream.
void* current_cuda_stream(Device device = Device::cuda());

}  // namespace weft
