// The index parser, and reading and writing through what it accepts.
#include <frontend/index.h>
#include <weft/functions.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  using namespace weft;
  constexpr CreateOptions kPlain{.device = Device::reference()};
  const Tensor x = arange(24, kPlain).view({2, 3, 4});
  const auto resolve = [&](std::string_view name) -> frontend::Value {
    if (name == "rows") return tensor({1, 0, -1}, kPlain);
    if (name == "mask") return tensor({true, false}, kPlain);
    return std::ssize(name);
  };
  try {
    const frontend::Expression index(std::string(bytes, size));
    const Tensor part = index.getitem(x, resolve).eval();
    index.setitem(x, part + 1, resolve);
    x.eval();
    (void)index.evaluate(resolve);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
