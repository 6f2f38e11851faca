// Takes the versions in order. Before each is written, whatever still needs an element that it replaces is computed,
// or failing that, copied away. Other work stays pending for as long as it can, and so stays fused.
#include <engine/phases.h>
#include <engine/traits.h>

#include <algorithm>
#include <unordered_set>

#include "in_place/phase_writer.h"
#include "in_place/wasteful_sizes.h"
#include "simplify/flatten_pieces.h"

namespace weft::engine {
namespace {

// Past these, comparing each with each would take quadratic time, so all count as overlapping.
constexpr std::size_t kMaxResidents = 32;
constexpr std::size_t kMaxWritesInPhase = 64;

using Space = Location::Space;
using Nodes = std::vector<NodeId>;

class Splitter {
 public:
  Splitter(IndexedGraph graph, std::span<const Donation> donations, const std::set<std::int64_t>& wasteful_sizes)
      : graph_(std::move(graph)),
        places_(graph_.size()),
        is_done_(graph_.size()),
        is_delivered_(graph_.outputs().size()),
        writer_(graph_, versions_, places_) {
    for (std::size_t slot = 0; slot < graph_.outputs().size(); ++slot) {
      const auto& [node, strides] = graph_.outputs()[slot];
      destinations_.push_back({{Space::Output, slot}, {0, strides.empty() ? row_major_strides(node->shape) : strides}});
      slots_.emplace(graph_.output(slot), slot);
      is_delivered_[slot] = element_count(node->shape) == 0;
    }
    for (const Donation& donation : donations) donated_.emplace(Space::Output, donation.output);
    place_inputs(donations);
    versions_ = find_versions(graph_, places_, destinations_, donated_, wasteful_sizes);
    staged_ = versions_.staged;
  }

  Phases run() && {
    count_reads();
    for (const auto& [id, home] : versions_.homes) write_version(id, home);
    std::vector<Delivery> rest;
    for (const bool is_donated : {true, false}) {
      for (std::size_t slot = 0; slot < destinations_.size(); ++slot) {
        if (is_delivered_[slot] || donated_.contains(destinations_[slot].buffer) != is_donated) continue;
        is_delivered_[slot] = true;
        const Delivery delivery{graph_.output(slot), destinations_[slot]};
        is_donated ? overwrite({delivery}, graph_.size()) : rest.push_back(delivery);
      }
    }
    add_phase(std::move(rest));
    return std::move(writer_).finish();
  }

 private:
  void place_inputs(std::span<const Donation> donations) {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (const auto* input = node.as<Input>()) {
        const auto donation = std::ranges::find(donations, input->slot, &Donation::input);
        places_[id] = {donation != donations.end() ? BufferKey{Space::Output, donation->output}
                                                   : BufferKey{Space::Input, input->slot},
                       {input->offset, input->strides}};
      } else if (rearranges(node)) {
        places_[id] = place_of_view(id);
      }
      is_done_[id] = places_[id].has_value();
    }
  }

  [[nodiscard]] std::optional<Place> place_of_view(NodeId id) const {
    const std::optional<Place>& source = places_[graph_.input(id, 0)];
    std::optional<Layout> layout = source ? layout_through(graph_[id], source->layout) : std::nullopt;
    return layout ? std::optional(Place{source->buffer, std::move(*layout)}) : std::nullopt;
  }

  /// A version does not read a base that is in place.
  [[nodiscard]] std::span<const NodeId> reads(NodeId id) const {
    const auto home = versions_.homes.find(id);
    return graph_.inputs(id).subspan(home != versions_.homes.end() && home->second.has_base ? 1 : 0);
  }

  void count_reads() {
    readers_.resize(graph_.size());
    waiting_.resize(graph_.size());
    versions_needed_.resize(graph_.size());
    for (const BufferKey& buffer : donated_) residents_[buffer];
    for (const auto& [id, home] : versions_.homes) {
      residents_[home.place.buffer];
      versions_needed_[id] = id + 1;
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (is_done_[id]) continue;
      for (const NodeId input : reads(id)) {
        readers_[input].push_back(id);
        ++waiting_[input];
        versions_needed_[id] = std::max(versions_needed_[id], versions_needed_[input]);
      }
    }
    for (const auto& [id, slot] : slots_) ++waiting_[id];
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (places_[id]) note_place(id);
    }
  }

  void note_place(NodeId id) {
    if (const auto list = residents_.find(places_[id]->buffer); list != residents_.end()) list->second.push_back(id);
    for (auto [entry, end] = slots_.equal_range(id); entry != end; ++entry) {
      if (is_delivered_[entry->second] || !coincide(graph_[id], *places_[id], destinations_[entry->second])) continue;
      is_delivered_[entry->second] = true;
      --waiting_[id];
    }
  }

  /// From now on the node, and each view of it, is read from there.
  void settle(NodeId settled, const Place& place) {
    places_[settled] = place;
    for (Nodes to_visit{settled}; !to_visit.empty();) {
      const NodeId id = to_visit.back();
      to_visit.pop_back();
      note_place(id);
      for (const NodeId reader : readers_[id]) {
        if (is_done_[reader] || !rearranges(graph_[reader])) continue;
        places_[reader] = place_of_view(reader);
        if (!places_[reader]) continue;
        finish(reader);
        to_visit.push_back(reader);
      }
    }
  }

  void finish(NodeId id) {
    is_done_[id] = true;
    for (const NodeId input : reads(id)) --waiting_[input];
  }

  void write_version(NodeId id, const VersionHome& home) {
    const Node& node = graph_[id];
    if (!home.has_base || node.as<Scatter>() != nullptr) {
      ++waiting_[id];
      return overwrite({{id, home.place, true}}, id);
    }
    std::vector<Delivery> writes;
    for (std::size_t i = 1; i < node.inputs.size(); ++i) {
      const Delivery piece = unwrapped({graph_.input(id, i), place_of_piece(node, i, home.place)});
      const std::optional<Place>& now = places_[piece.node];
      if (writes.empty() && now && coincide(graph_[piece.node], *now, piece.place)) {
        --waiting_[piece.node];
      } else {
        writes.push_back(piece);
      }
    }
    is_done_[id] = true;
    overwrite(writes, id);
    settle(id, home.place);
  }

  /// Drops the views that only fit a row to its place, so that `x[i] += y` shows as elementwise work.
  Delivery unwrapped(Delivery piece) {
    while (!is_done_[piece.node] && waiting_[piece.node] == 1 && rearranges(graph_[piece.node])) {
      std::optional<Place> place = place_of_base(graph_[piece.node], piece.place);
      if (!place) break;
      is_done_[piece.node] = true;
      piece = {graph_.input(piece.node, 0), std::move(*place)};
    }
    return piece;
  }

  /// The writes go to one buffer, later over earlier. `version` and all later ones have not been written yet.
  void overwrite(const std::vector<Delivery>& writes, NodeId version) {
    if (writes.empty()) return;
    const Nodes replaced = residents_under(writes);
    const Nodes readers = readers_of(replaced, version);
    if (writes.size() > 1 || !replaces_one_for_one(writes[0], replaced, readers)) add_phase({}, readers, replaced);
    if (are_disjoint(writes)) return add_phase(writes);
    for (const Delivery& write : writes) add_phase({write});
  }

  [[nodiscard]] bool are_disjoint(const std::vector<Delivery>& writes) const {
    if (writes.size() > kMaxWritesInPhase) return false;
    for (std::size_t i = 0; i < writes.size(); ++i) {
      if (meets(writes[i].node, writes[i].place, std::span(writes).first(i))) return false;
    }
    return true;
  }

  [[nodiscard]] bool meets(NodeId id, const Place& place, std::span<const Delivery> writes) const {
    return std::ranges::any_of(
        writes, [&](const Delivery& write) { return overlap(graph_[id], place, graph_[write.node], write.place); });
  }

  /// The nodes that the writes would spoil, and that something still waits for.
  Nodes residents_under(const std::vector<Delivery>& writes) {
    const BufferKey buffer = writes[0].place.buffer;
    Nodes& all = residents_[buffer];
    std::erase_if(all, [&](NodeId id) { return waiting_[id] == 0 || places_[id]->buffer != buffer; });
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    Nodes found;
    std::ranges::copy_if(all, std::back_inserter(found),
                         [&](NodeId id) { return all.size() > kMaxResidents || meets(id, *places_[id], writes); });
    return found;
  }

  /// All the pending work on these nodes that can be done before the version is written.
  [[nodiscard]] Nodes readers_of(const Nodes& sources, NodeId version) const {
    const auto home = versions_.homes.find(version);
    const bool is_whole = home != versions_.homes.end() && !home->second.has_base;
    return reached(sources, [&](NodeId id, const auto& reach) {
      for (const NodeId reader : readers_[id]) {
        if (!is_done_[reader] && (versions_needed_[reader] <= version || (reader == version && is_whole)))
          reach(reader);
      }
    });
  }

  /// The roots, and all the pending work under them.
  [[nodiscard]] Nodes work_for(const Nodes& roots) const {
    return reached(roots, [&](NodeId id, const auto& reach) {
      if (is_done_[id]) return;
      reach(id);
      for (const NodeId input : reads(id)) {
        if (!is_done_[input]) reach(input);
      }
      // A node with several results gives them all at once.
      for (const NodeId reader : readers_[id]) {
        if (graph_[reader].as<Result>() != nullptr) reach(reader);
      }
    });
  }

  /// In order, the nodes that `step` reaches from these, in one step or more.
  template <class Step>
  [[nodiscard]] Nodes reached(Nodes to_visit, Step step) const {
    is_reached_.resize(graph_.size());
    Nodes found;
    while (!to_visit.empty()) {
      const NodeId id = to_visit.back();
      to_visit.pop_back();
      step(id, [&](NodeId next) {
        if (is_reached_[next]) return;
        is_reached_[next] = true;
        to_visit.push_back(found.emplace_back(next));
      });
    }
    for (const NodeId id : found) is_reached_[id] = false;
    std::ranges::sort(found);
    return found;
  }

  /// Each old element goes only into the one that replaces it, and no point is computed twice, as it may be where
  /// pieces overlap or a scan redoes a block.
  [[nodiscard]] bool replaces_one_for_one(const Delivery& write, const Nodes& old, const Nodes& readers) const {
    const Node& node = graph_[write.node];
    if (readers.empty() || readers.back() != write.node || (!write.stays && waiting_[write.node] > 1)) return false;
    std::size_t unexplained = 0;
    for (const NodeId id : old) {
      const Node& read = graph_[id];
      if (read.dtype != node.dtype || read.shape != node.shape || !coincide(node, *places_[id], write.place))
        return false;
      unexplained += waiting_[id];
    }
    for (const NodeId id : readers) {
      if (graph_[id].as<Elementwise>() == nullptr) return false;
      if (id != write.node) unexplained += waiting_[id];
      for (const NodeId input : reads(id)) {
        if (std::ranges::binary_search(old, input) || std::ranges::binary_search(readers, input)) --unexplained;
      }
    }
    return unexplained == 0 && std::ranges::none_of(work_for({write.node}), [&](NodeId id) {
             return graph_[id].as<Piecewise>() != nullptr || graph_[id].as<Scan>() != nullptr;
           });
  }

  /// Makes the deliveries and computes `more`. Of that work and of `leaving`, it stores what later phases need.
  void add_phase(std::vector<Delivery> deliveries, Nodes more = {}, const Nodes& leaving = {}) {
    std::unordered_set<NodeId> staying;
    for (const Delivery& delivery : deliveries) {
      more.push_back(delivery.node);
      --waiting_[delivery.node];
      if (delivery.stays) staying.insert(delivery.node);
    }
    const Nodes work = work_for(more);
    for (std::size_t i = work.size(); i-- > 0;) {
      const NodeId id = work[i];
      const bool needs_room = waiting_[id] > 0 && !staying.contains(id);
      if (needs_room && !is_worth_storing(id)) continue;
      if (needs_room) deliveries.push_back({id, room_for(id), true});
      finish(id);
    }
    for (const NodeId id : leaving) {
      if (waiting_[id] > 0) deliveries.push_back({id, room_for(id), true});
    }
    writer_.add(work, deliveries);
    for (const Delivery& delivery : deliveries) {
      if (delivery.stays) settle(delivery.node, delivery.place);
    }
  }

  /// False for what is free to compute again, and for a view that is larger than its source.
  [[nodiscard]] bool is_worth_storing(NodeId id) const {
    NodeId source = id;
    while (!places_[source] && rearranges(graph_[source])) source = graph_.input(source, 0);
    return !places_[source] && does_work(graph_[source]) &&
           element_count(graph_[id].shape) <= element_count(graph_[source].shape);
  }

  Place room_for(NodeId id) {
    for (auto [entry, end] = slots_.equal_range(id); entry != end; ++entry) {
      const Place& destination = destinations_[entry->second];
      if (!is_delivered_[entry->second] && !residents_.contains(destination.buffer)) return destination;
    }
    return {{Space::Workspace, staged_++}, {0, row_major_strides(graph_[id].shape)}};
  }

  const IndexedGraph graph_;
  std::vector<Place> destinations_;
  /// The outputs that each node is.
  std::unordered_multimap<NodeId, std::size_t> slots_;
  std::set<BufferKey> donated_;
  Versions versions_;
  std::vector<SmallVector<NodeId, 2>> readers_;
  /// Each version that a node is or depends on has a lower id than this.
  std::vector<NodeId> versions_needed_;

  /// Where each node's elements lie now, if anywhere.
  std::vector<std::optional<Place>> places_;
  /// For each buffer that is written over, the nodes that have lain in it.
  std::map<BufferKey, Nodes> residents_;
  /// Whether it needs its inputs no more.
  std::vector<bool> is_done_;
  /// How many nodes, outputs and deliveries still need it.
  std::vector<std::size_t> waiting_;
  std::vector<bool> is_delivered_;
  std::size_t staged_ = 0;
  mutable std::vector<bool> is_reached_;
  PhaseWriter writer_;
};

}  // namespace

Phases split_into_phases(const Graph& graph, std::span<const Donation> donations, InPlaceChains chains) {
  IndexedGraph indexed(graph);
  std::set<std::int64_t> wasteful_sizes;
  if (chains == InPlaceChains::DonatedAndWasteful) wasteful_sizes = find_wasteful_sizes(indexed);
  // A write that a later one hides must not be made, since it may fault.
  if (!donations.empty() || !wasteful_sizes.empty()) indexed = flatten_pieces(std::move(indexed));
  return Splitter(std::move(indexed), donations, wasteful_sizes).run();
}

}  // namespace weft::engine
