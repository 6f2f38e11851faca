#include <engine/float_mode.h>
#include <engine/region.h>
#include <engine/traits.h>
#include <runtime/backend.h>
#include <runtime/evaluate.h>

#include <algorithm>
#include <utility>

#include "evaluation/policy.h"
#include "evaluation/relief.h"
#include "evaluation/run.h"
#include "evaluation/training_step.h"
#include "evaluation/variable_list.h"
#include "evaluation/write_in_place.h"

namespace weft::runtime {
namespace {

using engine::Data;
using engine::Node;
using engine::NodePtr;
using engine::Output;
using Roots = SmallVector<Output, 2>;

/// Settles the roots that need no kernel, and returns the others. The old inputs go to `released`.
Roots pending_roots(std::span<const Output> roots, std::vector<engine::NodeList>& released) {
  Roots pending;
  for (const Output& root : roots) {
    Node& node = *root.node;
    if (node.as<Data>() != nullptr) continue;
    std::optional<Data> shown = shown_memory(node);
    // A small part is copied, so that it does not keep a large buffer alive.
    const bool is_there = shown && node.bytes() >= source_of(node).bytes() &&
                          (root.strides.empty() ? is_row_major(node.shape, shown->strides)
                                                : engine::same_strides(node.shape, shown->strides, root.strides));
    if (!is_there) pending.push_back(root);
    if (is_there && !is_placeholder(source_of(node))) released.emplace_back() = node.become(std::move(*shown));
  }
  return pending;
}

Roots as_roots(std::span<const NodePtr> nodes) {
  Roots roots;
  for (const NodePtr& node : nodes) roots.push_back({node});
  return roots;
}

/// Runs the work into new buffers. What the policy adds must not make it fail.
void settle_with_extras(PendingWork& work, std::span<const Output> roots, Device device, GraphLock& lock,
                        const RunOptions& options = {}) {
  if (const Surplus surplus = store_repeated_work(work, false); !surplus.nodes.empty()) {
    // A GPU would report a consumer's fault later, when nothing could be done about it.
    const bool may_fault = !device.is_cuda() || options.waits_for_faults;
    const std::vector<NodePtr> consumers = find_consumers(surplus, VariableList::all_pending(device), may_fault);
    work = PendingWork(roots, lock);
    for (const NodePtr& consumer : consumers) work.add_output(consumer);
    store_repeated_work(work);
  }
  try {
    settle(work, device, lock, options);
  } catch (const Error&) {
    if (work.outputs().size() == roots.size()) throw;
    lock.lock();
    PendingWork bare(roots, lock);
    settle(bare, device, lock, options);
  }
}

std::shared_ptr<void> first_element(const Data& data, DType dtype) {
  return {data.storage, static_cast<std::byte*>(data.storage->address()) + data.offset * size_of(dtype)};
}

}  // namespace

void evaluate(std::span<const Output> roots, Device device) {
  const DefaultFloatMode mode;
  finish_training_step();
  for (const bool may_write_in_place : {device != Device::reference(), false}) {
    std::vector<engine::NodeList> released;
    std::vector<NodePtr> writes;
    {
      GraphLock lock = lock_graphs();
      const Roots pending = pending_roots(roots, released);
      if (pending.empty()) return;
      PendingWork work(pending, lock);
      if (may_write_in_place) writes = find_small_writes(work);
      if (writes.empty()) return settle_with_extras(work, pending, device, lock);
    }
    for (NodePtr& write : writes) {
      try {
        write_in_place(std::exchange(write, nullptr), device);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // It has changed no value. If the roots need what failed, they fail below.
      }
    }
  }
}

bool try_to_evaluate(std::span<const NodePtr> nodes, Device device) {
  const Roots roots = as_roots(nodes);
  bool waits_for_faults = false;
  if (device.is_cuda()) {
    GraphLock lock = lock_graphs();
    waits_for_faults = !PendingWork(roots, lock).risky_nodes().empty();
  }
  // The faults of earlier work are the user's to see.
  if (waits_for_faults) backend_of(device).synchronize();
  try {
    std::vector<engine::NodeList> released;
    GraphLock lock = lock_graphs();
    const Roots pending = pending_roots(roots, released);
    PendingWork work(pending, lock);
    if (!pending.empty())
      settle_with_extras(work, pending, device, lock, {.waits_for_faults = waits_for_faults, .packs_outputs = true});
    return true;
  } catch (const Error&) {
    return false;
  }
}

void evaluate_known_work(std::span<const Output> roots, Device device) {
  const DefaultFloatMode mode;
  GraphLock lock = lock_graphs();
  const Roots known = as_roots(find_known_work(PendingWork(roots, lock)));
  lock.unlock();
  evaluate(known, device);
}

Capture capture(std::span<const Output> roots) {
  const DefaultFloatMode mode;
  GraphLock lock = lock_graphs();
  PendingWork work(roots, lock);
  Arguments arguments = work.take_arguments();
  return {work.graph(), std::move(arguments)};
}

std::optional<Data> data_of(const NodePtr& node) {
  const GraphLock lock = lock_graphs();
  const auto* data = node->as<Data>();
  return data != nullptr ? std::optional(*data) : std::nullopt;
}

std::shared_ptr<void> row_major_memory(const NodePtr& node, Device device) {
  const Output root{node};
  for (const bool is_evaluated : {false, true}) {
    GraphLock lock = lock_graphs();
    const std::optional<Data> shown = shown_memory(*node);
    if (shown && is_row_major(node->shape, shown->strides)) return first_element(*shown, node->dtype);
    if (is_evaluated) break;
    lock.unlock();
    evaluate({&root, 1}, device);
  }
  const DefaultFloatMode mode;
  GraphLock lock = lock_graphs();
  PendingWork work({&root, 1}, lock);
  return first_element(compute(work, device, lock)[0], node->dtype);
}

NodePtr adopt(DType dtype, const Shape& shape, std::shared_ptr<void> memory, Storage::Access access) {
  const std::int64_t bytes = memory ? checked_mul(element_count(shape), size_of(dtype)) : 0;
  return engine::data(dtype, shape,
                      {std::make_shared<Storage>(std::move(memory), bytes, access), 0, row_major_strides(shape)});
}

NodePtr upload(DType dtype, const Shape& shape, const void* elements, Device device) {
  const std::int64_t bytes = checked_mul(element_count(shape), size_of(dtype));
  if (bytes == 0) return engine::constant(dtype, shape, 0);
  StoragePtr storage = allocate_storage(bytes, device);
  backend_of(device).copy_from_host(storage->address(), elements, bytes);
  return engine::data(dtype, shape, {std::move(storage), 0, row_major_strides(shape)});
}

void download(const NodePtr& node, Device device, void* elements) {
  if (node->bytes() > 0) backend_of(device).copy_to_host(elements, row_major_memory(node, device).get(), node->bytes());
}

}  // namespace weft::runtime
