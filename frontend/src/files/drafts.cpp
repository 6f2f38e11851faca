#include "files/drafts.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <map>

namespace weft::frontend {
namespace {

constexpr std::array kFatalSignals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXFSZ};

/// A signal's handler may not use a mutex. This lock holds a process id, so that a forked child finds it free.
std::atomic<pid_t> lock_holder = 0;
/// Each with the process that made it.
std::map<std::string, pid_t> drafts;

void take_lock() {
  while (lock_holder.exchange(getpid()) == getpid()) poll(nullptr, 0, 1);
}

sigset_t fatal_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : kFatalSignals) sigaddset(&set, number);
  return set;
}

void remove_drafts_and_die(int number) {
  take_lock();
  for (const auto& [path, maker] : drafts) {
    if (maker == getpid()) unlink(path.c_str());
  }
  signal(number, SIG_DFL);
  raise(number);
  const sigset_t blocked = fatal_signals();
  pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
  // The first process of a container survives its own signal.
  _exit(128 + number);
}

void replace_handlers(sighandler_t from, sighandler_t to) {
  for (const int number : kFatalSignals) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action = {};
    action.sa_handler = to;
    action.sa_mask = fatal_signals();
    sigaction(number, &action, nullptr);
  }
}

}  // namespace

DraftLock::DraftLock() {
  // A handler on this thread would wait for ever.
  const sigset_t signals = fatal_signals();
  pthread_sigmask(SIG_BLOCK, &signals, &old_mask_);
  take_lock();
}

DraftLock::~DraftLock() {
  lock_holder = 0;
  pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
}

int create_draft(const std::string& path, mode_t mode) {
  const DraftLock lock;
  drafts.emplace(path, getpid());
  replace_handlers(SIG_DFL, remove_drafts_and_die);
  return open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

void remove_draft(const std::string& path) noexcept {
  const DraftLock lock;
  unlink(path.c_str());
  drafts.erase(path);
  if (drafts.empty()) replace_handlers(remove_drafts_and_die, SIG_DFL);
}

}  // namespace weft::frontend
