// Weak placeholders, so that the library links while the back ends are being written.
#include <engine/check.h>
#include <runtime/backend.h>

#include <new>

namespace weft::runtime {

[[gnu::weak]] Backend& cpu_backend() { fail("the CPU back end is not written yet"); }
[[gnu::weak]] Backend& cuda_backend(int) { fail("the CUDA back end is not written yet"); }
[[gnu::weak]] std::shared_ptr<void> allocate_host(std::int64_t bytes) {
  return {operator new(static_cast<std::size_t>(bytes), std::align_val_t{64}),
          [](void* memory) { operator delete(memory, std::align_val_t{64}); }};
}

}  // namespace weft::runtime
