#include "pending_work.h"

#include <engine/float_mode.h>

#include <algorithm>
#include <array>
#include <memory_resource>
#include <unordered_map>
#include <utility>

namespace weft::runtime {
namespace {

using engine::Node;
using engine::NodePtr;

std::uint64_t walks = 0;

std::size_t position(const NodePtr& node) { return node->bookkeeping.position_in_walk; }

bool does_work(const Node& node) {
  return !node.inputs.empty() && node.as<engine::View>() == nullptr && node.as<engine::Reshape>() == nullptr;
}

bool may_be_join(const Node& node) {
  return node.as<engine::Piecewise>() != nullptr || node.as<engine::Reshape>() != nullptr;
}

}  // namespace

PendingWork::PendingWork(std::span<const NodePtr> roots) : outputs_(roots.begin(), roots.end()) {
  ++walks;
  for (const NodePtr& root : roots) {
    walk_from(root, walks);
    order_[position(root)].is_output = true;
  }
  assign_slots();
}

void PendingWork::walk_from(const NodePtr& root, std::uint64_t walk) {
  struct Visit {
    const NodePtr* node;
    std::size_t next_input;
  };
  SmallVector<Visit, 64> path;
  const auto enter = [&](const NodePtr& node) {
    if (std::exchange(node->bookkeeping.last_walk, walk) != walk) path.push_back({&node, 0});
  };
  for (enter(root); !path.empty();) {
    Visit& visit = path.back();
    Node& node = **visit.node;
    if (visit.next_input < node.inputs.size()) {
      enter(node.inputs[visit.next_input++]);
      continue;
    }
    for (const NodePtr& input : node.inputs) ++order_[position(input)].uses;
    node.bookkeeping.position_in_walk = static_cast<std::uint32_t>(order_.size());
    order_.push_back({visit.node});
    path.pop_back();
  }
}

void PendingWork::assign_slots() {
  const DefaultFloatMode mode;  // The standard library sizes its buffers in floating point.
  std::array<std::byte, 1024> bytes;
  std::pmr::monotonic_buffer_resource arena(bytes.data(), bytes.size());
  std::pmr::unordered_map<const void*, std::size_t> slots(&arena);
  for (Entry& entry : order_) {
    if (const auto* data = (*entry.node)->as<engine::Data>()) {
      const auto [found, is_new] = slots.try_emplace(data->memory.get(), inputs_.size());
      if (is_new) inputs_.push_back(data->memory);
      entry.slot = found->second;
    }
  }
}

bool PendingWork::is_named(const NodePtr& node) const {
  const Entry& entry = order_[position(node)];
  return entry.is_output || node.use_count() > entry.uses;
}

std::vector<const NodePtr*> PendingWork::named_joins() const {
  std::vector<const NodePtr*> joins;
  for (const Entry& entry : order_) {
    if (may_be_join(**entry.node) && is_named(*entry.node)) joins.push_back(entry.node);
  }
  return joins;
}

void PendingWork::keep(bool at_first_sight) {
  SmallVector<bool, 64> is_worth_keeping(order_.size());
  for (std::size_t i = 0; i < order_.size(); ++i) {
    Entry& entry = order_[i];
    Node& node = **entry.node;
    // A library call is too costly to risk twice.
    const bool repeats =
        at_first_sight || std::exchange(node.bookkeeping.was_computed, true) || node.as<engine::Call>() != nullptr;
    is_worth_keeping[i] = (repeats && does_work(node)) || std::ranges::any_of(node.inputs, [&](const NodePtr& input) {
                            return is_worth_keeping[position(input)];
                          });
    // A view may be far larger than its source, and what shared work finds of writes is about to happen in place.
    const bool can_keep = node.as<engine::View>() == nullptr && !(at_first_sight && may_be_join(node));
    if (is_worth_keeping[i] && can_keep && !entry.is_output && is_named(*entry.node)) {
      entry.is_output = true;
      outputs_.push_back(*entry.node);
    }
    if (entry.is_output) is_worth_keeping[i] = false;
  }
}

engine::Signature PendingWork::signature() const {
  engine::Signature signature;
  signature.reserve(24 * order_.size());
  signature.push_back(std::ssize(order_));
  const auto add = [&](std::size_t number) { signature.push_back(static_cast<std::int64_t>(number)); };
  for (const Entry& entry : order_) {
    const Node& node = **entry.node;
    engine::append_signature(node, signature);
    if (node.as<engine::Data>() != nullptr) add(entry.slot);
    for (const NodePtr& input : node.inputs) add(position(input));
  }
  for (const NodePtr& output : outputs_) add(position(output));
  return signature;
}

engine::Graph PendingWork::graph() const {
  std::vector<NodePtr> copies;
  copies.reserve(order_.size());
  for (const Entry& entry : order_) {
    const Node& node = **entry.node;
    if (const auto* data = node.as<engine::Data>()) {
      copies.push_back(engine::input(node.dtype, node.shape, {entry.slot, data->offset, data->strides}));
      continue;
    }
    engine::NodeList inputs;
    inputs.reserve(node.inputs.size());
    for (const NodePtr& input : node.inputs) inputs.push_back(copies[position(input)]);
    copies.push_back(std::make_shared<Node>(node.dtype, node.shape, node.primitive, std::move(inputs)));
  }
  engine::Graph graph;
  for (const NodePtr& output : outputs_) graph.outputs.push_back({copies[position(output)]});
  return graph;
}

}  // namespace weft::runtime
