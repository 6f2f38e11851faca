#include "evaluation/relief.h"

#include <engine/float_mode.h>
#include <runtime/backend.h>

#include <algorithm>

#include "evaluation/policy.h"
#include "evaluation/variable_list.h"

namespace weft::runtime {
namespace {

using engine::NodePtr;

/// Pending work passes its budget by this much at most before it is looked at.
constexpr std::uint64_t kLookInterval = kPendingBudget / 4;
/// Bounds the runs that go to finding the few nodes that cannot be evaluated.
constexpr int kMaxHalvings = 4;

thread_local int keepers = 0;
constinit std::atomic<std::uint64_t> next_look = kLookInterval;

/// All that pending work could have come to hold.
std::uint64_t bytes_built() {
  return Storage::bytes_made.load(std::memory_order_relaxed) +
         engine::Node::births.load(std::memory_order_relaxed) * kBytesPerNode;
}

bool evaluate_what_works(std::span<const NodePtr> nodes, Device device, int halvings = 0) {
  if (try_to_evaluate(nodes, device)) return true;
  if (nodes.size() == 1 || halvings == kMaxHalvings) return false;
  const bool first_works = evaluate_what_works(nodes.first(nodes.size() / 2), device, halvings + 1);
  return evaluate_what_works(nodes.subspan(nodes.size() / 2), device, halvings + 1) && first_works;
}

/// Returns what the next look would have to go through again.
double relieve() {
  std::vector<VariableList::Named> named;
  std::vector<std::pair<Device, Burden>> burdens;
  double left = 0;
  GraphLock lock = lock_graphs();
  for (VariableList& list : VariableList::all()) {
    std::ranges::move(list.pending(std::numeric_limits<std::size_t>::max()), std::back_inserter(named));
  }
  // Oldest first, so that like rounds of a loop give the same graph.
  std::ranges::sort(named, {}, [](const auto& x) { return std::tuple(x.device.kind, x.device.index, x.node->birth); });
  for (auto next = named.begin(); next != named.end();) {
    const Device device = next->device;
    PendingWork work;
    for (; next != named.end() && next->device == device; ++next) work.reach(next->node);
    Burden burden = find_burden(work);
    left += std::max(static_cast<double>(work.size() * kBytesPerNode) - burden.bytes, 0.0);
    if (burden.is_over_budget) burdens.emplace_back(device, std::move(burden));
  }
  lock.unlock();
  named.clear();

  for (const auto& [device, burden] : burdens) {
    // The work may belong to other threads, and so to other streams.
    backend_of(device).drain();
    if (!evaluate_what_works(burden.nodes, device)) left += burden.bytes;
    backend_of(device).drain();
  }
  return left;
}

}  // namespace

void relieve_if_due() {
  std::uint64_t due = next_look.load(std::memory_order_relaxed);
  const std::uint64_t now = bytes_built();
  if (now < due || keepers > 0 || !next_look.compare_exchange_strong(due, now + kLookInterval)) return;
  const DefaultFloatMode mode;
  // Looks are the rarer the more they have to leave, so that their cost stays in step with the program's.
  const auto pause = std::max(kLookInterval, static_cast<std::uint64_t>(relieve() / 2));
  next_look = bytes_built() + pause;
}

KeepPending::KeepPending() { ++keepers; }
KeepPending::~KeepPending() { --keepers; }

}  // namespace weft::runtime
