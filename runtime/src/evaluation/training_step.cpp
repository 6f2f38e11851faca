#include "evaluation/training_step.h"

#include <runtime/evaluate.h>
#include <runtime/gradients.h>

#include <algorithm>
#include <utility>

#include "evaluation/policy.h"
#include "evaluation/relief.h"
#include "evaluation/variable_list.h"

namespace weft::runtime {
namespace {

using engine::NodePtr;

/// A loop whose stacked states would take more keeps checkpoints, and so runs its steps once more.
constexpr std::int64_t kMostHistoryBytes = 256 << 20;
/// Bounds what a thread remembers that takes gradients and updates nothing.
constexpr std::size_t kMaxLosses = 256;

engine::NodeList plain_loop(const engine::LoopParts& parts) {
  const GraphLock lock = lock_graphs();
  return engine::loop(parts);
}

bool is_formula(const NodePtr& node) {
  const GraphLock lock = lock_graphs();
  return engine::is_formula(*node);
}

constexpr engine::LiveGraphs kLiveGraphs{placeholder, plain_loop, is_formula};

struct Step {
  /// From the start of its first backward pass to the end of its last.
  Births backward;
  std::vector<std::pair<std::weak_ptr<engine::Node>, Device>> losses = {};
  /// Those with updates that have not been evaluated.
  std::vector<Device> devices = {};
  bool has_updates = false;
};

thread_local Step step;

}  // namespace

engine::NodeList loop(const engine::LoopParts& parts) {
  return engine::recorded_loop(parts, kLiveGraphs, kMostHistoryBytes);
}

engine::NodeList gradients(std::span<const engine::Seed> seeds, std::span<const engine::OriginPtr> targets,
                           const engine::BackwardOptions& options, std::span<const std::pair<NodePtr, Device>> losses) {
  const std::uint64_t start = engine::Node::births;
  engine::NodeList totals = engine::gradients(seeds, targets, options, kLiveGraphs);
  if (keeps_pending()) return totals;
  if (step.backward.end == 0 || (step.has_updates && step.devices.empty())) step = {{start}};
  step.backward.end = engine::Node::births;
  if (step.losses.size() >= kMaxLosses) step.losses.clear();
  for (const auto& [loss, device] : losses) step.losses.emplace_back(engine::untracked(loss), device);
  const GraphLock lock = lock_graphs();
  for (const NodePtr& total : totals) {
    if (total) never_repeat(*total);
  }
  return totals;
}

void note_update(Device device) {
  if (step.backward.end == 0 || keeps_pending()) return;
  step.has_updates = true;
  if (std::ranges::count(step.devices, device) == 0) step.devices.push_back(device);
}

void note_use(const engine::Node& parameter) {
  if (parameter.birth >= step.backward.end) finish_training_step();
}

void finish_training_step() {
  if (step.devices.empty()) return;
  for (const Device device : std::exchange(step.devices, {})) {
    std::vector<NodePtr> named;
    std::vector<engine::Output> roots;
    for (const auto& [loss, home] : step.losses) {
      if (NodePtr node = loss.lock(); node && home == device) roots.push_back({std::move(node)});
    }
    {
      const GraphLock lock = lock_graphs();
      VariableList::of_this_thread().add_pending(named, device, step.backward.end);
      std::ranges::reverse(named);
      for (NodePtr& node : find_updates(named, step.backward)) roots.push_back({std::move(node)});
    }
    named.clear();
    evaluate(roots, device);
  }
}

NodePtr as_row_update(const NodePtr& update) {
  const GraphLock lock = lock_graphs();
  return engine::as_row_update(update);
}

}  // namespace weft::runtime
