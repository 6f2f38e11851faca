#include "cpu/threads.h"

#include <sched.h>
#include <weft/c_api.h>
#include <weft/weft.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <thread>

#include "cpu/container.h"
#include "helpers.h"

namespace {

using namespace weft;
using namespace weft::testing;
using runtime::cpu::parallel_for;

int cores_of_this_thread() {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  return CPU_COUNT(&cores);
}

int usual_thread_count() {
  return static_cast<int>(std::min<std::int64_t>(cores_of_this_thread(), runtime::cpu::read_container_limits().cores));
}

void pin_this_thread() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  expect(sched_setaffinity(0, sizeof cores, &cores) == 0);
}

std::ptrdiff_t threads_in_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

/// Returns only if that many workers are in the pool at once.
template <class Work>
void on_each_worker(int workers, const Work& work) {
  std::latch all(workers);
  parallel_for(workers, workers, [&](int worker, std::int64_t, std::int64_t) {
    all.arrive_and_wait();
    work(worker);
  });
}

Tensor large_work(const Tensor& x) { return x.softmax(1).cumsum(0); }
Tensor large_input() { return arange(1 << 20).view({1024, 1024}).sin().eval(); }

}  // namespace

TEST_CASE("A pinned first caller leaves the pool all the cores", "[threads]") {
  const int cores = cores_of_this_thread();
  const int usual = usual_thread_count();
  const auto first_use = [&] {
    pin_this_thread();
    expect(get_num_threads() == usual);
    on_each_worker(usual, [&](int worker) { expect(cores_of_this_thread() == (worker == 0 ? 1 : cores)); });
  };
  check_in_child(first_use);
  check_in_child([&] { std::thread(first_use).join(); });
}

TEST_CASE("A host with OMP_PROC_BIND has the cores that it was started with", "[threads]") {
  const auto run_host = [] {
    setenv("OMP_PROC_BIND", "true", 1);
    return execl(OPENMP_HOST, OPENMP_HOST, PLUGIN, std::to_string(usual_thread_count()).c_str(), nullptr) == 0;
  };
  CHECK(holds_in_child(run_host));
  CHECK(holds_in_child([&] {
    pin_this_thread();  // As taskset does.
    return run_host();
  }));
}

TEST_CASE("A child has threads, whether it was forked before the first use or after", "[threads]") {
  const auto uses_three_threads = [] {
    set_num_threads(3);
    large_work(large_input()).eval();
    return threads_in_process() == 3;
  };
  CHECK(holds_in_child([&] { return uses_three_threads() && holds_in_child(uses_three_threads); }));
}

TEST_CASE("set_num_threads holds for work that was compiled before, and changes no bit", "[threads]") {
  check_in_child([] {
    set_num_threads(1);
    const Tensor x = large_input();
    const std::vector<float> alone = large_work(x).to_vector<float>();
    expect(threads_in_process() == 1);
    set_num_threads(4);
    expect(large_work(x).to_vector<float>() == alone);
    expect(threads_in_process() == 4);

    set_num_threads(2);
    parallel_for(100'000, 4, [](int worker, std::int64_t, std::int64_t) { expect(worker < 2); });
  });
}

TEST_CASE("A plan's workspace serves any later thread count", "[threads]") {
  check_in_child([] {
    set_num_threads(2);
    const Tensor x = large_input();
    const std::vector<float> input = x.to_vector<float>();
    const Plan plan(large_work, {{DType::Float32, x.shape()}});
    std::vector<char> workspace(plan.workspace_bytes());
    for (const int count : {1, 8}) {
      set_num_threads(count);
      std::vector<float> output(input.size());
      plan.run({{input.data(), x.shape()}}, {{output.data(), x.shape()}}, {workspace.data(), workspace.size()});
      expect(output == large_work(x).to_vector<float>());
    }
  });
}

TEST_CASE("A bad thread count is refused, in C++ and in C", "[threads]") {
  check_in_child([] {
    setenv("WEFT_NUM_THREADS", "many", 1);
    expect(message_of<Error>(get_num_threads).ends_with("but it is 'many'"));
    std::int32_t count = 0;
    expect(weft_set_num_threads(5) == WEFT_OK && weft_set_num_threads(1025) == WEFT_INVALID);
    expect(message_of<Error>([] { set_num_threads(0); }).ends_with("from 1 to 1024, but is 0"));
    expect(weft_get_num_threads(&count) == WEFT_OK && count == 5 && weft_get_num_threads(nullptr) == WEFT_INVALID);
  });
}

TEST_CASE("Callers share the pool, and each item is done once by a worker that is alone", "[threads]") {
  check_in_child([] {
    set_num_threads(4);
    std::vector<std::jthread> callers(3);
    for (std::jthread& caller : callers) {
      caller = std::jthread([] {
        for (std::int64_t items = 0; items < 1000; ++items) {
          std::array<std::atomic<bool>, 3> is_busy;
          std::vector<int> visits(static_cast<std::size_t>(items));
          parallel_for(items, 3, [&](int worker, std::int64_t begin, std::int64_t end) {
            expect(!is_busy.at(worker).exchange(true));
            for (std::int64_t item = begin; item < end; ++item) ++visits[item];
            is_busy[worker] = false;
          });
          expect(std::ranges::count(visits, 1) == items);
        }
      });
    }
  });
}

TEST_CASE("A helper's exception reaches the caller, and the pool goes on", "[threads]") {
  check_in_child([] {
    set_num_threads(3);
    const auto fail_in_helpers = [](int worker) {
      if (worker > 0) throw Error("in a helper");
    };
    for (int round = 0; round < 3; ++round) {
      expect(message_of<Error>([&] { on_each_worker(3, fail_in_helpers); }) == "in a helper");
    }
  });
}

TEST_CASE("Helpers leave the host's signals to its own threads", "[threads]") {
  check_in_child([] {
    set_num_threads(2);
    on_each_worker(2, [](int worker) {
      sigset_t blocked;
      pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
      expect(sigismember(&blocked, SIGTERM) == worker && sigismember(&blocked, SIGSEGV) == 0);
    });
  });
}

TEST_CASE("Work is done without the threads that cannot start, and with them once they can", "[threads]") {
  check_in_child([] {
    set_num_threads(3);
    std::atomic<std::int64_t> done = 0;
    {
      const AddressLimit limit(kMegabyte);
      parallel_for(1000, 3, [&](int, std::int64_t begin, std::int64_t end) { done += end - begin; });
    }
    expect(done == 1000 && threads_in_process() == 1);
    on_each_worker(3, [](int) {});
  });
}
