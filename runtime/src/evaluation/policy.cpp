#include "evaluation/policy.h"

#include <engine/layout.h>
#include <engine/phases.h>
#include <engine/traits.h>

#include <algorithm>
#include <utility>

namespace weft::runtime {
namespace {

using engine::Data;
using engine::Node;
using engine::NodePtr;
using Role = engine::Traits::Role;

// In elements that a kernel could compute meanwhile: to plan one evaluation, and more for each of its nodes.
constexpr double kCostOfEvaluation = 1 << 18;
constexpr double kCostOfNode = 1 << 12;
// In plain instructions. Work on positions up to this, as in a triangular mask, costs less than reading its result.
constexpr std::int64_t kCheapToRedo = 8;
// Bounds the search for a write's base, which each wanted node of a chain repeats.
constexpr std::size_t kMaxWriteDepth = 512;
// Appends of up to this many pieces go ahead however small the tensor is, since they also save planning.
constexpr std::int64_t kFewPieces = 4;
// A reader is small if it is at most one part in this many of what it would otherwise force to be copied.
constexpr std::int64_t kSmallShare = 4;

template <class Fact>
using PerNode = SmallVector<Fact, 64>;

std::size_t position(const NodePtr& node) { return PendingWork::position(node); }
double size_of(const Node& node) { return static_cast<double>(element_count(node.shape)); }
bool has_several_results(const Node& node) { return !node.results.empty(); }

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

struct Demand {
  /// How many of its elements the outputs need, roughly.
  double elements = 0;
  bool is_wanted = false;
};

/// A view that is wanted passes that on to its source, unless it is the smaller of the two.
PerNode<Demand> find_demands(const PendingWork& work) {
  PerNode<Demand> demands(work.size());
  for (std::size_t i = work.size(); i-- > 0;) {
    const Node& node = *work[i];
    Demand& demand = demands[i];
    demand.elements = work.is_output(i) ? size_of(node) : std::min(demand.elements, size_of(node));
    demand.is_wanted = !work.is_output(i) && !has_several_results(node) && (demand.is_wanted || work.is_wanted(i));
    const Role role = traits_of(node).role;
    for (const NodePtr& input : node.inputs) {
      const bool is_read_whole =
          role == Role::Folds || role == Role::Library || (node.as<engine::Gather>() && &input == node.inputs.data());
      demands[position(input)].elements += is_read_whole ? size_of(*input) : demand.elements;
    }
    if (role == Role::Rearranges && demand.is_wanted && size_of(*node.inputs[0]) <= size_of(node)) {
      demand.is_wanted = false;
      demands[position(node.inputs[0])].is_wanted = true;
    }
  }
  return demands;
}

/// A routine gives all its results at once, so those that are wanted are stored while they are there.
void store_other_results(PendingWork& work, const Node& whole) {
  for (const std::weak_ptr<Node>& weak : whole.results) {
    const NodePtr result = weak.lock();
    if (result && result->as<Data>() == nullptr && !work.contains(*result) && result->names + result->readers > 0) {
      work.add_output(result);
    }
  }
}

/// Whether each node reads the storage, other than through one for which `hides` holds.
template <class Hides>
PerNode<bool> find_readers(const PendingWork& work, const Storage& storage, Hides hides) {
  PerNode<bool> reads(work.size());
  for (std::size_t i = 0; i < work.size(); ++i) {
    const auto* data = work[i]->as<Data>();
    reads[i] = data != nullptr ? data->storage.get() == &storage
                               : std::ranges::any_of(work[i]->inputs,
                                                     [&](const NodePtr& input) { return reads[position(input)]; }) &&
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

void store_repeated_work(PendingWork& work) {
  struct Effort {
    /// In elements, on the pending work at and under a node: in earlier evaluations, and in this one.
    double before = 0;
    double now = 0;
  };
  const std::size_t count = work.size();
  bool has_choice = false;
  for (std::size_t i = 0; i < count && !has_choice; ++i) {
    has_choice = !work[i]->inputs.empty() && !work.is_output(i) && work.is_wanted(i);
  }
  if (!has_choice) return;

  const PerNode<Demand> demands = find_demands(work);
  PerNode<Effort> efforts(count);
  for (std::size_t i = 0; i < count; ++i) {
    Node& node = *work[i];
    if (has_several_results(node)) store_other_results(work, node);
    if (node.inputs.empty() || work.is_output(i)) continue;
    // A library call is too costly to risk twice.
    Effort effort{std::max(node.bookkeeping.spent, is_from_library(node) ? 1.0 : 0.0),
                  does_work(node) ? demands[i].elements : 0};
    for (const NodePtr& input : node.inputs) {
      const Effort& under = efforts[position(input)];
      effort = {std::max(effort.before, under.before), std::max(effort.now, under.now)};
    }
    if (effort.now == 0) continue;
    const double total = effort.before + effort.now + kCostOfEvaluation + kCostOfNode * static_cast<double>(count);
    if (demands[i].is_wanted && effort.before > 0 && total >= size_of(node)) {
      work.add_output(work[i]);
      continue;
    }
    if (demands[i].is_wanted) node.bookkeeping.spent = total;
    efforts[i] = effort;
  }
}

Burden find_burden(const PendingWork& work) {
  struct Held {
    /// What would be freed with the node. Its readers share it equally.
    double bytes = 0;
    bool is_known = true;
  };
  Burden burden;
  double largest = 0;
  std::vector<Held> held(work.size());
  for (std::size_t i = 0; i < work.size(); ++i) {
    const Node& node = *work[i];
    const auto* data = node.as<Data>();
    Held own{static_cast<double>(data != nullptr ? data->storage->bytes + kBytesPerNode : kBytesPerNode),
             !is_placeholder(node)};
    for (const NodePtr& input : node.inputs) {
      own.bytes += held[position(input)].bytes / work.uses(position(input));
      own.is_known = own.is_known && held[position(input)].is_known;
    }
    const bool is_named = node.names > 0;
    if (data != nullptr && !is_named) largest = std::max(largest, own.bytes);
    if (is_named && own.is_known && !node.inputs.empty() && own.bytes >= 2 * static_cast<double>(node.bytes())) {
      burden.nodes.push_back(work[i]);
      burden.bytes += own.bytes;
    }
    held[i] = {is_named ? 0 : own.bytes, own.is_known};
  }
  burden.is_over_budget = burden.bytes - largest >= kPendingBudget;
  return burden;
}

std::vector<NodePtr> find_known_work(const PendingWork& work) {
  struct Facts {
    bool is_known = true;
    bool reads_memory = false;
    /// Stops counting once it is more than cheap.
    std::int64_t cost = 0;
    bool is_taken = false;
  };
  std::vector<Facts> facts(work.size());
  std::vector<NodePtr> found;
  const auto take = [&](const NodePtr& node) {
    if (!facts[position(node)].is_known || facts[position(node)].cost <= kCheapToRedo) return;
    // The source of a view serves other views too, unless it is larger than what is needed of it.
    const NodePtr* smallest = &node;
    for (const NodePtr* under = &node; rearranges(**under);) {
      under = (*under)->inputs.data();
      if (size_of(**under) <= size_of(**smallest)) smallest = under;
    }
    if (!std::exchange(facts[position(*smallest)].is_taken, true)) found.push_back(*smallest);
  };
  for (std::size_t i = 0; i < work.size(); ++i) {
    const Node& node = *work[i];
    Facts& own = facts[i] = {!is_placeholder(node), node.as<Data>() != nullptr};
    for (const NodePtr& input : node.inputs) {
      const Facts& other = facts[position(input)];
      own = {own.is_known && other.is_known, own.reads_memory || other.reads_memory, own.cost + other.cost};
    }
    if (does_work(node)) own.cost += own.reads_memory ? engine::kSlow : cost_of(node);
    own.cost = std::min(own.cost, kCheapToRedo + 1);
    if (!own.is_known) std::ranges::for_each(node.inputs, take);
    if (work.is_output(i)) take(work[i]);
  }
  return found;
}

std::optional<SmallWrite> as_small_write(const Node& node) {
  SmallVector<const Node*, 8> chain;
  engine::Update total;
  const Node* base = &node;
  for (; base->as<Data>() == nullptr; base = base->inputs[0].get()) {
    const std::optional<engine::Update> update = update_by(*base);
    if (!update || chain.size() == kMaxWriteDepth) return {};
    total = {checked_add(total.elements, update->elements), total.pieces + update->pieces};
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
    return layout ? std::optional(SmallWrite{data.storage, std::move(layout->strides), {}, true}) : std::nullopt;
  }

  const std::optional<Storage::Room>& room = data.storage->room;
  const std::optional<std::size_t> axis = growth_axis(base->shape, node.shape);
  const bool pays = (total.pieces <= kFewPieces && total.elements <= size) || total.pays(size);
  if (!room || axis != room->axis || !pays || !std::ranges::all_of(chain, keeps_base_at_origin)) return {};
  Shape filled = room->capacity;
  filled[*axis] = room->filled;
  const bool fits = base->shape == filled && data.strides == row_major_strides(room->capacity) &&
                    node.shape[*axis] <= room->capacity[*axis];
  return SmallWrite{data.storage, fits ? data.strides : Strides{}, axis, fits && !appends_only(chain, *base, *axis)};
}

std::vector<NodePtr> find_small_writes(const PendingWork& work) {
  std::vector<NodePtr> found;
  for (std::size_t i = 0; i < work.size(); ++i) {
    if (work[i]->inputs.empty() || !(work.is_output(i) || work.is_wanted(i))) continue;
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

std::vector<NodePtr> find_small_readers(std::span<const NodePtr> candidates, const Storage& storage,
                                        const Node& write) {
  // Visiting a node takes about as long as copying this many bytes, so the search never costs more than the copy.
  constexpr std::int64_t kBytesPerVisit = 256;
  const auto most_nodes = static_cast<std::size_t>(storage.bytes / kBytesPerVisit);
  PendingWork work;
  std::vector<NodePtr> found;
  for (const NodePtr& candidate : candidates) {
    if (candidate->inputs.empty() || !is_small_beside(*candidate, storage)) continue;
    if (!work.reach(candidate, most_nodes)) break;
    found.push_back(candidate);
  }
  const PerNode<bool> reads = find_readers(work, storage, [&](std::size_t i) { return work[i].get() == &write; });
  std::erase_if(found, [&](const NodePtr& node) { return !reads[position(node)]; });
  return found;
}

std::optional<Storage::Room> room_of_join(const Node& node) {
  const auto axis =
      node.as<engine::Piecewise>() != nullptr ? growth_axis(node.inputs[0]->shape, node.shape) : std::nullopt;
  return axis ? std::optional(Storage::Room{*axis, node.shape, node.shape[*axis]}) : std::nullopt;
}

}  // namespace weft::runtime
