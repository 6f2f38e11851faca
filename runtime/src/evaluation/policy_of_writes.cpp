// The part of the policy that lets a small write take over the buffer of the tensor under it.
#include <engine/layout.h>
#include <engine/phases.h>
#include <engine/traits.h>

#include <algorithm>

#include "evaluation/policy.h"

namespace weft::runtime {
namespace {

using engine::Data;
using engine::Node;
using engine::NodePtr;

// Appends of up to this many pieces go ahead however small the tensor is, since they also save planning.
constexpr std::int64_t kFewPieces = 4;
// A reader is small if it is at most one part in this many of what it would otherwise force to be copied.
constexpr std::int64_t kSmallShare = 4;

engine::Update plus(const engine::Update& a, const engine::Update& b) {
  return {checked_add(a.elements, b.elements), a.pieces + b.pieces};
}

/// As an append, at least.
bool may_pay(const engine::Update& total, std::int64_t size) {
  return total.pieces > 0 && ((total.pieces <= kFewPieces && total.elements <= size) || total.pays(size));
}

/// The one axis along which `larger` exceeds `smaller`, if the others are equal.
std::optional<std::size_t> growth_axis(const Shape& smaller, const Shape& larger) {
  if (smaller.size() != larger.size()) return std::nullopt;
  std::optional<std::size_t> found;
  for (std::size_t axis = 0; axis < smaller.size(); ++axis) {
    if (smaller[axis] == larger[axis]) continue;
    if (found || smaller[axis] > larger[axis]) return std::nullopt;
    found = axis;
  }
  return found;
}

/// Whether each node reads the storage, other than through one for which `hides` holds.
template <class Hides>
PerNode<bool> find_readers(const PendingWork& work, const Storage& storage, Hides hides) {
  PerNode<bool> reads(work.size());
  for (std::size_t i = 0; i < work.size(); ++i) {
    const auto* data = work[i]->as<Data>();
    reads[i] = data != nullptr ? data->storage.get() == &storage
                               : std::ranges::any_of(work[i]->inputs,
                                                     [&](const NodePtr& input) {
                                                       return work.contains(*input) && reads[position(input)];
                                                     }) &&
                                     !hides(i);
  }
  return reads;
}

bool is_small_beside(const Node& node, const Storage& storage) { return node.bytes() <= storage.bytes / kSmallShare; }

/// For a chain of piecewise nodes over `base`.
bool appends_only(std::span<const Node* const> chain, const Node& base, std::size_t axis) {
  return std::ranges::all_of(chain, [&](const Node* node) {
    return std::ranges::all_of(std::span(node->as<engine::Piecewise>()->placements).subspan(1),
                               [&](const engine::Placement& at) { return at.starts[axis] >= base.shape[axis]; });
  });
}

bool keeps_base_at_origin(const Node* node) {
  const auto* pieces = node->as<engine::Piecewise>();
  return pieces != nullptr && pieces->placements[0] == engine::at_origin(node->rank());
}

}  // namespace

std::optional<SmallWrite> as_small_write(const Node& node) {
  SmallVector<const Node*, 8> chain;
  engine::Update total;
  const Node* base = &node;
  for (; base->as<Data>() == nullptr; base = base->inputs[0].get()) {
    const std::optional<engine::Update> update = update_by(*base);
    if (!update) return {};
    total = plus(total, *update);
    chain.push_back(base);
  }
  const Data& data = *base->as<Data>();
  const std::int64_t size = element_count(base->shape);
  if (total.pieces == 0 || data.storage->access != Storage::Access::Owned || data.offset != 0) return {};

  if (element_count(node.shape) == size) {
    if (!total.pays(size)) return {};
    std::optional<engine::Layout> layout = engine::Layout{0, data.strides};
    for (std::size_t i = chain.size(); layout && i-- > 0;) {
      if (rearranges(*chain[i])) layout = engine::layout_through(*chain[i], *layout);
    }
    return layout ? std::optional(SmallWrite{data.storage, base->birth, std::move(layout->strides), {}, true})
                  : std::nullopt;
  }

  const std::optional<Storage::Room>& room = data.storage->room;
  const std::optional<std::size_t> axis = growth_axis(base->shape, node.shape);
  if (!room || axis != room->axis || !may_pay(total, size) || !std::ranges::all_of(chain, keeps_base_at_origin))
    return {};
  Shape filled = room->capacity;
  filled[*axis] = room->filled;
  const bool fits = base->shape == filled && data.strides == row_major_strides(room->capacity) &&
                    node.shape[*axis] <= room->capacity[*axis];
  return SmallWrite{data.storage, base->birth, fits ? data.strides : Strides{}, axis,
                    fits && !appends_only(chain, *base, *axis)};
}

std::vector<NodePtr> find_small_writes(const PendingWork& work) {
  // Summed on the way up, so that a long chain is not followed down from each of its nodes.
  struct Chain {
    /// Of the Data under it, or 0 if it is no chain of writes.
    std::int64_t size = 0;
    engine::Update total = {};
  };
  PerNode<Chain> chains(work.size());
  std::vector<NodePtr> found;
  for (std::size_t i = 0; i < work.size(); ++i) {
    const Node& node = *work[i];
    if (node.as<Data>() != nullptr) chains[i] = {element_count(node.shape)};
    if (node.inputs.empty() || chains[position(node.inputs[0])].size == 0) continue;
    const std::optional<engine::Update> update = update_by(node);
    if (!update) continue;
    Chain& chain = chains[i] = chains[position(node.inputs[0])];
    chain.total = plus(chain.total, *update);
    if (!(work.is_output(i) || work.is_wanted(i)) || !may_pay(chain.total, chain.size)) continue;
    // A view of a write that is found itself would only take the buffer from it.
    const NodePtr* source = &work[i];
    while (rearranges(**source) && (source == &work[i] || !work.is_wanted(position(*source)))) {
      source = (*source)->inputs.data();
    }
    const bool is_mere_view = source != &work[i] && work.is_wanted(position(*source));
    if (!is_mere_view && as_small_write(*work[i])) found.push_back(work[i]);
  }
  return found;
}

bool gives_up(PendingWork& work, const StoragePtr& storage) {
  const PerNode<bool> reads = find_readers(work, *storage, [&](std::size_t i) {
    const Node& node = *work[i];
    if (work.is_wanted(i) && !has_several_results(node) && is_small_beside(node, *storage)) work.add_output(work[i]);
    return work.is_output(i);
  });
  // Reference counts are the proof, since they include holders that neither name nor read, such as a captured graph.
  long holders = 1;
  for (std::size_t i = 0; i < reads.size(); ++i) {
    if (reads[i] && work[i].use_count() != work.uses(i)) return false;
    if (reads[i] && work[i]->as<Data>() != nullptr) ++holders;
  }
  return storage.use_count() == holders;
}

std::vector<NodePtr> find_small_readers(std::span<const NodePtr> named, const SmallWrite& write, const Node& top) {
  // Visiting a node takes about as long as copying this many bytes, so the search never costs more than the copy.
  constexpr std::int64_t kBytesPerVisit = 256;
  const Storage& storage = *write.storage;
  PendingWork work(write.base_birth);
  std::vector<NodePtr> reached;
  for (const NodePtr& node : named) {
    if (!work.reach(node, static_cast<std::size_t>(storage.bytes / kBytesPerVisit))) break;
    if (work.contains(*node)) reached.push_back(node);
  }
  const PerNode<bool> reads = find_readers(work, storage, [&](std::size_t i) { return work[i].get() == &top; });

  PerNode<bool> follows_write(work.size());
  for (std::size_t i = 0; i < work.size(); ++i) {
    follows_write[i] = work[i].get() == &top || std::ranges::any_of(work[i]->inputs, [&](const NodePtr& input) {
                         return work.contains(*input) && follows_write[position(input)];
                       });
  }

  // A reader that is large, such as another tensor with a pending write, or that also reads this write, lets go once
  // its small parts are evaluated.
  PerNode<bool> is_in_the_way(work.size());
  for (const NodePtr& node : reached) is_in_the_way[position(node)] = true;
  std::vector<NodePtr> found;
  for (std::size_t i = work.size(); i-- > 0;) {
    if (!is_in_the_way[i] || !reads[i]) continue;
    const Node& node = *work[i];
    if (node.inputs.empty()) return {};
    if (is_small_beside(node, storage) && !follows_write[i] && !has_several_results(node)) {
      found.push_back(work[i]);
      continue;
    }
    for (const NodePtr& input : node.inputs) {
      if (work.contains(*input)) is_in_the_way[position(input)] = true;
    }
  }
  return found;
}

std::optional<Storage::Room> room_of_join(const Node& node) {
  const auto axis =
      node.as<engine::Piecewise>() != nullptr ? growth_axis(node.inputs[0]->shape, node.shape) : std::nullopt;
  return axis ? std::optional(Storage::Room{*axis, node.shape, node.shape[*axis]}) : std::nullopt;
}

}  // namespace weft::runtime
