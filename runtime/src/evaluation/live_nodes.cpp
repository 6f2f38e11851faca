#include "evaluation/live_nodes.h"

#include <engine/layout.h>
#include <engine/traits.h>
#include <pthread.h>
#include <runtime/evaluate.h>

#include "evaluation/variable_list.h"

namespace weft::runtime {
namespace {

std::mutex graph_mutex;

void lock_all() {
  graph_mutex.lock();
  for (VariableList& list : VariableList::all()) list.mutex.lock();
}

void unlock_all() {
  for (VariableList& list : VariableList::all()) list.mutex.unlock();
  graph_mutex.unlock();
}

// A child must not inherit a lock from a thread that it does not have.
[[maybe_unused]] const int kForkHandlers = pthread_atfork(lock_all, unlock_all, unlock_all);

}  // namespace

GraphLock lock_graphs() { return GraphLock(graph_mutex); }

void* Storage::address() const {
  if (access == Access::Unknown) {
    throw UnknownValue(
        "a shape or a number depends on the values of an input or on random numbers, which only a run has");
  }
  return memory_.get();
}

std::optional<engine::Data> shown_memory(const engine::Node& node) {
  SmallVector<const engine::Node*, 8> views;
  const engine::Node* source = &node;
  for (; rearranges(*source); source = source->inputs[0].get()) views.push_back(source);
  const auto* data = source->as<engine::Data>();
  if (data == nullptr) return std::nullopt;
  std::optional<engine::Layout> layout = engine::Layout{data->offset, data->strides};
  for (std::size_t i = views.size(); layout && i-- > 0;) layout = engine::layout_through(*views[i], *layout);
  if (!layout) return std::nullopt;
  return engine::Data{data->storage, layout->offset, std::move(layout->strides)};
}

bool is_placeholder(const engine::Node& node) {
  const auto* data = node.as<engine::Data>();
  return data != nullptr && data->storage->access == Storage::Access::Unknown;
}

}  // namespace weft::runtime
