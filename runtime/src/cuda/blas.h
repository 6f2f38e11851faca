#pragma once

#include <codegen/cuda.h>

#include <mutex>

#include "cuda/driver.h"

namespace weft::runtime::cuda {

/// cuBLAS for one card, whose context must be current in every call. Any thread may call it.
class Blas {
 public:
  struct Addresses {
    const void* left;
    const void* right;
    void* result;
    void* workspace;
  };

  explicit Blas(int capability);

  [[nodiscard]] std::int64_t workspace_bytes() const;
  /// Loads the library, the first time.
  void prepare();
  void multiply(const codegen::cuda::MatrixProduct& product, const Addresses& addresses, Handle stream);

 private:
  std::int64_t usable_bytes_;
  std::mutex mutex_;
  Handle handle_ = nullptr;
};

}  // namespace weft::runtime::cuda
