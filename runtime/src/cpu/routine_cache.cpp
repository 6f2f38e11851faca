#include "cpu/routine_cache.h"

#include <list>
#include <unordered_map>

#include "cpu/locks.h"
#include "cpu/threads.h"
#include "disk_cache.h"

namespace weft::runtime::cpu {
namespace {

using codegen::cpu::Source;

constexpr double kCyclesToCompile = 1e7;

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
    if (routines[i].routine == nullptr) routines[i].routine = recent_routines().find(keys[i]);
    if (routines[i].routine == nullptr) missing.push_back(i);
  }
  return missing;
}

CachedRoutine load_or_compile(const Source& source, const std::string& key) {
  const DiskCache disk;
  std::optional<std::string> object = disk.read(key);
  const bool is_new = !object;
  if (is_new) object = codegen::cpu::compile_object(source);
  auto routine = std::make_shared<const LinkedRoutine>(*object);
  if (is_new) disk.write(key, *object);

  const auto lock = hold(Lock::Routines);
  recent_routines().insert(key, routine);
  return {std::move(routine), is_new};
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
  parallel_for(count, workers_for(count, kCyclesToCompile * static_cast<double>(count)),
               [&](int, std::int64_t begin, std::int64_t end) {
                 for (const std::size_t i : std::span(missing.begin() + begin, missing.begin() + end)) {
                   routines[i] = load_or_compile(sources[i], keys[i]);
                 }
               });
  return routines;
}

}  // namespace weft::runtime::cpu
