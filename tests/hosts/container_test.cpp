// The limits of control groups, from folders that stand for /proc and /sys.
#include "cpu/container.h"

#include <map>

#include "helpers.h"

namespace {

using weft::runtime::cpu::ContainerLimits;
using Limits = std::pair<std::int64_t, std::int64_t>;
constexpr std::int64_t kNone = ContainerLimits::kNone;

Limits limits_with(const std::map<std::string, std::string>& files) {
  const weft::testing::Folder root;
  for (const auto& [name, text] : files) {
    create_directories((root.path / name).parent_path());
    std::ofstream(root.path / name) << text << '\n';
  }
  const ContainerLimits limits = weft::runtime::cpu::read_container_limits(root.path);
  return {limits.cores, limits.memory_bytes};
}

constexpr const char* kVersion2 =
    "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate";

}  // namespace

TEST_CASE("A container with its own namespace has the limits at the top", "[container]") {
  CHECK(limits_with({{"proc/self/mountinfo", kVersion2},
                     {"proc/self/cgroup", "0::/"},
                     {"sys/fs/cgroup/cpu.max", "150000 100000"},
                     {"sys/fs/cgroup/memory.max", "536870912"}}) == Limits{2, 536'870'912});
}

TEST_CASE("A group is bound by its ancestors, and not by its siblings", "[container]") {
  CHECK(limits_with({{"proc/self/mountinfo", kVersion2},
                     {"proc/self/cgroup", "0::/pods/a:b/main"},
                     {"sys/fs/cgroup/pods/cpu.max", "300000 100000"},
                     {"sys/fs/cgroup/pods/memory.max", "9000"},
                     {"sys/fs/cgroup/pods/other/memory.max", "1000"},
                     {"sys/fs/cgroup/pods/a:b/cpu.max", "max 100000"},
                     {"sys/fs/cgroup/pods/a:b/memory.max", "max"},
                     {"sys/fs/cgroup/pods/a:b/main/cpu.max", "800000 100000"},
                     {"sys/fs/cgroup/pods/a:b/main/memory.max", "7000"}}) == Limits{3, 7000});
}

TEST_CASE("Version 1 has a tree for each controller", "[container]") {
  CHECK(limits_with({{"proc/self/mountinfo",
                      "35 30 0:30 /docker/7f /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
                      "36 30 0:31 /docker/7f /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"
                      "37 30 0:32 /docker/7f /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
                      "38 30 0:33 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"},
                     {"proc/self/cgroup", "5:cpuset:/x\n4:memory:/docker/7f/job\n3:cpu,cpuacct:/docker/7f\n0::/"},
                     {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "20000"},
                     {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"},
                     {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712"},
                     {"sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4096"}}) == Limits{1, 4096});
}

TEST_CASE("Files that are missing, unlimited or broken set no limit", "[container]") {
  CHECK(limits_with({}) == Limits{kNone, kNone});
  CHECK(limits_with({{"proc/self/mountinfo", "\nnonsense\n1 2 0:3 / /cpu rw - cgroup cgroup rw,cpu"},
                     {"proc/self/cgroup", "nonsense\n1:cpu:/"},
                     {"cpu/cpu.cfs_quota_us", "-1"},
                     {"cpu/cpu.cfs_period_us", "100000"}}) == Limits{kNone, kNone});
  CHECK(limits_with({{"proc/self/mountinfo", kVersion2},
                     {"sys/fs/cgroup/cpu.max", "50000 0"},
                     {"sys/fs/cgroup/memory.max", "99999999999999999999999"}}) == Limits{kNone, kNone});
}
