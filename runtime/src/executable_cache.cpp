#include "executable_cache.h"

namespace weft::runtime {
namespace {

constexpr std::size_t kMaxEntries = 256;
// A plan's size grows with its graph's, so bounding the keys bounds both.
constexpr std::size_t kMaxKeyWords = std::size_t{1} << 21;

}  // namespace

std::shared_ptr<const Executable> ExecutableCache::find(const engine::Signature& key) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  newest_first_.splice(newest_first_.begin(), newest_first_, found->second.recency);
  return found->second.executable;
}

std::vector<std::shared_ptr<const Executable>> ExecutableCache::insert(engine::Signature key,
                                                                       std::shared_ptr<const Executable> executable) {
  if (key.size() > kMaxKeyWords) return {};
  std::list<const engine::Signature*> link(
      1);  // Allocated first, so that a failure leaves both containers as they were.
  const auto [added, is_new] = entries_.try_emplace(std::move(key), Entry{std::move(executable), link.begin()});
  if (!is_new) return {};
  link.front() = &added->first;
  newest_first_.splice(newest_first_.begin(), link);
  key_words_ += added->first.size();

  std::vector<std::shared_ptr<const Executable>> evicted;
  while (entries_.size() > kMaxEntries || key_words_ > kMaxKeyWords) {
    const auto oldest = entries_.find(*newest_first_.back());
    evicted.push_back(std::move(oldest->second.executable));
    key_words_ -= oldest->first.size();
    newest_first_.pop_back();
    entries_.erase(oldest);
  }
  return evicted;
}

}  // namespace weft::runtime
