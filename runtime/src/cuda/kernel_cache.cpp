#include "cuda/kernel_cache.h"

#include <codegen/cuda.h>
#include <fmt/core.h>
#include <runtime/counters.h>

#include <algorithm>
#include <chrono>

#include "cuda/nvrtc.h"
#include "stored_kernels.h"

namespace weft::runtime::cuda {
namespace {

constexpr std::size_t kMaxKernels = 512;

std::string key_for(const std::string& source, int capability) {
  return fmt::format("nvrtc {} sm_{}\n{}", nvrtc_version(), capability, source);
}

std::string image_for(const std::string& source, int capability) {
  const auto compile = [&] {
    const auto start = std::chrono::steady_clock::now();
    std::string image = compile_cuda(source, capability).image;
    count_compiles(1, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    return image;
  };
  return read_or_compile(key_for(source, capability), compile).bytes;
}

}  // namespace

LoadedKernel::LoadedKernel(const Context& context, const std::string& image) {
  const Context::Current current(context);
  Handle module = nullptr;
  driver().load_module(&module, image.c_str());
  module_.reset(module, [&context](Handle released) {
    release_quietly(context, [&] {
      driver().synchronize_context();  // It may still be running.
      driver().unload_module(released);
    });
  });
  driver().get_function(&function_, module, codegen::cuda::kEntryPoint);
}

LoadedKernel KernelCache::get(const Context& context, const std::string& source) {
  const bool must_ship = shipment_number() != 0 && shipment_lacks(key_for(source, context.capability()));
  std::unique_lock lock(mutex_);
  if (const auto found = entries_.find(source); found != entries_.end() && !must_ship) {
    found->second.last_use = ++clock_;
    return found->second.kernel;
  }
  lock.unlock();
  LoadedKernel kernel(context, image_for(source, context.capability()));

  lock.lock();
  entries_.try_emplace(source, Entry{kernel, ++clock_});
  if (entries_.size() > kMaxKernels) {
    const auto evicted = entries_.extract(
        std::ranges::min_element(entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
    lock.unlock();  // Unloading waits for the card.
  }
  return kernel;
}

}  // namespace weft::runtime::cuda
