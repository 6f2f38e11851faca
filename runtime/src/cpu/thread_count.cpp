#include <engine/check.h>
#include <weft/resources.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "cpu/container.h"
#include "cpu/cores.h"
#include "cpu/threads.h"

namespace weft {

using namespace runtime::cpu;

namespace {

/// 0 until it is first set or read.
constinit std::atomic<int> thread_count = 0;

int default_thread_count() {
  const char* variable = std::getenv("WEFT_NUM_THREADS");
  const std::string_view text = variable == nullptr ? "" : variable;
  if (text.empty()) {
    return static_cast<int>(std::min<std::int64_t>({core_count(), read_container_limits().cores, kMaxThreads}));
  }
  int count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc{} || end != text.end() || count < 1 || count > kMaxThreads) {
    fail("WEFT_NUM_THREADS must be a whole number from 1 to {}, but it is '{}'", kMaxThreads, text);
  }
  return count;
}

}  // namespace

int get_num_threads() {
  if (int unset = 0; thread_count == unset) thread_count.compare_exchange_strong(unset, default_thread_count());
  return thread_count;
}

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    fail("set_num_threads: the count must be from 1 to {}, but is {}", kMaxThreads, count);
  }
  thread_count = count;
}

}  // namespace weft
