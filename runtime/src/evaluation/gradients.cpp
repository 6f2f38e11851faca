#include <runtime/evaluate.h>
#include <runtime/gradients.h>

#include "evaluation/live_nodes.h"
#include "evaluation/training_step.h"

namespace weft::runtime {
namespace {

using engine::NodePtr;

/// A loop whose stacked states would take more keeps checkpoints, and so runs its steps once more.
constexpr std::int64_t kMostHistoryBytes = 256 << 20;

engine::NodeList plain_loop(const engine::LoopParts& parts) {
  const GraphLock lock = lock_graphs();
  return engine::loop(parts);
}

bool is_formula(const NodePtr& node) {
  const GraphLock lock = lock_graphs();
  return engine::is_formula(*node);
}

constexpr engine::LiveGraphs kLiveGraphs{placeholder, plain_loop, is_formula};

}  // namespace

engine::NodeList loop(const engine::LoopParts& parts) {
  return engine::recorded_loop(parts, kLiveGraphs, kMostHistoryBytes);
}

engine::NodeList gradients(std::span<const engine::Seed> seeds, std::span<const engine::OriginPtr> targets,
                           const engine::BackwardOptions& options, std::span<const std::pair<NodePtr, Device>> losses) {
  const std::uint64_t start = engine::Node::births;
  engine::NodeList totals = engine::gradients(seeds, targets, options, kLiveGraphs);
  note_backward(start, totals, losses);
  return totals;
}

NodePtr as_row_update(const NodePtr& update) {
  const GraphLock lock = lock_graphs();
  return engine::as_row_update(update);
}

}  // namespace weft::runtime
