#include "evaluation/executable_cache.h"

#include <codegen/digest.h>
#include <weft/resources.h>

#include <limits>
#include <list>
#include <unordered_map>

#include "evaluation/live_nodes.h"
#include "stored_kernels.h"

namespace weft::runtime {
namespace {

// Most graphs take two entries: one as live work, and one as a phase.
constexpr std::size_t kMaxEntries = 512;
// A plan's size grows with the signature of its phase, so this bounds the plans.
constexpr std::size_t kMaxWords = std::size_t{1} << 21;
// A longer key gives way to its digest, since the plan of a long loop is far smaller than its graph.
constexpr std::size_t kMaxKeyWords = 1024;

struct Cache {
  struct Entry {
    std::shared_ptr<const Executable> executable;
    std::list<const engine::Signature*>::iterator recency;
    std::size_t words;
  };
  std::unordered_map<engine::Signature, Entry, engine::SignatureHash> entries;
  std::list<const engine::Signature*> newest_first;
  std::size_t words = 0;
};

Cache& the_cache() {
  static auto* const cache = new Cache;  // Never freed, as global tensors may be evaluated during exit.
  return *cache;
}

}  // namespace

ExecutableKey::ExecutableKey(engine::Signature signature, Device device) : words_(std::move(signature)) {
  if (words_.size() > kMaxKeyWords) {
    const auto [low, high] = codegen::digest_of(words_);
    // No signature begins so.
    words_ = engine::Signature{std::numeric_limits<std::int64_t>::min(), low, high};
  }
  words_.insert(words_.end(),
                {static_cast<std::int64_t>(device.kind), device.index, get_num_threads(), shipment_number()});
}

std::shared_ptr<const Executable> ExecutableKey::find() const {
  auto& [entries, newest_first, words] = the_cache();
  const auto found = entries.find(words_);
  if (found == entries.end()) return nullptr;
  newest_first.splice(newest_first.begin(), newest_first, found->second.recency);
  return found->second.executable;
}

void ExecutableKey::insert(const std::shared_ptr<const Executable>& executable, std::size_t phase_words) && {
  if (phase_words > kMaxWords) return;
  words_.shrink_to_fit();
  // Allocated first, so that a failure leaves both containers as they were.
  std::list<const engine::Signature*> link(1);
  // Freed after unlocking.
  std::vector<std::shared_ptr<const Executable>> evicted;
  const GraphLock lock = lock_graphs();
  auto& [entries, newest_first, words] = the_cache();
  const auto [added, is_new] =
      entries.try_emplace(std::move(words_), Cache::Entry{executable, link.begin(), phase_words});
  if (!is_new) return;
  link.front() = &added->first;
  newest_first.splice(newest_first.begin(), link);
  words += phase_words;

  while (entries.size() > kMaxEntries || words > kMaxWords) {
    const auto oldest = entries.find(*newest_first.back());
    evicted.push_back(std::move(oldest->second.executable));
    words -= oldest->second.words;
    newest_first.pop_back();
    entries.erase(oldest);
  }
}

}  // namespace weft::runtime
