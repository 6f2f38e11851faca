#include <runtime/evaluate.h>
#include <runtime/gradients.h>

#include "evaluation/live_nodes.h"

namespace weft::runtime {
namespace {

/// A loop whose stacked states would take more keeps checkpoints, and so runs its steps once more.
constexpr std::int64_t kMostHistoryBytes = 256 << 20;

engine::NodeList plain_loop(const engine::LoopParts& parts) {
  const GraphLock lock = lock_graphs();
  return engine::loop(parts);
}

bool is_formula(const engine::NodePtr& node) {
  const GraphLock lock = lock_graphs();
  return engine::is_formula(*node);
}

constexpr engine::LiveGraphs kLiveGraphs{placeholder, plain_loop, is_formula};

}  // namespace

engine::NodeList gradients(std::span<const engine::Seed> seeds, std::span<const engine::OriginPtr> targets,
                           const engine::BackwardOptions& options) {
  return engine::gradients(seeds, targets, options, kLiveGraphs);
}

engine::NodeList loop(const engine::LoopParts& parts) {
  return engine::recorded_loop(parts, kLiveGraphs, kMostHistoryBytes);
}

}  // namespace weft::runtime
