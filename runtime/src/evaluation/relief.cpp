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
/// An output takes several times as much memory to plan as another node does.
constexpr std::size_t kMaxRoots = 2048;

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
double relieve(Device device) {
  std::vector<NodePtr> named;
  GraphLock lock = lock_graphs();
  named = VariableList::all_pending(device);
  PendingWork work;
  for (const NodePtr& node : named) work.reach(node);
  const Burden burden = find_burden(work);
  const double left = std::max(static_cast<double>(work.size() * kBytesPerNode) - burden.bytes, 0.0);
  lock.unlock();
  named.clear();
  if (!burden.is_over_budget) return left;

  // The work may belong to other threads, and so to other streams.
  backend_of(device).drain();
  bool works = true;
  for (std::span<const NodePtr> rest = burden.nodes; !rest.empty();
       rest = rest.subspan(std::min(rest.size(), kMaxRoots))) {
    works = evaluate_what_works(rest.first(std::min(rest.size(), kMaxRoots)), device) && works;
  }
  backend_of(device).drain();
  return works ? left : left + burden.bytes;
}

}  // namespace

void relieve_if_due() {
  std::uint64_t due = next_look.load(std::memory_order_relaxed);
  const std::uint64_t now = bytes_built();
  if (now < due || keepers > 0 || !next_look.compare_exchange_strong(due, now + kLookInterval)) return;
  const DefaultFloatMode mode;
  // Looks are the rarer the more they have to leave, so that their cost stays in step with the program's.
  double left = 0;
  for (const Device device : VariableList::devices_in_use()) left += relieve(device);
  next_look = bytes_built() + std::max(kLookInterval, static_cast<std::uint64_t>(left / 2));
}

bool keeps_pending() { return keepers > 0; }

KeepPending::KeepPending() { ++keepers; }
KeepPending::~KeepPending() { --keepers; }

}  // namespace weft::runtime
