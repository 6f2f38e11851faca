#include "plan/hazards.h"

#include <engine/layout.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "plan/region.h"

namespace weft::frontend {
namespace {

using engine::Input;
using engine::Node;
using engine::NodePtr;

/// Beyond this many, pieces cost more than they save.
constexpr std::size_t kMaxChanges = 64;

using Places = std::unordered_map<const Node*, Input>;

/// Where each input lies, and each view of one.
Places places_in(const std::vector<NodePtr>& order) {
  Places places;
  for (const NodePtr& node : order) {
    if (const auto* input = node->as<Input>()) places.emplace(node.get(), *input);
    if (!only_rearranges(*node) || !places.contains(node->inputs[0].get())) continue;
    const Input& source = places.at(node->inputs[0].get());
    if (const auto layout = engine::layout_through(*node, {source.offset, source.strides})) {
      places.emplace(node.get(), Input{source.slot, layout->offset, layout->strides});
    }
  }
  return places;
}

Region region_of(const Node& node, const Input& place) {
  return {place.offset * size_of(node.dtype), size_of(node.dtype), node.shape, place.strides};
}

bool coincide(const Shape& shape, const Input& a, const Input& b) {
  return a.offset == b.offset && same_strides(shape, a.strides, b.strides);
}

Input place_of_piece(Input whole, const engine::Placement& at) {
  for (std::size_t axis = 0; axis < whole.strides.size(); ++axis) {
    whole.offset += at.starts[axis] * whole.strides[axis];
    whole.strides[axis] *= at.steps[axis];
  }
  return whole;
}

}  // namespace

bool only_rearranges(const Node& node) {
  return node.as<engine::View>() != nullptr || node.as<engine::Reshape>() != nullptr;
}

std::vector<NodePtr> nodes_of(std::span<const Write> writes) {
  std::vector<NodePtr> nodes;
  for (const Write& write : writes) nodes.push_back(write.node);
  return nodes;
}

bool are_disjoint(std::span<const Write> writes) {
  for (std::size_t i = 0; i < writes.size(); ++i) {
    for (const Write& earlier : writes.first(i)) {
      if (overlap(region_of(*earlier.node, earlier.place), region_of(*writes[i].node, writes[i].place))) return false;
    }
  }
  return true;
}

bool SharedBuffer::owns(std::size_t slot) const { return std::ranges::count(input_slots_, slot) > 0; }

bool SharedBuffer::is_replaced(const Node& read, const Input& place, std::span<const Write> writes) const {
  return owns(place.slot) && std::ranges::any_of(writes, [&](const Write& write) {
           return overlap(region_of(read, place), region_of(*write.node, write.place));
         });
}

bool SharedBuffer::holds(const NodePtr& node, const Input& place) const {
  const Node* source = node.get();
  while (only_rearranges(*source)) source = source->inputs[0].get();
  if (source->as<Input>() == nullptr || !owns(source->as<Input>()->slot)) return false;
  const Places places = places_in(engine::topological_order({&node, 1}));
  return places.contains(node.get()) && coincide(node->shape, places.at(node.get()), place);
}

std::vector<Write> SharedBuffer::changes(const Write& whole) const {
  std::vector<Write> latest_first;
  for (Write under = whole; !holds(under.node, under.place); under.node = under.node->inputs[0]) {
    const Node& node = *under.node;
    if (const auto* pieces = node.as<engine::Piecewise>()) {
      if (latest_first.size() + node.inputs.size() > kMaxChanges) return {whole};
      for (std::size_t i = node.inputs.size(); i-- > 1;) {
        latest_first.push_back({node.inputs[i], place_of_piece(under.place, pieces->placements[i])});
      }
      under.place = place_of_piece(under.place, pieces->placements[0]);
      continue;
    }
    if (node.as<engine::Reshape>() == nullptr) return {whole};
    const std::optional<Strides> strides = reshaped_strides(node.shape, under.place.strides, node.inputs[0]->shape);
    if (!strides) return {whole};
    under.place.strides = *strides;
  }
  return {latest_first.rbegin(), latest_first.rend()};
}

bool SharedBuffer::is_read_under(std::span<const NodePtr> roots, std::span<const Write> writes) const {
  const std::vector<NodePtr> order = engine::topological_order(roots);
  const Places places = places_in(order);
  const auto is_old = [&](const NodePtr& read) {
    const auto found = places.find(read.get());
    return found != places.end() && is_replaced(*read, found->second, writes);
  };
  return std::ranges::any_of(roots, is_old) || std::ranges::any_of(order, [&](const NodePtr& node) {
           return !places.contains(node.get()) && std::ranges::any_of(node->inputs, is_old);
         });
}

/// Each old element goes only into the one that replaces it, and no point is computed twice, as it may be where
/// pieces overlap or a scan redoes a block.
bool SharedBuffer::is_pointwise(const Write& write) const {
  const std::vector<NodePtr> order = engine::topological_order({&write.node, 1});
  const Places places = places_in(order);
  std::unordered_set<const Node*> readers;
  for (const NodePtr& node : order) {
    if (node->as<engine::Piecewise>() != nullptr || node->as<engine::Scan>() != nullptr) return false;
    if (places.contains(node.get())) continue;
    for (const NodePtr& input : node->inputs) {
      const auto found = places.find(input.get());
      const bool is_old = found != places.end() && is_replaced(*input, found->second, {&write, 1});
      if (!is_old && !readers.contains(input.get())) continue;
      if (node->as<engine::Elementwise>() == nullptr || node->shape != write.node->shape) return false;
      if (is_old && (input->dtype != write.node->dtype || !coincide(node->shape, found->second, write.place))) {
        return false;
      }
      readers.insert(node.get());
    }
  }
  return readers.contains(write.node.get());
}

bool SharedBuffer::is_scatter_in_place(const Write& write) const {
  const auto* call = write.node->as<engine::Call>();
  using Kind = engine::Call::Kind;
  return call != nullptr && (call->kind == Kind::Scatter || call->kind == Kind::ScatterAdd) &&
         is_row_major(write.node->shape, write.place.strides) && holds(write.node->inputs[0], write.place) &&
         !is_read_under(std::span(write.node->inputs).subspan(1), {&write, 1});
}

bool SharedBuffer::allows(std::span<const Write> writes, std::span<const NodePtr> others) const {
  if (!are_disjoint(writes) || is_read_under(others, writes)) return false;
  if (!is_read_under(nodes_of(writes), writes)) return true;
  return writes.size() == 1 && (is_pointwise(writes[0]) || is_scatter_in_place(writes[0]));
}

}  // namespace weft::frontend
