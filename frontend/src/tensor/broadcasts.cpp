#include "tensor/broadcasts.h"

#include <array>
#include <utility>

#include "tensor/views.h"

namespace weft::frontend {
namespace {

using engine::Node;
using engine::NodePtr;

constexpr std::size_t kRemembered = 16;

/// The destructors of other thread-local objects may still build ops.
thread_local bool has_ended = false;

struct Memory {
  struct Entry {
    /// They keep the addresses below from being used again.
    std::weak_ptr<Node> source;
    std::weak_ptr<Node> result;
    ViewSteps steps;
  };

  ~Memory() { has_ended = true; }

  std::array<const Node*, kRemembered> sources = {};
  std::array<const Node*, kRemembered> results = {};
  std::array<Entry, kRemembered> entries;
  std::size_t oldest = 0;
};

thread_local Memory memory;

}  // namespace

NodePtr broadcast_node_of(const TensorImpl& x, const Shape& shape) {
  if (has_ended || x.base->has_history) return engine::broadcast(node_of(x), shape);
  std::unique_lock lock(x.base->mutex);
  const NodePtr source = x.base->value.node();
  const bool has_part = x.base->part != nullptr;
  lock.unlock();
  if (has_part) return engine::broadcast(node_of(x), shape);

  auto& [sources, results, entries, oldest] = memory;
  for (std::size_t i = 0; i < kRemembered; ++i) {
    if (sources[i] != source.get() || entries[i].steps != x.steps) continue;
    if (NodePtr known = entries[i].result.lock(); known && known->shape == shape) return known;
  }
  NodePtr result = engine::broadcast(read_through(source, x.steps, x.device), shape);
  const std::size_t i = std::exchange(oldest, (oldest + 1) % kRemembered);
  sources[i] = nullptr;
  entries[i] = {source, result, x.steps};
  sources[i] = source.get();
  results[i] = result.get();
  return result;
}

void forget_broadcast(const Node& node) {
  if (has_ended) return;
  Memory& own = memory;
  for (std::size_t i = 0; i < kRemembered; ++i) {
    if (own.results[i] == &node) own.sources[i] = nullptr;
  }
}

}  // namespace weft::frontend
