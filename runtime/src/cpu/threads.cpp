#include "cpu/threads.h"

#include <engine/check.h>
#include <engine/shape.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <thread>

#include "cpu/locks.h"

namespace weft::runtime::cpu {
namespace {

constexpr int kMaxThreads = 1024;
/// Less work than this is done before another thread has woken.
constexpr double kMinCyclesPerWorker = 20'000;

int core_count() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, kMaxThreads);
}

int read_thread_count() {
  const char* variable = std::getenv("WEFT_NUM_THREADS");
  const std::string_view text = variable == nullptr ? "" : variable;
  if (text.empty()) return core_count();
  int count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc{} || end != text.end() || count < 1 || count > kMaxThreads) {
    fail("WEFT_NUM_THREADS must be a whole number from 1 to {}, but it is '{}'", kMaxThreads, text);
  }
  return count;
}

/// An arena of its own keeps a waiting thread from running the host program's tasks while it holds a lock.
/// It is never destroyed, since the destructors of the host's globals may still compute.
struct Threads {
  Threads() {
    if (thread_count() > core_count())
      more_than_cores.emplace(tbb::global_control::max_allowed_parallelism, thread_count());
  }
  std::optional<tbb::global_control> more_than_cores;
  tbb::task_arena arena{thread_count()};
};

}  // namespace

int thread_count() {
  static const int count = read_thread_count();
  return count;
}

int workers_for(std::int64_t items, double cycles) {
  const double most =
      std::min({static_cast<double>(thread_count()), static_cast<double>(items), cycles / kMinCyclesPerWorker});
  return std::max(1, static_cast<int>(most));
}

void share_out(std::int64_t items, int workers, RangeTask task, const void* context) {
  if (is_forked_child()) return task(context, 0, 0, items);
  // Long ranges at first keep the prefetchers busy, and short ones at the end let the workers finish together.
  std::atomic<std::int64_t> next = 0;
  const auto work = [&](int worker) {
    for (std::int64_t begin = next; begin < items;) {
      const std::int64_t end = begin + ceil_div(items - begin, 4 * workers);
      if (!next.compare_exchange_weak(begin, end)) continue;
      task(context, worker, begin, end);
      begin = next;
    }
  };
  static auto* const threads = new Threads;
  threads->arena.execute([&] { tbb::parallel_for(0, workers, work, tbb::simple_partitioner()); });
}

}  // namespace weft::runtime::cpu
