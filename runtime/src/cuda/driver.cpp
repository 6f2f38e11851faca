#include "cuda/driver.h"

#include <engine/check.h>

namespace weft::runtime::cuda {
namespace {

constexpr int kDriverOfCuda13 = 13000;
constexpr int kOldestCardOfCuda13 = 75;

bool takes_cuda_13() {
  int version = 0;
  driver().get_version(&version);
  if (version < kDriverOfCuda13) return false;
  driver().initialize(0);
  int count = 0;
  driver().count_devices(&count);
  for (int index = 0, device = 0; index < count; ++index) {
    driver().get_device(&device, index);
    if (capability_of(device) < kOldestCardOfCuda13) return false;
  }
  return true;
}

}  // namespace

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

int capability_of(int device) {
  int major = 0;
  int minor = 0;
  driver().get_attribute(&major, kCapabilityMajor, device);
  driver().get_attribute(&minor, kCapabilityMinor, device);
  return 10 * major + minor;
}

std::vector<const char*> usable_names(const char* in_cuda_13, const char* in_cuda_12) {
  try {
    if (!takes_cuda_13()) return {in_cuda_12};
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): whoever needs the driver reports it.
  }
  return {in_cuda_13, in_cuda_12};
}

void throw_driver_error(const char* function, int status) {
  const char* text = nullptr;
  if (driver().error_text.status_of(status, &text) != 0) text = "unknown error";
  fail("CUDA: {} failed with error {}: {}", function, status, text);
}

}  // namespace weft::runtime::cuda
