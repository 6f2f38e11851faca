#include "cuda/shared_library.h"

#include <dlfcn.h>
#include <engine/check.h>

#include <string>

namespace weft::runtime::cuda {

SharedLibrary::SharedLibrary(const std::vector<const char*>& names, std::string_view remedy) : remedy_(remedy) {
  std::string reasons;
  for (const char* name : names) {
    handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    reasons += fmt::format("{}{}", reasons.empty() ? "" : "; ", dlerror());
  }
  fail("CUDA is not available ({}): {}", reasons, remedy);
}

void* SharedLibrary::symbol(const char* name) const {
  void* const address = dlsym(handle_, name);
  if (address == nullptr) fail("a CUDA library is too old, as it lacks {}: {}", name, remedy_);
  return address;
}

}  // namespace weft::runtime::cuda
