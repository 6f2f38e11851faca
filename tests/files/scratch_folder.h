#pragma once

#include <engine/check.h>

#include <cstdlib>
#include <filesystem>

namespace weft {

class ScratchFolder {
 public:
  ScratchFolder() { ensure(mkdtemp(path_.data()) != nullptr, "cannot make a folder"); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  [[nodiscard]] std::ptrdiff_t file_count() const {
    return std::distance(std::filesystem::directory_iterator(path_), {});
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "weft-XXXXXX";
};

}  // namespace weft
