#include <runtime/backend.h>
#include <runtime/evaluate.h>
#include <weft/error.h>

#include <utility>

#include "launch.h"
#include "patches.h"

namespace weft::runtime {
namespace {

using engine::Data;
using engine::NodePtr;

/// Settles the roots that need no kernel, and returns the others. Needs the lock.
std::vector<NodePtr> pending_roots(std::span<const NodePtr> roots, std::vector<NodePtr>& released) {
  std::vector<NodePtr> pending;
  for (const NodePtr& root : roots) {
    if (root->as<Data>() != nullptr) continue;
    // A small part is copied, so that it does not keep a large buffer alive.
    std::optional<ShownMemory> shown = shown_memory(*root);
    if (shown && is_row_major(root->shape, shown->data.strides) && byte_count(*root) >= byte_count(*shown->source)) {
      become_data(*root, std::move(shown->data), released);
    } else {
      pending.push_back(root);
    }
  }
  return pending;
}

/// Runs the roots' work, unless `may_patch` lets it return some nodes to patch first.
std::vector<NodePtr> run_or_find_patched(std::span<const NodePtr> roots, Device device, bool may_patch) {
  std::vector<NodePtr> released;
  std::unique_lock lock = lock_graphs();
  const std::vector<NodePtr> pending = pending_roots(roots, released);
  if (pending.empty()) return {};
  PendingWork work(pending);
  if (may_patch) {
    if (std::vector<NodePtr> patched = find_patched(work); !patched.empty()) return patched;
  }
  work.keep_repeated_work();
  try {
    settle(work, device, lock);
  } catch (const OutOfMemory&) {
    // What is kept only to save work later may be what does not fit.
    if (work.outputs().size() == pending.size()) throw;
    lock.lock();
    settle(PendingWork(pending), device, lock);
  }
  return {};
}

}  // namespace

void evaluate(std::span<const NodePtr> roots, Device device) {
  std::vector<NodePtr> patched = run_or_find_patched(roots, device, device != Device::reference());
  if (patched.empty()) return;
  for (NodePtr& node : patched) patch(std::exchange(node, nullptr), device);
  run_or_find_patched(roots, device, false);
}

void adopt_shown_memory(const NodePtr& view) {
  std::vector<NodePtr> released;
  const std::unique_lock lock = lock_graphs();
  if (std::optional<ShownMemory> shown = shown_memory(*view)) become_data(*view, std::move(shown->data), released);
}

std::optional<Data> data_of(const NodePtr& node) {
  const std::unique_lock lock = lock_graphs();
  const auto* data = node->as<Data>();
  return data != nullptr ? std::optional(*data) : std::nullopt;
}

std::shared_ptr<void> row_major_memory(const NodePtr& node, Device device) {
  const auto already_there = [&]() -> std::optional<std::shared_ptr<void>> {
    const std::unique_lock lock = lock_graphs();
    const std::optional<ShownMemory> shown = shown_memory(*node);
    if (!shown || !is_row_major(node->shape, shown->data.strides)) return std::nullopt;
    refuse_placeholder(shown->data.memory);
    return first_element(shown->data, node->dtype);
  };
  if (auto memory = already_there()) return *memory;
  evaluate({&node, 1}, device);
  if (auto memory = already_there()) return *memory;
  std::unique_lock lock = lock_graphs();
  return compute(PendingWork({&node, 1}), device, lock)[0];
}

NodePtr upload(DType dtype, const Shape& shape, const void* elements, Device device) {
  const std::int64_t bytes = checked_mul(element_count(shape), size_of(dtype));
  if (bytes == 0) return engine::constant(dtype, shape, 0);
  Backend& backend = backend_of(device);
  Data data{backend.allocate(bytes), 0, row_major_strides(shape)};
  backend.copy_from_host(data.memory.get(), elements, bytes);
  return engine::data(dtype, shape, std::move(data));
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
