#include <engine/check.h>
#include <weft/cuda_stream.h>

#include "cuda/context.h"

namespace weft {
namespace {

thread_local const CudaStreamScope* innermost = nullptr;

}  // namespace

CudaStreamScope::CudaStreamScope(void* stream, Device device)
    : device_index_(device.index), stream_(stream), outer_(innermost) {
  if (!device.is_cuda()) fail("CudaStreamScope: the device must be a CUDA device, but it is {}", device.name());
  runtime::cuda::Context::of(device_index_).order(current_cuda_stream(device), stream_);
  innermost = this;
}

CudaStreamScope::~CudaStreamScope() {
  innermost = outer_;
  const auto& context = runtime::cuda::Context::of(device_index_);
  release_quietly(context, [&] { context.order(stream_, context.stream()); });
}

void* current_cuda_stream(Device device) {
  for (const CudaStreamScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (device == Device::cuda(scope->device_index_)) return scope->stream_;
  }
  return nullptr;
}

}  // namespace weft
