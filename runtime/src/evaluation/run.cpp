#include "evaluation/run.h"

#include <algorithm>
#include <utility>

#include "evaluation/executable_cache.h"
#include "evaluation/packs.h"
#include "evaluation/policy.h"

namespace weft::runtime {

StoragePtr allocate_storage(std::int64_t bytes, Device device) {
  return std::make_shared<Storage>(backend_of(device).allocate(bytes), bytes, Storage::Access::Owned);
}

std::vector<engine::Data> compute(PendingWork& work, Device device, GraphLock& lock, const RunOptions& options) {
  const Arguments arguments = work.take_arguments();
  engine::Signature signature = work.signature();
  SmallVector<engine::Donation, 1> donations;
  if (const auto slot = std::ranges::find(arguments.inputs, options.first_output); slot != arguments.inputs.end()) {
    donations.push_back({static_cast<std::size_t>(slot - arguments.inputs.begin()), 0});
  }
  signature.push_back(donations.empty() ? -1 : static_cast<std::int64_t>(donations[0].input));
  const std::vector<Pack> packs = options.packs_outputs ? find_packs(work.outputs()) : std::vector<Pack>();
  signature.push_back(std::ssize(packs));
  ExecutableKey key(std::move(signature), device);
  std::shared_ptr<const Executable> executable = key.find();
  engine::Graph graph = executable ? engine::Graph{} : work.graph();
  lock.unlock();

  SmallVector<const void*, 16> inputs;
  for (const StoragePtr& input : arguments.inputs) inputs.push_back(input->address());
  if (!executable) {
    if (!packs.empty()) graph = packed(graph, packs);
    executable = compile_into_cache(std::move(graph), donations, device, std::move(key));
  }

  std::vector<engine::Data> results(work.outputs().size());
  SmallVector<void*, 8> outputs;
  const auto add_buffer = [&](std::span<const std::size_t> items) {
    const auto& [node, strides] = work.outputs()[items[0]];
    const bool is_given = outputs.empty() && options.first_output;
    const StoragePtr storage =
        is_given ? options.first_output : allocate_storage(node->bytes() * std::ssize(items), device);
    outputs.push_back(storage->address());
    for (std::size_t i = 0; i < items.size(); ++i) {
      results[items[i]] = {storage, static_cast<std::int64_t>(i) * element_count(node->shape),
                           strides.empty() ? row_major_strides(node->shape) : strides};
    }
  };
  for (std::size_t i = 0; packs.empty() && i < results.size(); ++i) add_buffer({&i, 1});
  std::ranges::for_each(packs, add_buffer);
  Backend& backend = backend_of(device);
  const std::int64_t workspace_bytes = executable->workspace_bytes();
  const std::shared_ptr<void> workspace = workspace_bytes > 0 ? backend.allocate(workspace_bytes) : nullptr;
  executable->run({inputs, outputs, workspace.get(), nullptr, arguments.scalars});
  if (options.waits_for_faults) backend.synchronize();
  return results;
}

void settle(PendingWork& work, Device device, GraphLock& lock, const RunOptions& options) {
  // Freed after unlocking. It has its size already, since nothing may fail once a write has happened.
  SmallVector<engine::NodeList, 4> released(work.outputs().size());
  std::vector<engine::Data> results = compute(work, device, lock, options);
  const GraphLock relocked = lock_graphs();
  for (std::size_t i = 0; i < results.size(); ++i) {
    engine::Node& node = *work.outputs()[i].node;
    if (node.as<engine::Data>() != nullptr) continue;  // Another thread was faster.
    Storage& storage = *results[i].storage;
    if (!options.first_output && storage.bytes == node.bytes()) storage.room = room_of_join(node);
    released[i] = node.become(std::move(results[i]));
  }
}

}  // namespace weft::runtime
