#include <runtime/backend.h>

#include <algorithm>

namespace weft::runtime {

std::shared_ptr<void> HostBackend::allocate(std::int64_t bytes) { return allocate_host(bytes); }

void HostBackend::copy_from_host(void* destination, const void* source, std::int64_t bytes) {
  std::copy_n(static_cast<const std::byte*>(source), bytes, static_cast<std::byte*>(destination));
}

void HostBackend::copy_to_host(void* destination, const void* source, std::int64_t bytes) {
  copy_from_host(destination, source, bytes);
}

}  // namespace weft::runtime
