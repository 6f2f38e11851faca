#include "in_place/phase_writer.h"

#include <engine/region.h>

#include <algorithm>
#include <utility>

namespace weft::engine {
namespace {

/// An input's address moves in steps of this many bytes, which keeps the alignment that GPU kernels count on.
constexpr std::int64_t kAddressStep = 16;

/// Arithmetic on transposed tensors then transposes nothing.
Output in_memory_order(const NodePtr& node, const Strides& strides) {
  if (is_row_major(node->shape, strides)) return {node};
  const std::vector<std::size_t> order = memory_order(strides);
  Output output{permute(node, order)};
  if (const auto* kind = node->as<Scatter>(); kind != nullptr && kind->is_in_place) {
    NodeList inputs;
    for (const NodePtr& input : node->inputs) inputs.push_back(permute(input, order));
    const auto axis = static_cast<std::size_t>(std::ranges::find(order, kind->axis) - order.begin());
    output.node =
        std::make_shared<Node>(node->dtype, output.node->shape, Scatter{axis, kind->op, true}, std::move(inputs));
  }
  for (const std::size_t axis : order) output.strides.push_back(strides[axis]);
  return output;
}

}  // namespace

void PhaseWriter::add(std::span<const NodeId> work, std::span<const Delivery> deliveries) {
  if (deliveries.empty()) return;
  for (const NodeId id : work) copy_of(id);
  Graph graph;
  for (const auto& [id, place, stays] : deliveries) {
    graph.outputs.push_back(in_memory_order(copy_of(id).node, place.layout.strides));
    phase_.outputs.push_back(location_of(graph_[id], place, place.layout.offset * size_of(graph_[id].dtype)));
  }
  // A negative number begins no node.
  signature_.push_back(-1);
  for (const Delivery& delivery : deliveries) {
    signature_.push_back(static_cast<std::int64_t>(copies_[delivery.node].position));
    signature_.insert(signature_.end(), delivery.place.layout.strides.begin(), delivery.place.layout.strides.end());
  }
  const auto [known, is_new] = known_graphs_.try_emplace(std::exchange(signature_, {}), phases_.graphs.size());
  if (is_new) phases_.graphs.push_back({std::move(graph), {}});
  phase_.graph = known->second;
  phases_.in_order.push_back(std::exchange(phase_, {}));

  for (const NodeId id : copied_) copies_[id] = {};
  copied_.clear();
  node_count_ = 0;
  input_slots_.clear();
  scalar_slots_ = {};
}

const PhaseWriter::Copy& PhaseWriter::copy_of(NodeId id) {
  if (!copies_[id].node) {
    copies_[id] = places_[id] ? read(graph_[id], *places_[id]) : computed(id);
    copied_.push_back(id);
  }
  return copies_[id];
}

PhaseWriter::Copy PhaseWriter::computed(NodeId id) {
  const Node& node = graph_[id];
  if (const auto* supplied = node.as<Scalar>()) {
    const auto [slot, is_new] = scalar_slots_.try_emplace(supplied->slot, phase_.scalars.size());
    if (is_new) phase_.scalars.push_back(supplied->slot);
    return numbered(scalar(node.dtype, node.shape, slot->second));
  }
  const auto home = versions_.homes.find(id);
  const bool is_in_place = home != versions_.homes.end() && home->second.has_base;
  NodeList inputs;
  SmallVector<std::int64_t, 4> positions;
  for (const NodeId input : graph_.inputs(id)) {
    Copy copy = is_in_place && inputs.empty() ? read(node, home->second.place) : copy_of(input);
    inputs.push_back(std::move(copy.node));
    positions.push_back(static_cast<std::int64_t>(copy.position));
  }
  NodePtr result = inputs.empty() ? graph_.nodes()[id] : with_inputs(node, std::move(inputs));
  if (is_in_place) std::get<Scatter>(std::get<Call>(result->primitive)).is_in_place = true;
  Copy copy = numbered(std::move(result));
  signature_.insert(signature_.end(), positions.begin(), positions.end());
  return copy;
}

PhaseWriter::Copy PhaseWriter::read(const Node& node, const Place& place) {
  const std::int64_t size = size_of(node.dtype);
  const std::int64_t byte_offset = place.layout.offset * size;
  const Location first = location_of(node, place, floor_div(byte_offset, kAddressStep) * kAddressStep);
  const auto [slot, is_new] = input_slots_.try_emplace(place.buffer, phase_.inputs.size());
  if (is_new) phase_.inputs.push_back(first);
  const std::int64_t offset = (byte_offset - phase_.inputs[slot->second].byte_offset) / size;
  return numbered(input(node.dtype, node.shape, {slot->second, offset, place.layout.strides}));
}

PhaseWriter::Copy PhaseWriter::numbered(NodePtr node) {
  append_signature(*node, node->primitive, signature_);
  return {std::move(node), node_count_++};
}

Location PhaseWriter::location_of(const Node& node, const Place& place, std::int64_t byte_offset) {
  const auto [space, slot] = place.buffer;
  if (space == Location::Space::Workspace) {
    const std::size_t now = phases_.in_order.size();
    Lifetime& staged = staged_.try_emplace(slot, Lifetime{0, now}).first->second;
    const Interval bytes = byte_range(size_of(node.dtype), node.shape, place.layout.strides);
    staged.bytes = std::max(staged.bytes, place.layout.offset * size_of(node.dtype) + bytes.end);
    staged.last = now;
  }
  return {space, slot, byte_offset};
}

Phases PhaseWriter::finish() && {
  while (!known_graphs_.empty()) {
    auto entry = known_graphs_.extract(known_graphs_.begin());
    phases_.graphs[entry.mapped()].signature = std::move(entry.key());
  }
  if (staged_.empty()) return std::move(phases_);

  std::vector<std::size_t> slots;
  slots.reserve(staged_.size());
  for (const auto& [slot, staged] : staged_) slots.push_back(slot);
  std::ranges::sort(slots, {}, [&](std::size_t slot) { return std::pair(staged_[slot].first, slot); });
  std::vector<Lifetime> lifetimes(slots.size());
  std::ranges::transform(slots, lifetimes.begin(), [&](std::size_t slot) { return staged_[slot]; });
  const Arena arena = pack_all(lifetimes);
  phases_.staging_bytes = arena.bytes;

  std::vector<std::int64_t> offsets(staged_.rbegin()->first + 1);
  for (std::size_t i = 0; i < slots.size(); ++i) offsets[slots[i]] = arena.offsets[i];
  for (Phase& phase : phases_.in_order) {
    for (std::vector<Location>* locations : {&phase.inputs, &phase.outputs}) {
      for (auto& [space, slot, byte_offset] : *locations) {
        if (space == Location::Space::Workspace) byte_offset += offsets[std::exchange(slot, 0)];
      }
    }
  }
  return std::move(phases_);
}

}  // namespace weft::engine
