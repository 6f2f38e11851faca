#include "cpu/locks.h"

#include <pthread.h>

#include <array>

namespace weft::runtime::cpu {
namespace {

constinit std::array<std::mutex, static_cast<std::size_t>(Lock::Pool) + 1> mutexes;

void lock_all() {
  for (std::mutex& mutex : mutexes) mutex.lock();
}

void unlock_all() {
  for (std::mutex& mutex : mutexes) mutex.unlock();
}

// The handlers that are registered first run last, and any other lock may be held while memory is freed.
[[gnu::constructor(101)]] void register_fork_handlers() { pthread_atfork(lock_all, unlock_all, unlock_all); }

}  // namespace

std::unique_lock<std::mutex> hold(Lock lock) { return std::unique_lock(mutexes[static_cast<std::size_t>(lock)]); }

}  // namespace weft::runtime::cpu
