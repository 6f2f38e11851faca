#include "live_nodes.h"

#include <engine/layout.h>
#include <pthread.h>

namespace weft::runtime {
namespace {

using engine::Data;
using engine::Node;

std::mutex graph_mutex;

// A child must not inherit the lock from a thread that it does not have.
[[maybe_unused]] const int kForkHandlers =
    pthread_atfork([] { graph_mutex.lock(); }, [] { graph_mutex.unlock(); }, [] { graph_mutex.unlock(); });

}  // namespace

std::unique_lock<std::mutex> lock_graphs() { return std::unique_lock(graph_mutex); }

std::optional<ShownMemory> shown_memory(const Node& node) {
  std::vector<const Node*> views;
  const Node* source = &node;
  for (; source->as<engine::View>() != nullptr || source->as<engine::Reshape>() != nullptr;
       source = source->inputs[0].get()) {
    views.push_back(source);
  }
  const auto* data = source->as<Data>();
  if (data == nullptr) return std::nullopt;
  std::optional<engine::Layout> layout = engine::Layout{data->offset, data->strides};
  for (std::size_t i = views.size(); layout && i-- > 0;) layout = engine::layout_through(*views[i], *layout);
  if (!layout) return std::nullopt;
  return ShownMemory{{data->memory, layout->offset, std::move(layout->strides)}, source};
}

void become_data(Node& node, Data data, std::vector<engine::NodePtr>& released) {
  if (node.as<Data>() != nullptr) return;  // Another thread was faster.
  released.insert(released.end(), node.inputs.begin(), node.inputs.end());
  node.inputs = engine::NodeList();
  node.primitive = std::move(data);
}

std::int64_t byte_count(const Node& node) { return checked_mul(element_count(node.shape), size_of(node.dtype)); }

std::shared_ptr<void> first_element(const Data& data, DType dtype) {
  return {data.memory, static_cast<char*>(data.memory.get()) + data.offset * size_of(dtype)};
}

}  // namespace weft::runtime
