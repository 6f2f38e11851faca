#include "evaluation/training_step.h"

#include <engine/float_mode.h>
#include <runtime/evaluate.h>
#include <runtime/gradients.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "evaluation/policy.h"
#include "evaluation/relief.h"
#include "evaluation/variable_list.h"

namespace weft::runtime {
namespace {

using engine::NodePtr;

/// These bound what a thread remembers that takes gradients and updates nothing.
constexpr std::size_t kMaxLosses = 256;
constexpr std::size_t kMaxGradients = 4096;

/// Of this thread's step: from the start of its first backward pass to the end of its last.
thread_local Births backward;
enum class Updates : std::uint8_t { None, Pending, Evaluated };
thread_local Updates updates = Updates::None;

/// The rest of it, which a thread without gradients never makes.
struct Step {
  ~Step() {
    // The destructors of global tensors come later, and may evaluate.
    backward = {};
    updates = Updates::None;
  }
  std::vector<std::pair<std::weak_ptr<engine::Node>, Device>> losses;
  /// They are left to fuse into the updates.
  std::vector<std::weak_ptr<engine::Node>> gradients;
  /// How many nodes had been built when the step before was evaluated.
  std::uint64_t start = 0;
  /// Those with pending updates.
  std::vector<Device> devices;
};

Step& step() {
  thread_local Step own;
  return own;
}

std::vector<engine::Output> results_of(const Step& step, Device device) {
  const DefaultFloatMode mode;  // The standard library sizes its tables in floating point.
  std::vector<engine::Output> roots;
  std::unordered_set<NodePtr> seen;
  for (const auto& [loss, home] : step.losses) {
    if (NodePtr node = loss.lock(); node && home == device && seen.insert(node).second) roots.push_back({node});
  }
  for (const auto& gradient : step.gradients) seen.insert(gradient.lock());
  std::vector<NodePtr> named;
  const GraphLock lock = lock_graphs();
  VariableList::of_this_thread().add_pending(named, device, step.start);
  std::ranges::reverse(named);
  std::erase_if(named, [&](const NodePtr& node) { return !seen.insert(node).second; });
  for (NodePtr& node : find_step_results(named, backward)) roots.push_back({std::move(node)});
  return roots;
}

}  // namespace

void note_backward(std::uint64_t start, std::span<const NodePtr> totals,
                   std::span<const std::pair<NodePtr, Device>> losses) {
  if (keeps_pending()) return;
  const bool is_new_step = backward.end == 0 || updates == Updates::Evaluated;
  if (is_new_step) updates = Updates::None;
  backward = {is_new_step ? start : backward.begin, engine::Node::births};
  if (is_new_step || step().losses.size() >= kMaxLosses) step().losses.clear();
  std::erase_if(step().gradients, [&](const auto& gradient) { return is_new_step || gradient.expired(); });
  for (const auto& [loss, device] : losses) step().losses.emplace_back(loss, device);
  const GraphLock lock = lock_graphs();
  for (const NodePtr& total : totals) {
    if (!total) continue;
    never_repeat(*total);
    if (step().gradients.size() < kMaxGradients) step().gradients.emplace_back(engine::untracked(total));
  }
}

void note_update(Device device) {
  if (backward.end == 0 || keeps_pending()) return;
  updates = Updates::Pending;
  if (std::ranges::count(step().devices, device) == 0) step().devices.push_back(device);
}

void note_use(const engine::Node& parameter) {
  if (parameter.birth >= backward.end) finish_training_step();
}

void finish_training_step() {
  if (updates != Updates::Pending) return;
  updates = Updates::Evaluated;
  for (const Device device : std::exchange(step().devices, {})) {
    try {
      evaluate(results_of(step(), device), device);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is kept for whoever asks for these values.
    }
  }
  step().start = engine::Node::births;
  restart_strides();
}

}  // namespace weft::runtime
