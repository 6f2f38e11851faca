// The names of what `explain` can show.
#pragma once

#include <string>
#include <vector>

namespace weft::cli {

inline std::vector<std::string> form_names() {
  return {"plan", "loops", "dot", "llvm", "asm", "cuda", "ptx", "passes"};
}

}  // namespace weft::cli
