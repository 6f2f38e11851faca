#include "cpu/container.h"

#include <engine/shape.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

namespace weft::runtime::cpu {
namespace {

std::vector<std::string> lines_of(const std::string& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

/// Whether a list with commas has the word. The empty list has the empty word.
bool lists(const std::string& list, const std::string& word) {
  return ("," + list + ",").find("," + word + ",") != std::string::npos;
}

/// From lines such as "4:cpu,cpuacct:/docker/7f".
std::string group_of(const std::string& root, const std::string& controller) {
  for (const std::string& line : lines_of(root + "/proc/self/cgroup")) {
    const std::size_t first = line.find(':') + 1;
    const std::size_t last = line.find(':', first);
    if (last != std::string::npos && lists(line.substr(first, last - first), controller)) return line.substr(last + 1);
  }
  return "";
}

/// The folders of the process's group and of its ancestors. The empty controller stands for version 2.
std::vector<std::string> folders_of(const std::string& root, const std::string& controller) {
  const std::string group = group_of(root, controller) + "/";
  std::vector<std::string> folders;
  // As in "37 36 0:33 /docker/7f /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct".
  for (const std::string& line : lines_of(root + "/proc/self/mountinfo")) {
    std::istringstream fields(line);
    std::string skipped, shown, place, type, options;
    fields >> skipped >> skipped >> skipped >> shown >> place;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> type >> skipped >> options;
    if (controller.empty() ? type != "cgroup2" : type != "cgroup" || !lists(options, controller)) continue;
    if (!shown.ends_with('/')) shown += '/';
    // A container may be shown its own group alone, under another name.
    const std::string below = "/" + (group.starts_with(shown) ? group.substr(shown.size()) : "");
    for (std::size_t end = 0; end != std::string::npos; end = below.find('/', end + 1)) {
      folders.push_back(root + place + below.substr(0, end + 1));
    }
  }
  return folders;
}

/// 0 for "max", and for a file that is not there.
std::int64_t number_in(const std::string& path, int position = 0) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  std::int64_t number = 0;
  for (int i = 0; i <= position; ++i) file >> number;
  return file ? number : 0;
}

}  // namespace

ContainerLimits read_container_limits(const std::string& root) {
  ContainerLimits limits;
  const auto limit_cores = [&](std::int64_t quota, std::int64_t period) {
    if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, ceil_div(quota, period));
  };
  const auto limit_memory = [&](std::int64_t bytes) {
    if (bytes > 0) limits.memory_bytes = std::min(limits.memory_bytes, bytes);
  };
  for (const std::string& folder : folders_of(root, "")) {
    limit_cores(number_in(folder + "cpu.max"), number_in(folder + "cpu.max", 1));
    limit_memory(number_in(folder + "memory.max"));
  }
  for (const std::string& folder : folders_of(root, "cpu")) {
    limit_cores(number_in(folder + "cpu.cfs_quota_us"), number_in(folder + "cpu.cfs_period_us"));
  }
  for (const std::string& folder : folders_of(root, "memory"))
    limit_memory(number_in(folder + "memory.limit_in_bytes"));
  return limits;
}

}  // namespace weft::runtime::cpu
