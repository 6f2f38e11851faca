#include <engine/layout.h>
#include <runtime/backend.h>
#include <runtime/evaluate.h>

#include "executable_cache.h"
#include "pending_work.h"

namespace weft::runtime {
namespace {

using engine::Data;
using engine::Node;
using engine::NodePtr;

ExecutableCache& executable_cache() {
  static auto* const cache = new ExecutableCache;  // Never freed, as global tensors may be evaluated during exit.
  return *cache;
}

std::int64_t byte_count(const Node& node) { return checked_mul(element_count(node.shape), size_of(node.dtype)); }

/// The memory that a chain of views shows, and the node at the chain's end. Needs the lock.
std::optional<std::pair<Data, const Node*>> shown_memory(const Node& node) {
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
  return std::pair{Data{data->memory, layout->offset, std::move(layout->strides)}, source};
}

/// Needs the lock. The old inputs go to `released`, to be freed after unlocking.
void become_data(Node& node, Data data, std::vector<NodePtr>& released) {
  if (node.as<Data>() != nullptr) return;  // Another thread was faster.
  released.insert(released.end(), node.inputs.begin(), node.inputs.end());
  node.inputs = {};
  node.primitive = std::move(data);
}

/// The roots that need a kernel. Needs the lock.
std::vector<NodePtr> settle_free_roots(std::span<const NodePtr> roots, std::vector<NodePtr>& released) {
  std::vector<NodePtr> pending;
  for (const NodePtr& root : roots) {
    if (root->as<Data>() != nullptr) continue;
    // A small part is copied, so that it does not keep a large buffer alive.
    auto shown = shown_memory(*root);
    if (shown && is_row_major(root->shape, shown->first.strides) && byte_count(*root) >= byte_count(*shown->second)) {
      become_data(*root, std::move(shown->first), released);
    } else {
      pending.push_back(root);
    }
  }
  return pending;
}

std::vector<std::shared_ptr<void>> run(const Executable& executable, Backend& backend,
                                       std::span<const std::shared_ptr<void>> inputs,
                                       std::span<const NodePtr> outputs) {
  std::vector<const void*> input_pointers;
  input_pointers.reserve(inputs.size());
  for (const auto& memory : inputs) input_pointers.push_back(memory.get());
  std::vector<std::shared_ptr<void>> results;
  std::vector<void*> output_pointers;
  for (const NodePtr& output : outputs) {
    output_pointers.push_back(results.emplace_back(backend.allocate(byte_count(*output))).get());
  }
  const std::int64_t workspace_bytes = executable.workspace_bytes();
  const std::shared_ptr<void> workspace = workspace_bytes > 0 ? backend.allocate(workspace_bytes) : nullptr;
  executable.run({input_pointers, output_pointers, workspace.get()});
  return results;
}

/// Computes the nodes into row-major buffers. Takes the lock held, and returns with it released.
std::vector<std::shared_ptr<void>> compute(const PendingWork& work, Device device, std::unique_lock<std::mutex>& lock) {
  engine::Signature key = work.signature();
  key.push_back(static_cast<std::int64_t>(device.kind) + (std::int64_t{device.index} << 8));
  std::shared_ptr<const Executable> executable = executable_cache().find(key);
  const engine::Graph graph = executable ? engine::Graph{} : work.graph();
  lock.unlock();

  Backend& backend = backend_of(device);
  if (!executable) {
    executable = backend.compile(graph);
    lock.lock();
    const auto evicted = executable_cache().insert(std::move(key), executable);
    lock.unlock();
  }
  return run(*executable, backend, work.inputs(), work.outputs());
}

}  // namespace

void evaluate(std::span<const NodePtr> roots, Device device) {
  std::vector<NodePtr> released;
  std::unique_lock lock = lock_graphs();
  const std::vector<NodePtr> pending = settle_free_roots(roots, released);
  if (pending.empty()) return;
  PendingWork work(pending);
  work.keep_repeated_work();
  std::vector<std::shared_ptr<void>> results = compute(work, device, lock);

  const std::unique_lock relocked = lock_graphs();
  for (std::size_t i = 0; i < results.size(); ++i) {
    Node& node = *work.outputs()[i];
    become_data(node, {std::move(results[i]), 0, row_major_strides(node.shape)}, released);
  }
}

std::optional<Data> data_of(const NodePtr& node) {
  const std::unique_lock lock = lock_graphs();
  const auto* data = node->as<Data>();
  return data != nullptr ? std::optional(*data) : std::nullopt;
}

std::shared_ptr<void> row_major_memory(const NodePtr& node, Device device) {
  const auto already_there = [&]() -> std::optional<std::shared_ptr<void>> {
    const std::unique_lock lock = lock_graphs();
    const auto shown = shown_memory(*node);
    if (!shown || !is_row_major(node->shape, shown->first.strides)) return std::nullopt;
    const Data& data = shown->first;
    return std::shared_ptr<void>(data.memory,
                                 static_cast<char*>(data.memory.get()) + data.offset * size_of(node->dtype));
  };
  if (auto memory = already_there()) return *memory;
  evaluate({&node, 1}, device);
  if (auto memory = already_there()) return *memory;
  std::unique_lock lock = lock_graphs();
  return compute(PendingWork({&node, 1}), device, lock)[0];
}

NodePtr upload(DType dtype, Shape shape, const void* elements, Device device) {
  const std::int64_t bytes = checked_mul(element_count(shape), size_of(dtype));
  if (bytes == 0) return engine::constant(dtype, std::move(shape), 0);
  Backend& backend = backend_of(device);
  Data data{backend.allocate(bytes), 0, row_major_strides(shape)};
  backend.copy_from_host(data.memory.get(), elements, bytes);
  return engine::data(dtype, std::move(shape), std::move(data));
}

void download(const NodePtr& node, Device device, void* elements) {
  if (byte_count(*node) == 0) return;
  backend_of(device).copy_to_host(elements, row_major_memory(node, device).get(), byte_count(*node));
}

Capture capture(std::span<const NodePtr> roots) {
  const std::unique_lock lock = lock_graphs();
  const PendingWork work(roots);
  return {work.graph(), work.inputs()};
}

}  // namespace weft::runtime
