// Weak placeholders, so that the library links while the back ends are being written.
#include <engine/check.h>
#include <runtime/backend.h>

namespace weft::runtime {

[[gnu::weak]] Backend& cuda_backend(int) { fail("the CUDA back end is not written yet"); }

}  // namespace weft::runtime
