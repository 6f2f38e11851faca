// The part of the CUDA driver's API that Weft uses, declared here so that building needs no toolkit.
#pragma once

#include <array>
#include <cstddef>

#include "cuda/shared_library.h"

namespace weft::runtime::cuda {

/// A context, stream, event, pool, module, function, graph or user object.
using Handle = void*;

enum DeviceAttribute : int { kMaxGridBlocks = 5, kCapabilityMajor = 75, kCapabilityMinor = 76 };
constexpr int kOutOfMemory = 2;
constexpr int kPoolReleaseThreshold = 4;
constexpr unsigned kEventWithoutTiming = 2;
constexpr int kCaptureActive = 1;
constexpr int kCaptureInvalidated = 2;
constexpr int kRelaxedCapture = 2;
constexpr unsigned kNoDestructorSync = 1;
constexpr unsigned kMoveUserObject = 1;

/// CUmemPoolProps, for plain memory on one device.
struct PoolProperties {
  int allocation_type = 1;
  int handle_types = 0;
  int location_type = 1;
  int device = 0;
  std::array<void*, 9> reserved = {};
};

[[noreturn]] void throw_driver_error(const char* function, int status);

struct Driver {
  template <class... Parameters>
  using Function = CheckedFunction<throw_driver_error, Parameters...>;

  SharedLibrary library{{"libcuda.so.1"}, "install NVIDIA's driver, version 525 or later"};
  Function<int, const char**> error_text{library, "cuGetErrorString"};
  Function<unsigned> initialize{library, "cuInit"};
  Function<int*> get_version{library, "cuDriverGetVersion"};
  Function<int*> count_devices{library, "cuDeviceGetCount"};
  Function<int*, int> get_device{library, "cuDeviceGet"};
  Function<int*, DeviceAttribute, int> get_attribute{library, "cuDeviceGetAttribute"};
  Function<std::size_t*, int> get_total_memory{library, "cuDeviceTotalMem_v2"};

  Function<Handle*, int> retain_primary_context{library, "cuDevicePrimaryCtxRetain"};
  Function<Handle> push_context{library, "cuCtxPushCurrent_v2"};
  Function<Handle*> pop_context{library, "cuCtxPopCurrent_v2"};
  Function<> synchronize_context{library, "cuCtxSynchronize"};
  Function<Handle> synchronize_stream{library, "cuStreamSynchronize"};
  Function<Handle*, unsigned> create_event{library, "cuEventCreate"};
  Function<Handle, Handle> record_event{library, "cuEventRecord"};
  Function<Handle, Handle, unsigned> wait_for_event{library, "cuStreamWaitEvent"};
  Function<Handle> destroy_event{library, "cuEventDestroy_v2"};

  Function<Handle, int*, void*, Handle*, void*, void*> get_capture{library, "cuStreamGetCaptureInfo_v2"};
  Function<int*> exchange_capture_mode{library, "cuThreadExchangeStreamCaptureMode"};
  Function<Handle*, void*, void (*)(void*), unsigned, unsigned> create_user_object{library, "cuUserObjectCreate"};
  Function<Handle, Handle, unsigned, unsigned> give_user_object{library, "cuGraphRetainUserObject"};

  Function<Handle*, const PoolProperties*> create_pool{library, "cuMemPoolCreate"};
  Function<Handle, int, void*> set_pool_attribute{library, "cuMemPoolSetAttribute"};
  Function<Handle, std::size_t> trim_pool{library, "cuMemPoolTrimTo"};
  Function<void**, std::size_t, Handle, Handle> allocate{library, "cuMemAllocFromPoolAsync"};
  Function<void*, Handle> free{library, "cuMemFreeAsync"};
  Function<void*, unsigned char, std::size_t, Handle> fill{library, "cuMemsetD8Async"};
  Function<void*, const void*, std::size_t, Handle> copy_to_device{library, "cuMemcpyHtoDAsync_v2"};
  Function<void*, const void*, std::size_t, Handle> copy_to_host{library, "cuMemcpyDtoHAsync_v2"};

  Function<Handle*, const void*> load_module{library, "cuModuleLoadData"};
  Function<Handle*, Handle, const char*> get_function{library, "cuModuleGetFunction"};
  Function<Handle> unload_module{library, "cuModuleUnload"};
  /// Three sizes of the grid, three of a block, the shared bytes, the stream, and the parameters in one of two forms.
  Function<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, void**> launch{
      library, "cuLaunchKernel"};
};

/// Loads it on first use.
const Driver& driver();

/// 90 for sm_90.
int capability_of(int device);

/// Of a library's names in CUDA 13 and in CUDA 12, those that the driver and all cards take, newest first. That is both
/// where there is no driver, since `explain` needs none.
std::vector<const char*> usable_names(const char* in_cuda_13, const char* in_cuda_12);

}  // namespace weft::runtime::cuda
