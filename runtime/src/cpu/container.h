#pragma once

#include <cstdint>
#include <limits>
#include <string>

namespace weft::runtime::cpu {

/// The tightest limits of the process's control groups and their ancestors, in version 1 or 2.
struct ContainerLimits {
  static constexpr std::int64_t kNone = std::numeric_limits<std::int64_t>::max();
  /// The CPU quota, rounded up.
  std::int64_t cores = kNone;
  std::int64_t memory_bytes = kNone;
};

/// `root` comes before every path. A file that is missing or makes no sense sets no limit.
ContainerLimits read_container_limits(const std::string& root = "");

}  // namespace weft::runtime::cpu
