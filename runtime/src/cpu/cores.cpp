#include "cpu/cores.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <csignal>

// Null unless the host has OpenMP.
extern "C" {
[[gnu::weak]] int omp_get_proc_bind();
[[gnu::weak]] int omp_get_num_places();
[[gnu::weak]] int omp_get_place_num_procs(int place);
[[gnu::weak]] void omp_get_place_proc_ids(int place, int* cores);
}

namespace weft::runtime::cpu {
namespace {

/// Laid out as a cpu_set_t, but for as many cores as Linux can have.
using Cores = std::bitset<8192>;

/// The helpers run LLVM, which recurses.
constexpr std::size_t kStackBytes = 4 << 20;

Cores cores_of(pid_t thread) {
  Cores cores;
  sched_getaffinity(thread, sizeof cores, reinterpret_cast<cpu_set_t*>(&cores));
  return cores;
}

void move_to(pthread_t thread, const Cores& cores) {
  pthread_setaffinity_np(thread, sizeof cores, reinterpret_cast<const cpu_set_t*>(&cores));
}

constinit Cores cores_at_load;

[[gnu::constructor(101)]] void note_cores_at_load() { cores_at_load = cores_of(0); }

/// With OMP_PROC_BIND, a host's OpenMP may pin the main thread before Weft is loaded. Its places are the cores that
/// the process had until then.
Cores openmp_places() {
  Cores cores;
  if (omp_get_proc_bind == nullptr || omp_get_num_places == nullptr || omp_get_proc_bind() == 0) return cores;
  const Cores own = cores_of(0);
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::array<int, Cores().size()> members;
    omp_get_place_proc_ids(place, members.data());
    std::for_each_n(members.begin(), omp_get_place_num_procs(place), [&](int core) { cores.set(core); });
  }
  move_to(pthread_self(), own);  // LLVM's OpenMP pins the thread that asks.
  return cores;
}

Cores process_cores() { return cores_at_load | cores_of(getpid()) | cores_of(0) | openmp_places(); }

}  // namespace

int core_count() { return std::max(static_cast<int>(process_cores().count()), 1); }

bool start_thread(void* (*body)(void*), void* argument) noexcept {
  // A crash handler or a profiler still sees the thread's own signals.
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) sigdelset(&blocked, own);

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  const bool started = pthread_attr_setsigmask_np(&attributes, &blocked) == 0 &&
                       pthread_create(&thread, &attributes, body, argument) == 0;
  pthread_attr_destroy(&attributes);
  if (!started) return false;
  move_to(thread, process_cores());
  pthread_detach(thread);
  return true;
}

}  // namespace weft::runtime::cpu
