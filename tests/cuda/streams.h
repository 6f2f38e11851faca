// What a caller does with the driver itself.
#pragma once

#include "cuda/context.h"

namespace weft::testing {

template <class... Parameters>
void call_driver(const char* name, Parameters... arguments) {
  using namespace runtime::cuda;
  const Context::Current current(Context::of(0));
  Driver::Function<Parameters...>(driver().library, name)(arguments...);
}

/// A stream that does not wait for the default one.
inline std::shared_ptr<void> new_stream() {
  void* stream = nullptr;
  call_driver("cuStreamCreate", &stream, 1U);
  return {stream, [](void* handle) { call_driver("cuStreamDestroy_v2", handle); }};
}

}  // namespace weft::testing
