#include "evaluation/relief.h"

#include <engine/float_mode.h>
#include <runtime/backend.h>

#include <algorithm>
#include <limits>

#include "evaluation/policy.h"
#include "evaluation/variable_list.h"

namespace weft::runtime {
namespace {

using engine::NodePtr;

/// Pending work is looked at whenever this much more memory has been allocated.
constexpr std::uint64_t kLookInterval = kPendingBudget / 4;
/// It is also looked at when its nodes may have passed the budget, but only whole strides after its oldest op. So a
/// loop that is built again is cut at the same places, and its parts are in the cache. Four strides pass the budget.
constexpr std::uint64_t kLookStride = kPendingBudget / kBytesPerNode / 4 + 256;
/// Bounds the runs that go to finding the few nodes that cannot be evaluated.
constexpr int kMaxHalvings = 4;
/// An output takes several times as much memory to plan as another node does.
constexpr std::size_t kMaxRoots = 4096;

thread_local int keepers = 0;
constinit std::atomic<std::uint64_t> bytes_of_next_look = kLookInterval;
constinit std::atomic<std::uint64_t> births_of_next_look = kLookStride;

/// Planning builds nodes too, so the ops that were under way when it began count as born after it.
constinit std::atomic<std::uint64_t> births_of_last_relief = 0;

/// What a look leaves behind.
struct Remains {
  /// What the next one would have to go through again.
  double bytes = 0;
  /// What counts towards the budget.
  double burden = 0;
  std::uint64_t oldest_birth = std::numeric_limits<std::uint64_t>::max();
};

bool evaluate_what_works(std::span<const NodePtr> nodes, Device device, int halvings = 0) {
  if (try_to_evaluate(nodes, device)) return true;
  if (nodes.size() == 1 || halvings == kMaxHalvings) return false;
  const bool first_works = evaluate_what_works(nodes.first(nodes.size() / 2), device, halvings + 1);
  return evaluate_what_works(nodes.subspan(nodes.size() / 2), device, halvings + 1) && first_works;
}

void relieve(Device device, Remains& remains) {
  std::vector<NodePtr> named;
  GraphLock lock = lock_graphs();
  named = VariableList::all_pending(device);
  PendingWork work;
  for (const NodePtr& node : named) work.reach(node);
  const Burden burden = find_burden(work);
  remains.bytes += std::max(static_cast<double>(work.size() * kBytesPerNode) - burden.bytes, 0.0);
  lock.unlock();
  named.clear();
  if (burden.excess < 0) {
    remains.burden = std::max(remains.burden, kPendingBudget + burden.excess);
    remains.oldest_birth = std::min(remains.oldest_birth, burden.oldest_birth);
    return;
  }

  // The work may belong to other threads, and so to other streams.
  backend_of(device).drain();
  bool works = true;
  for (std::span<const NodePtr> rest = burden.nodes; !rest.empty();
       rest = rest.subspan(std::min(rest.size(), kMaxRoots))) {
    works = evaluate_what_works(rest.first(std::min(rest.size(), kMaxRoots)), device) && works;
  }
  backend_of(device).drain();
  if (!works) remains.bytes += burden.bytes;
  births_of_last_relief = engine::Node::births.load();
}

}  // namespace

void relieve_if_due() {
  std::uint64_t due_bytes = bytes_of_next_look.load(std::memory_order_relaxed);
  const std::uint64_t bytes = Storage::bytes_made.load(std::memory_order_relaxed);
  const std::uint64_t births = engine::Node::births.load(std::memory_order_relaxed);
  if ((bytes < due_bytes && births < births_of_next_look.load(std::memory_order_relaxed)) || keepers > 0) return;
  if (!bytes_of_next_look.compare_exchange_strong(due_bytes, bytes + kLookInterval)) return;
  births_of_next_look = births + kLookStride;
  const DefaultFloatMode mode;
  Remains remains;
  for (const Device device : VariableList::devices_in_use()) relieve(device, remains);

  // Looks are the rarer the more they have to leave, so that their cost stays in step with the program's.
  bytes_of_next_look = Storage::bytes_made + std::max(kLookInterval, static_cast<std::uint64_t>(remains.bytes / 2));
  const auto room =
      static_cast<std::uint64_t>(std::max(kPendingBudget - remains.burden, remains.bytes / 2) / kBytesPerNode);
  const std::uint64_t now = engine::Node::births;
  const std::uint64_t origin = std::min(std::max(remains.oldest_birth, births_of_last_relief.load()), now);
  // Work that has only just begun may give way to a loop, and the next look must find that in time to keep step with
  // it.
  const bool is_young = now - origin < kLookStride && remains.bytes < kLookInterval;
  births_of_next_look = origin + (is_young ? 1 : (now - origin + room) / kLookStride + 1) * kLookStride;
}

void restart_strides() {
  const std::uint64_t now = engine::Node::births;
  births_of_last_relief = now;
  births_of_next_look = std::min(births_of_next_look.load(), now + kLookStride);
}

bool keeps_pending() { return keepers > 0; }

KeepPending::KeepPending() { ++keepers; }
KeepPending::~KeepPending() { --keepers; }

}  // namespace weft::runtime
