#include <engine/check.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "commands.h"

namespace weft::cli {

void repl(const Options& options) {
  const auto launcher = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../libexec/weft/repl";
  execl(launcher.c_str(), launcher.c_str(), "--device", options.device.c_str(), nullptr);
  const char* const reason = std::strerror(errno);
  fail("cannot start {}: {}. The prompt needs a build with -DWEFT_BUILD_PYTHON=ON, as ./dev build makes",
       launcher.lexically_normal().string(), reason);
}

}  // namespace weft::cli
