#include "schedule/arena.h"

#include <engine/check.h>
#include <engine/plan.h>

#include <algorithm>
#include <map>

namespace weft::engine {
namespace {

class FreeList {
 public:
  explicit FreeList(std::int64_t capacity) : holes_{{0, capacity}} {}

  std::int64_t take(std::int64_t bytes) {
    const auto hole = std::ranges::find_if(holes_, [&](const auto& span) { return span.second - span.first >= bytes; });
    if (hole == holes_.end()) return Arena::kDoesNotFit;
    const auto [begin, end] = *hole;
    holes_.erase(hole);
    if (begin + bytes < end) holes_.emplace(begin + bytes, end);
    return begin;
  }

  void give_back(Interval span) {
    if (const auto after = holes_.find(span.end); after != holes_.end()) {
      span.end = after->second;
      holes_.erase(after);
    }
    const auto next = holes_.lower_bound(span.begin);
    const bool touches_previous = next != holes_.begin() && std::prev(next)->second == span.begin;
    holes_[touches_previous ? std::prev(next)->first : span.begin] = span.end;
  }

 private:
  /// From the beginning of each hole to its end.
  std::map<std::int64_t, std::int64_t> holes_;
};

}  // namespace

Arena pack(std::span<const Lifetime> buffers, std::int64_t capacity) {
  Arena arena;
  FreeList free(capacity);
  std::multimap<std::size_t, Interval> in_use_until;
  for (const Lifetime& buffer : buffers) {
    while (!in_use_until.empty() && in_use_until.begin()->first < buffer.first) {
      free.give_back(in_use_until.extract(in_use_until.begin()).mapped());
    }
    const std::int64_t bytes = round_up(buffer.bytes, kBufferAlignment);
    const std::int64_t offset = arena.offsets.emplace_back(free.take(bytes));
    if (offset == Arena::kDoesNotFit) continue;
    in_use_until.emplace(buffer.last, Interval{offset, offset + bytes});
    arena.bytes = std::max(arena.bytes, offset + bytes);
  }
  return arena;
}

Arena pack_all(std::span<const Lifetime> buffers) {
  Arena arena = pack(buffers, std::int64_t{1} << 60);
  if (std::ranges::count(arena.offsets, Arena::kDoesNotFit) > 0) {
    fail("the computation needs more than 2^60 bytes of memory");
  }
  return arena;
}

std::int64_t peak_bytes(std::span<const Lifetime> buffers) {
  std::map<std::size_t, std::int64_t> changes;
  for (const Lifetime& buffer : buffers) {
    changes[buffer.first] = checked_add(changes[buffer.first], buffer.bytes);
    changes[buffer.last + 1] -= buffer.bytes;
  }
  std::int64_t now = 0;
  std::int64_t peak = 0;
  for (const auto& [time, change] : changes) peak = std::max(peak, now = checked_add(now, change));
  return peak;
}

}  // namespace weft::engine
