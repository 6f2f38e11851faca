// The thread pool. Those of TBB and OpenMP share their settings with the host's, hang in a forked child, and end the
// process when a thread cannot start. Here a caller offers its job to the helpers that are free, and does whatever
// they leave. It never waits for a helper that has not begun, so it gets by with none.
#include "cpu/threads.h"

#include <engine/float_mode.h>
#include <engine/shape.h>
#include <pthread.h>
#include <runtime/host_team.h>
#include <weft/resources.h>
#include <xmmintrin.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

#include "cpu/cores.h"

namespace weft::runtime::cpu {
namespace {

/// Less work than this is done before another thread has woken.
constexpr double kMinCyclesPerWorker = 20'000;
/// Bridges the gap between two kernels, for which going to sleep would cost more than they take.
constexpr std::chrono::microseconds kSpinTime{200};

/// The consecutive items with which one worker begins. So from kernel to kernel it keeps to the part of a tensor that
/// is in its cache, and what it fetches ahead is its own.
struct alignas(64) Share {
  std::atomic<std::int64_t> next;
  std::int64_t end;

  [[nodiscard]] bool has_items() const { return next < end; }
};

class Job {
 public:
  Job(std::int64_t items, std::span<Share> shares, RangeTask task, const void* context)
      : shares_(shares), task_(task), context_(context) {
    std::int64_t begin = 0;
    for (std::int64_t left = std::ssize(shares); Share & share : shares) {
      begin = std::construct_at(&share, begin, begin + ceil_div(items - begin, left--))->end;
    }
  }

  /// Returns whether any items were left. Long ranges at first keep the prefetchers busy, and short ones at the end let
  /// the workers finish together.
  bool run_next_range(int worker, std::size_t& finished_shares) noexcept {
    for (; finished_shares < shares_.size() && !has_failed_; ++finished_shares) {
      Share& share = shares_[(static_cast<std::size_t>(worker) + finished_shares) % shares_.size()];
      for (std::int64_t begin = share.next; begin < share.end;) {
        const std::int64_t end = begin + ceil_div(share.end - begin, 4);
        if (!share.next.compare_exchange_weak(begin, end)) continue;
        try {
          task_(context_, worker, begin, end);
        } catch (...) {
          if (!has_failed_.exchange(true)) failure_ = std::current_exception();
        }
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] bool has_items() const { return !has_failed_ && std::ranges::any_of(shares_, &Share::has_items); }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::span<Share> shares_;
  RangeTask task_;
  const void* context_;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

class alignas(64) Helper {
 public:
  /// Whether it was free, and so is the caller's until dismiss().
  bool offer(Job& job, int worker) {
    if (state_ != State::Free || !change(State::Free, State::Claimed)) return false;
    job_ = &job;
    worker_ = worker;
    announce(State::Offered);
    return true;
  }

  /// Takes the offer back, or waits until the helper has left the job.
  void dismiss() {
    if (change(State::Offered, State::Free)) return;
    await(State::Done);
    state_ = State::Free;
  }

  static void* serve(void* helper) {
    const DefaultFloatMode mode;
    for (Helper& self = *static_cast<Helper*>(helper);;) {
      self.await(State::Offered);
      if (!self.change(State::Offered, State::Working)) continue;
      for (std::size_t finished_shares = 0; self.job_->run_next_range(self.worker_, finished_shares);) {
      }
      self.announce(State::Done);
    }
  }

 private:
  enum class State : std::uint8_t { Free, Claimed, Offered, Working, Done };

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void announce(State state) {
    {
      const std::lock_guard lock(mutex_);
      state_ = state;
      ++announcements_;
    }
    changed_.notify_all();
  }

  void await(State state) {
    // An offer that was taken back in time still shows that more are coming, so the spinning starts over.
    while (!spin_until(state)) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&, seen = announcements_] { return state_ == state || announcements_ != seen; });
    }
  }

  [[nodiscard]] bool spin_until(State state) const {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int i = 0; i < 64; ++i, _mm_pause()) {
        if (state_ == state) return true;
      }
      std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
  }

  std::atomic<State> state_ = State::Free;
  Job* job_ = nullptr;
  int worker_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t announcements_ = 0;
};

/// Helpers are never destroyed, since the destructors of the host's globals may still compute.
constinit std::array<std::atomic<Helper*>, kMaxThreads - 1> helpers;
/// Whether a caller has undertaken to start each.
constinit std::array<std::atomic<bool>, kMaxThreads - 1> was_wanted;

// A child has none of its parent's threads, and starts its own.
[[gnu::constructor(101)]] void register_fork_handler() {
  pthread_atfork(nullptr, nullptr, [] {
    for (std::size_t i = 0; i < helpers.size(); ++i) {
      helpers[i] = nullptr;
      was_wanted[i] = false;
    }
  });
}

/// Starts it on first use. Null if that fails, or while another caller is at it.
Helper* helper_at(std::size_t position) {
  if (!was_wanted[position] && !was_wanted[position].exchange(true)) {
    std::unique_ptr<Helper> helper(new (std::nothrow) Helper);
    if (helper != nullptr && start_thread(Helper::serve, helper.get())) {
      helpers[position] = helper.release();
    } else {
      was_wanted[position] = false;
    }
  }
  return helpers[position];
}

thread_local const HostTeam* host_team = nullptr;

/// The whole team comes, and those who are not needed leave: libgomp would end the threads that a smaller team lacks.
void run_on_host_team(Job& job, int workers) {
  const OpenMp& open_mp = host_team->open_mp;
  auto work = [&] {
    const int worker = open_mp.thread_number();
    const DefaultFloatMode mode;
    for (std::size_t finished_shares = 0; worker < workers && job.run_next_range(worker, finished_shares);) {
    }
  };
  open_mp.parallel([](void* data) { (*static_cast<decltype(work)*>(data))(); }, &work, host_team->threads, 0);
  job.rethrow_failure();
}

}  // namespace

int workers_for(std::int64_t items, double cycles) {
  const double most =
      std::min({static_cast<double>(get_num_threads()), static_cast<double>(items), cycles / kMinCyclesPerWorker});
  return std::max(1, static_cast<int>(most));
}

void share_out(std::int64_t items, int workers, RangeTask task, const void* context) {
  int threads = get_num_threads();
  workers = std::min(workers, threads);
  const auto share_count = static_cast<std::size_t>(workers);
  auto* const shares =
      static_cast<Share*>(__builtin_alloca_with_align(share_count * sizeof(Share), 8 * alignof(Share)));
  Job job(items, {shares, share_count}, task, context);
  if (host_team != nullptr) return run_on_host_team(job, workers);
  std::array<Helper*, kMaxThreads> team;
  int size = 0;
  std::size_t finished_shares = 0;
  do {
    // Helpers that other callers had may have come free since the last range.
    for (int i = 0; i < threads - 1 && size < workers - 1 && job.has_items(); ++i) {
      Helper* const helper = helper_at(i);
      if (helper == nullptr) {
        threads = i + 1;
      } else if (helper->offer(job, size + 1)) {
        team[size++] = helper;
      }
    }
  } while (job.run_next_range(0, finished_shares));
  std::for_each_n(team.begin(), size, [](Helper* helper) { helper->dismiss(); });
  job.rethrow_failure();
}

}  // namespace weft::runtime::cpu

namespace weft::runtime {

HostTeam::HostTeam(OpenMp open_mp, unsigned threads)
    : open_mp(open_mp), threads(threads), outer_(std::exchange(cpu::host_team, this)) {}

HostTeam::~HostTeam() { cpu::host_team = outer_; }

}  // namespace weft::runtime
