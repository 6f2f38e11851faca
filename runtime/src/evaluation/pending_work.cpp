#include "evaluation/pending_work.h"

#include <engine/traits.h>
#include <runtime/counters.h>

#include <array>
#include <memory_resource>
#include <ranges>
#include <unordered_map>
#include <utility>

namespace weft::runtime {
namespace {

using engine::Constant;
using engine::Data;
using engine::Node;
using engine::NodePtr;

std::uint64_t walks = 0;

/// Whether it compares positions with something. The planner cuts loops where the answer changes.
bool compares_positions(const Node& node) {
  const auto* map = node.as<engine::Elementwise>();
  return map != nullptr && is_comparison(map->op) && std::ranges::any_of(node.inputs, [](const NodePtr& input) {
           return source_of(*input).as<engine::Iota>() != nullptr;
         });
}

}  // namespace

PendingWork::PendingWork(std::uint64_t first_birth) : walk_(++walks), first_birth_(first_birth) {}

PendingWork::PendingWork(std::span<const engine::Output> roots, GraphLock& lock) : PendingWork() {
  const auto is_in_flux = [](const Entry& entry) {
    const auto* data = (*entry.node)->as<Data>();
    return data != nullptr && data->storage->is_being_written;
  };
  while (true) {
    for (const engine::Output& root : roots) reach(root.node);
    const Entry* const busy = std::ranges::find_if(entries_, is_in_flux);
    if (busy == entries_.end()) break;
    const StoragePtr storage = (*busy->node)->as<Data>()->storage;
    lock.unlock();
    storage->is_being_written.wait(true);
    lock.lock();
    entries_.clear();
    walk_ = ++walks;
  }
  for (const auto& [node, strides] : roots) {
    entries_[position(node)].is_output = true;
    outputs_.push_back({node, strides});
  }
}

bool PendingWork::reach(const NodePtr& root, std::size_t most) {
  struct Visit {
    const NodePtr* node;
    std::size_t next_input;
  };
  SmallVector<Visit, 64> path;
  const auto enter = [&](const NodePtr& node) {
    if (node->birth >= first_birth_ && std::exchange(node->bookkeeping.last_walk, walk_) != walk_) {
      path.push_back({&node, 0});
      // A long walk waits for memory, so it asks for all inputs at once.
      for (const NodePtr& input : node->inputs | std::views::take(3)) {
        __builtin_prefetch(&input->inputs);
        __builtin_prefetch(&input->bookkeeping);
      }
    }
  };
  const std::size_t size_before = size();
  for (enter(root); !path.empty() && size() + path.size() <= most;) {
    Visit& visit = path.back();
    Node& node = **visit.node;
    if (visit.next_input < node.inputs.size()) {
      enter(node.inputs[visit.next_input++]);
      continue;
    }
    for (const NodePtr& input : node.inputs) {
      if (contains(*input)) ++entries_[position(input)].uses;
    }
    node.bookkeeping.position_in_walk = size();
    entries_.push_back({visit.node});
    path.pop_back();
  }
  count_visited_nodes(static_cast<std::int64_t>(size() + path.size() - size_before));
  return path.empty();
}

void PendingWork::add_output(const NodePtr& node) {
  if (!contains(*node)) reach(further_roots_.emplace_front(node));
  if (!std::exchange(entries_[position(node)].is_output, true)) outputs_.push_back({node});
}

bool PendingWork::is_wanted(std::size_t position) const {
  const Node& node = *(*this)[position];
  return node.names > 0 || node.readers > uses(position);
}

std::vector<NodePtr> PendingWork::risky_nodes() const {
  std::vector<NodePtr> nodes;
  for (const Entry& entry : entries_) {
    if (can_fault(**entry.node)) nodes.push_back(*entry.node);
  }
  return nodes;
}

Arguments PendingWork::take_arguments() {
  std::array<std::byte, 2048> bytes;
  std::pmr::monotonic_buffer_resource arena(bytes.data(), bytes.size());
  std::pmr::unordered_map<const Storage*, std::size_t> input_slots(&arena);
  // Equal constants share a slot, so that the simplifier still finds equal work.
  std::pmr::unordered_map<engine::Bits, std::size_t> scalar_slots(&arena);
  for (const Entry& entry : entries_) {
    if (!compares_positions(**entry.node)) continue;
    for (const NodePtr& input : (*entry.node)->inputs) entries_[position(input)].bounds_positions = true;
  }
  Arguments arguments;
  for (Entry& entry : entries_) {
    const Node& node = **entry.node;
    if (const auto* data = node.as<Data>()) {
      const auto [found, is_new] = input_slots.try_emplace(data->storage.get(), arguments.inputs.size());
      if (is_new) arguments.inputs.push_back(data->storage);
      entry.slot = found->second;
    }
    // Zeros and bools are part of the code, which they often shorten.
    const auto* constant = node.as<Constant>();
    if (constant != nullptr && constant->bits != 0 && node.dtype != DType::Bool && !entry.bounds_positions) {
      const auto [found, is_new] = scalar_slots.try_emplace(constant->bits, arguments.scalars.size());
      if (is_new) arguments.scalars.push_back(constant->bits);
      entry.slot = found->second;
    }
  }
  return arguments;
}

engine::Signature PendingWork::signature() const {
  engine::Signature signature;
  signature.reserve(16 * size());
  // Negative, unlike the first word of a phase's signature.
  signature.push_back(-std::ssize(entries_));
  const auto add = [&](std::size_t number) { signature.push_back(static_cast<std::int64_t>(number)); };
  for (const Entry& entry : entries_) {
    const Node& node = **entry.node;
    if (entry.slot != kNoSlot && node.as<Constant>() != nullptr) {
      append_signature(node, engine::Scalar{entry.slot}, signature);
      continue;
    }
    append_signature(node, node.primitive, signature);
    if (entry.slot != kNoSlot) add(entry.slot);
    for (const NodePtr& input : node.inputs) add(position(input));
  }
  add(outputs_.size());
  for (const auto& [node, strides] : outputs_) {
    add(position(node));
    add(strides.size());
    signature.insert(signature.end(), strides.begin(), strides.end());
  }
  return signature;
}

engine::Graph PendingWork::graph() const {
  std::vector<NodePtr> copies;
  copies.reserve(size());
  for (const Entry& entry : entries_) {
    const Node& node = **entry.node;
    if (const auto* data = node.as<Data>()) {
      copies.push_back(engine::input(node.dtype, node.shape, {entry.slot, data->offset, data->strides}));
    } else if (entry.slot != kNoSlot) {
      copies.push_back(engine::scalar(node.dtype, node.shape, entry.slot));
    } else {
      engine::NodeList inputs;
      inputs.reserve(node.inputs.size());
      for (const NodePtr& input : node.inputs) inputs.push_back(copies[position(input)]);
      copies.push_back(with_inputs(node, std::move(inputs)));
    }
  }
  engine::Graph graph{outputs_};
  for (engine::Output& output : graph.outputs) output.node = copies[position(output.node)];
  return graph;
}

}  // namespace weft::runtime
