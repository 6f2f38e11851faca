#pragma once

#include <codegen/cuda.h>

#include <mutex>

#include "cuda/context.h"

namespace weft::runtime::cuda {

/// cuFFT's plan for one batch of transforms. The context must be current in every call. Any thread may call it.
class FftPlan {
 public:
  /// Loads the library, the first time.
  FftPlan(const codegen::cuda::FourierBatch& batch, const Context& context);

  /// The plan has no work area of its own, since runs on several streams would share it.
  [[nodiscard]] std::int64_t workspace_bytes() const;
  void run(void* source, void* result, void* workspace, Handle stream) const;

 private:
  struct Owner {
    explicit Owner(const Context& context);
    Owner(const Owner&) = delete;
    Owner& operator=(const Owner&) = delete;
    ~Owner();

    const Context& context;
    int handle = 0;
  };

  const codegen::cuda::FourierBatch batch_;
  const Owner plan_;
  std::size_t work_bytes_ = 0;
  mutable std::mutex mutex_;
};

}  // namespace weft::runtime::cuda
