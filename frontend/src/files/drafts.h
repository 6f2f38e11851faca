// Hidden files that must not outlive the process. While there are any, each signal that would end the process
// unhandled, such as Ctrl-C or SIGTERM, removes them first. A host's own handlers stay as they are.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>

namespace weft::frontend {

/// Gives a descriptor for writing, or else -1 and errno.
int create_draft(const std::string& path, mode_t mode);
/// It may have been renamed.
void remove_draft(const std::string& path) noexcept;

/// While one lives, those signals wait, and so do the two functions above.
class DraftLock {
 public:
  DraftLock();
  DraftLock(const DraftLock&) = delete;
  DraftLock& operator=(const DraftLock&) = delete;
  ~DraftLock();

 private:
  sigset_t old_mask_{};
};

}  // namespace weft::frontend
