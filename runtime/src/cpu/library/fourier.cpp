#include <engine/check.h>

#include "cpu/task.h"

namespace weft::runtime::cpu {

std::unique_ptr<Task> make_task(const engine::Fourier& /*transform*/, engine::LibraryCall /*call*/) {
  fail("cpu: this device has no Fourier transforms");
}

}  // namespace weft::runtime::cpu
