#include "cuda/driver.h"

#include <engine/check.h>

namespace weft::runtime::cuda {

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

void throw_driver_error(const char* function, int status) {
  const char* text = nullptr;
  if (driver().error_text.status_of(status, &text) != 0) text = "unknown error";
  fail("CUDA: {} failed with error {}: {}", function, status, text);
}

}  // namespace weft::runtime::cuda
