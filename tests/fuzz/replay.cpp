// Stands in for libFuzzer: runs the target on each file that is named.
#include <frontend/file_io.h>

#include <span>

#include "fuzz.h"

int main(int argc, char** argv) {
  for (const char* path : std::span(argv + 1, argv + argc)) {
    const std::string bytes = weft::frontend::read_text(path, 1 << 20);
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
  return argc > 1 ? 0 : 1;
}
