// Compiled kernels on disk, for every back end. A cache that is missing, damaged or read-only only causes misses.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace weft::runtime {

/// Any number of threads and processes may use one folder at once. An entry serves only the build of Weft that wrote
/// it, so a key needs to name only the source, the hardware and any compiler that is loaded at run time.
class DiskCache {
 public:
  static constexpr std::int64_t kDefaultLimit = std::int64_t{128} << 20;

  /// In $WEFT_CACHE_DIR, else $XDG_CACHE_HOME/weft, else ~/.cache/weft. With none of them it keeps nothing.
  DiskCache();
  explicit DiskCache(std::filesystem::path folder, std::int64_t limit_bytes = kDefaultLimit);
  /// A folder that a program names as it names its libraries. Any user may own it, and nothing is evicted from it.
  static DiskCache shipped(std::filesystem::path folder);

  [[nodiscard]] std::optional<std::string> read(std::string_view key) const;
  /// Returns false, with errno set, if it fails.
  bool write(std::string_view key, std::string_view bytes) const;

 private:
  void evict_oldest() const;

  std::filesystem::path folder_;
  std::int64_t limit_bytes_;
  bool is_shipped_ = false;
};

}  // namespace weft::runtime
