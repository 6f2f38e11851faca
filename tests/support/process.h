// Child processes, memory and temporary folders.
#pragma once

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace weft::testing {

constexpr std::int64_t kMegabyte = 1 << 20;

/// As waitpid gives it: 0 if `work` gives true in a child process. One that hangs is ended after a minute.
template <class Work>
int status_of_child(const Work& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    [&]() noexcept { _exit(work() ? 0 : 1); }();
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

template <class Work>
bool holds_in_child(const Work& work) {
  return status_of_child(work) == 0;
}

struct ProcessMemory {
  ProcessMemory() {
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    mapped *= sysconf(_SC_PAGESIZE);
    resident *= sysconf(_SC_PAGESIZE);
  }
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
};

/// As `ulimit -v` does, it lets the process map only `room` bytes more.
class AddressLimit {
 public:
  explicit AddressLimit(std::int64_t room) {
    getrlimit(RLIMIT_AS, &before_);
    const rlimit tight{static_cast<rlim_t>(ProcessMemory().mapped + room), before_.rlim_max};
    setrlimit(RLIMIT_AS, &tight);
  }
  AddressLimit(const AddressLimit&) = delete;
  AddressLimit& operator=(const AddressLimit&) = delete;
  ~AddressLimit() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

struct Folder {
  Folder() {
    std::string name = std::filesystem::temp_directory_path() / "weft-test-XXXXXX";
    path = mkdtemp(name.data());
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path); }

  std::string operator/(const std::string& name) const { return path / name; }
  [[nodiscard]] std::vector<std::filesystem::path> files() const {
    return {std::filesystem::directory_iterator(path), std::filesystem::directory_iterator()};
  }

  std::filesystem::path path;
};

}  // namespace weft::testing
