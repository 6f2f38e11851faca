#include "evaluation/executable_cache.h"

#include <weft/resources.h>

#include <list>
#include <unordered_map>

#include "evaluation/live_nodes.h"

namespace weft::runtime {
namespace {

// Most graphs take two entries: one as live work, and one as a phase.
constexpr std::size_t kMaxEntries = 512;
// A plan's size grows with its graph's, so bounding the keys bounds both.
constexpr std::size_t kMaxKeyWords = std::size_t{1} << 21;

struct Cache {
  struct Entry {
    std::shared_ptr<const Executable> executable;
    std::list<const engine::Signature*>::iterator recency;
  };
  std::unordered_map<engine::Signature, Entry, engine::SignatureHash> entries;
  std::list<const engine::Signature*> newest_first;
  std::size_t key_words = 0;
};

Cache& the_cache() {
  static auto* const cache = new Cache;  // Never freed, as global tensors may be evaluated during exit.
  return *cache;
}

}  // namespace

ExecutableKey::ExecutableKey(engine::Signature signature, Device device) : words_(std::move(signature)) {
  words_.insert(words_.end(), {static_cast<std::int64_t>(device.kind), device.index, get_num_threads()});
}

std::shared_ptr<const Executable> ExecutableKey::find() const {
  auto& [entries, newest_first, key_words] = the_cache();
  const auto found = entries.find(words_);
  if (found == entries.end()) return nullptr;
  newest_first.splice(newest_first.begin(), newest_first, found->second.recency);
  return found->second.executable;
}

void ExecutableKey::insert(const std::shared_ptr<const Executable>& executable) && {
  if (words_.size() > kMaxKeyWords) return;
  words_.shrink_to_fit();
  // Allocated first, so that a failure leaves both containers as they were.
  std::list<const engine::Signature*> link(1);
  // Freed after unlocking.
  std::vector<std::shared_ptr<const Executable>> evicted;
  const GraphLock lock = lock_graphs();
  auto& [entries, newest_first, key_words] = the_cache();
  const auto [added, is_new] = entries.try_emplace(std::move(words_), Cache::Entry{executable, link.begin()});
  if (!is_new) return;
  link.front() = &added->first;
  newest_first.splice(newest_first.begin(), link);
  key_words += added->first.size();

  while (entries.size() > kMaxEntries || key_words > kMaxKeyWords) {
    const auto oldest = entries.find(*newest_first.back());
    evicted.push_back(std::move(oldest->second.executable));
    key_words -= oldest->first.size();
    newest_first.pop_back();
    entries.erase(oldest);
  }
}

}  // namespace weft::runtime
