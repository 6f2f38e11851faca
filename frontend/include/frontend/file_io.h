// Reading files, and replacing them safely.
#pragma once

#include <engine/check.h>
#include <engine/ops.h>

#include <cstdint>
#include <cstdio>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace weft::frontend {

/// A sound file holds a tensor that Weft has no dtype for.
class UnsupportedTensor : public Error {
 public:
  using Error::Error;
};

/// Runs `work`, and puts "`context`: " before the message of a weft::Error.
template <class Work>
auto in_context(std::string_view context, Work work) {
  try {
    return work();
  } catch (const engine::FaultError& error) {
    throw engine::FaultError(fmt::format("{}: {}", context, error.what()));
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(fmt::format("{}: {}", context, error.what()));
  } catch (const UnsupportedTensor& error) {
    throw UnsupportedTensor(fmt::format("{}: {}", context, error.what()));
  } catch (const Error& error) {
    fail("{}: {}", context, error.what());
  }
}

/// The text for errno.
std::string last_system_error();

/// These two leave it to the caller to name the file in a message.
std::unique_ptr<std::istream> open_for_reading(const std::string& path);
std::string read_text(const std::string& path, std::int64_t max_bytes);

/// New contents for some files. Each is written beside its target, and no target changes before commit().
/// A target keeps its owner, its mode and the symbolic links to it.
class StagedFiles {
 public:
  /// Returns false, with errno set, if it fails.
  using Writer = std::function<bool(std::FILE*)>;

  StagedFiles() = default;
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  /// The file's content is the parts, one after the other. A device, a pipe or standard output is written at once.
  void add(const std::string& path, const std::vector<std::string_view>& parts);
  void add_written(const std::string& path, const Writer& write);
  /// Call it once.
  void commit();

 private:
  struct Draft {
    std::string path;
    /// Only root can give a file to another owner. Anyone else must copy the draft into that owner's file.
    bool may_replace = true;
    bool is_complete = false;
  };
  /// By their targets.
  std::map<std::string, Draft> drafts_;
};

void write_file(const std::string& path, const std::vector<std::string_view>& parts);

}  // namespace weft::frontend
