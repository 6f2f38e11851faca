// Reading files, and replacing them safely.
#pragma once

#include <engine/check.h>
#include <engine/ops.h>

#include <cstdint>
#include <iosfwd>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace weft::frontend {

/// Runs `work`, and puts "`context`: " before the message of a weft::Error.
template <class Work>
auto in_context(std::string_view context, Work work) {
  try {
    return work();
  } catch (const engine::FaultError& error) {
    throw engine::FaultError(fmt::format("{}: {}", context, error.what()));
  } catch (const Error& error) {
    fail("{}: {}", context, error.what());
  }
}

/// These two leave it to the caller to name the file in a message.
std::unique_ptr<std::istream> open_for_reading(const std::string& path);
std::string read_text(const std::string& path, std::int64_t max_bytes);

/// New contents for some files. Each is written beside its target, and no target changes before commit().
class StagedFiles {
 public:
  StagedFiles() = default;
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  /// The file's content is the parts, one after the other. A device, a pipe or standard output is written at once.
  void add(const std::string& path, const std::vector<std::string_view>& parts);
  void commit();

 private:
  /// By their targets.
  std::map<std::string, std::string> temporaries_;
};

void write_file(const std::string& path, const std::vector<std::string_view>& parts);

}  // namespace weft::frontend
