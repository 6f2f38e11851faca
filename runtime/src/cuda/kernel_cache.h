#pragma once

#include <string>
#include <unordered_map>

#include "cuda/context.h"

namespace weft::runtime::cuda {

/// Machine code on a card.
class LoadedKernel {
 public:
  LoadedKernel() = default;
  LoadedKernel(const Context& context, const std::string& image);
  [[nodiscard]] Handle function() const { return function_; }

 private:
  std::shared_ptr<void> module_;
  Handle function_ = nullptr;
};

/// From source to machine code, through memory, then the disk, then NVRTC. Any thread may call it.
class KernelCache {
 public:
  LoadedKernel get(const Context& context, const std::string& source);

 private:
  struct Entry {
    LoadedKernel kernel;
    std::uint64_t last_use = 0;
  };

  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
  std::uint64_t clock_ = 0;
};

}  // namespace weft::runtime::cuda
