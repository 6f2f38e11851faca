#include "cpu/routine_cache.h"

#include <weft/resources.h>

#include <list>
#include <unordered_map>

#include "cpu/block_pool.h"
#include "cpu/locks.h"
#include "cpu/threads.h"
#include "stored_kernels.h"

namespace weft::runtime::cpu {
namespace {

using codegen::cpu::Source;

constexpr double kCyclesToCompile = 1e7;
/// When LLVM runs out of memory it loses what it has taken, so it starts only with this much to spare.
constexpr std::int64_t kRoomForLlvm = 16 << 20;
/// To give a thread a heap, glibc maps 128 MiB. A thread without one takes a page for each allocation.
constexpr std::int64_t kRoomForThread = (128 << 20) + kRoomForLlvm;

/// The routines that were used last. One that drops out lives on for as long as an executable holds it.
class RecentRoutines {
 public:
  std::shared_ptr<const LinkedRoutine> find(std::string_view key) {
    const auto found = positions_.find(key);
    if (found == positions_.end()) return nullptr;
    newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
    return found->second->routine;
  }

  void insert(std::string key, std::shared_ptr<const LinkedRoutine> routine) {
    std::list<Entry> added = {{std::move(key), std::move(routine)}};
    if (!positions_.try_emplace(added.front().key, added.begin()).second) return;
    bytes_ += added.front().bytes();
    newest_first_.splice(newest_first_.begin(), added);
    while (bytes_ > kMaxBytes) {
      bytes_ -= newest_first_.back().bytes();
      positions_.erase(newest_first_.back().key);
      newest_first_.pop_back();
    }
  }

 private:
  static constexpr std::int64_t kMaxBytes = 16 << 20;

  struct Entry {
    std::string key;
    std::shared_ptr<const LinkedRoutine> routine;
    [[nodiscard]] std::int64_t bytes() const { return std::ssize(key) + routine->bytes(); }
  };

  std::list<Entry> newest_first_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> positions_;
  std::int64_t bytes_ = 0;
};

/// Needs Lock::Routines. Never destroyed, since a global tensor may be evaluated while the process exits.
RecentRoutines& recent_routines() {
  static auto* const routines = new RecentRoutines;
  return *routines;
}

/// Fills the gaps that it can, and gives the positions of the others.
std::vector<std::size_t> find_in_memory(std::span<const std::string> keys, std::span<CachedRoutine> routines) {
  const auto lock = hold(Lock::Routines);
  std::vector<std::size_t> missing;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (routines[i].routine == nullptr && !shipment_lacks(keys[i]))
      routines[i].routine = recent_routines().find(keys[i]);
    if (routines[i].routine == nullptr) missing.push_back(i);
  }
  return missing;
}

void require_room_for_llvm() {
  if (has_room_for(kRoomForLlvm)) return;
  release_idle_memory();
  if (!has_room_for(kRoomForLlvm)) throw std::bad_alloc();
}

int threads_to_compile(std::int64_t count) {
  int threads = workers_for(count, kCyclesToCompile * static_cast<double>(count));
  while (threads > 1 && !has_room_for(threads * kRoomForThread)) threads /= 2;
  return threads;
}

}  // namespace

std::vector<CachedRoutine> obtain_routines(std::span<const Source> sources) {
  std::vector<std::string> keys;
  keys.reserve(sources.size());
  for (const Source& source : sources) keys.push_back(key_of(source));
  std::vector<CachedRoutine> routines(sources.size());
  if (find_in_memory(keys, routines).empty()) return routines;

  // One batch at a time: threads that want the same routine compile it once, and no fork splits LLVM's own locks.
  const auto lock = hold(Lock::Compiler);
  const std::vector<std::size_t> missing = find_in_memory(keys, routines);
  const std::int64_t count = std::ssize(missing);
  std::vector<StoredKernel> objects(sources.size());
  parallel_for(count, threads_to_compile(count), [&](int, std::int64_t begin, std::int64_t end) {
    for (const std::size_t i : std::span(missing.begin() + begin, missing.begin() + end)) {
      objects[i] = read_or_compile(keys[i], [&] {
        require_room_for_llvm();
        return codegen::cpu::compile_object(sources[i]);
      });
    }
  });
  // Linking takes the loader's lock, which this thread holds if it is making a plugin's global tensor.
  for (const std::size_t i : missing) {
    require_room_for_llvm();
    routines[i] = {std::make_shared<const LinkedRoutine>(objects[i].bytes), objects[i].was_compiled};
    const auto routines_lock = hold(Lock::Routines);
    recent_routines().insert(keys[i], routines[i].routine);
  }
  return routines;
}

}  // namespace weft::runtime::cpu
