#include "launch.h"

#include <engine/check.h>
#include <runtime/backend.h>
#include <weft/resources.h>

#include "executable_cache.h"
#include "growth.h"

namespace weft::runtime {
namespace {

/// A placeholder's memory is known by its deleter.
struct FreePlaceholder {
  void operator()(const char* byte) const { delete byte; }
};

ExecutableCache& executable_cache() {
  static auto* const cache = new ExecutableCache;  // Never freed, as global tensors may be evaluated during exit.
  return *cache;
}

std::shared_ptr<const Executable> executable_for(const PendingWork& work, const Strides& output_strides, Device device,
                                                 std::unique_lock<std::mutex>& lock) {
  engine::Signature key = work.signature();
  key.insert(key.end(), output_strides.begin(), output_strides.end());
  key.insert(key.end(),
             {std::ssize(output_strides), static_cast<std::int64_t>(device.kind), device.index, get_num_threads()});
  std::shared_ptr<const Executable> executable = executable_cache().find(key);
  engine::Graph graph = executable ? engine::Graph{} : work.graph();
  lock.unlock();

  for (const auto& memory : work.inputs()) refuse_placeholder(memory);
  if (executable) return executable;
  graph.outputs[0].strides = output_strides;
  executable = backend_of(device).compile(graph);
  lock.lock();
  const auto evicted = executable_cache().insert(std::move(key), executable);
  lock.unlock();
  return executable;
}

void run(const Executable& executable, Backend& backend, const PendingWork& work, std::span<void* const> outputs) {
  std::vector<const void*> inputs;
  inputs.reserve(work.inputs().size());
  for (const auto& memory : work.inputs()) inputs.push_back(memory.get());
  const std::int64_t workspace_bytes = executable.workspace_bytes();
  const std::shared_ptr<void> workspace = workspace_bytes > 0 ? backend.allocate(workspace_bytes) : nullptr;
  executable.run({inputs, outputs, workspace.get()});
}

}  // namespace

std::vector<std::shared_ptr<void>> compute(const PendingWork& work, Device device, std::unique_lock<std::mutex>& lock) {
  const auto executable = executable_for(work, {}, device, lock);
  Backend& backend = backend_of(device);
  std::vector<std::shared_ptr<void>> results;
  std::vector<void*> outputs;
  for (const engine::NodePtr& output : work.outputs()) {
    outputs.push_back(results.emplace_back(backend.allocate(byte_count(*output))).get());
  }
  run(*executable, backend, work, outputs);
  return results;
}

void compute_into(const engine::Data& destination, const PendingWork& work, Device device,
                  std::unique_lock<std::mutex>& lock) {
  const auto executable = executable_for(work, destination.strides, device, lock);
  refuse_placeholder(destination.memory);
  void* const first = first_element(destination, work.outputs()[0]->dtype).get();
  run(*executable, backend_of(device), work, {&first, 1});
}

void settle(const PendingWork& work, Device device, std::unique_lock<std::mutex>& lock) {
  std::vector<std::shared_ptr<void>> results = compute(work, device, lock);
  std::vector<engine::NodePtr> released;
  const std::unique_lock relocked = lock_graphs();
  for (std::size_t i = 0; i < results.size(); ++i) {
    engine::Node& node = *work.outputs()[i];
    become_data(node, {marked_if_joined(node, std::move(results[i])), 0, row_major_strides(node.shape)}, released);
  }
}

engine::NodePtr placeholder(DType dtype, const Shape& shape) {
  engine::Data data{{new char, FreePlaceholder()}, 0, row_major_strides(shape)};
  return engine::data(dtype, shape, std::move(data));
}

bool is_placeholder(const std::shared_ptr<void>& memory) {
  return std::get_deleter<FreePlaceholder>(memory) != nullptr;
}

void refuse_placeholder(const std::shared_ptr<void>& memory) {
  if (is_placeholder(memory)) fail("a shape or a number depends on the values of an input, which has none yet");
}

}  // namespace weft::runtime
