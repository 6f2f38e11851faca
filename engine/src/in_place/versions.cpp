#include "in_place/versions.h"

#include <engine/phases.h>
#include <engine/traits.h>

#include "in_place/wasteful_sizes.h"

namespace weft::engine {
namespace {

/// Up to this many pieces of a node are written one by one, whatever they cost.
constexpr std::int64_t kFewPieces = 64;

class VersionFinder {
 public:
  VersionFinder(const IndexedGraph& graph, const std::vector<std::optional<Place>>& places,
                const std::set<std::int64_t>& wasteful_sizes)
      : graph_(graph), places_(places), wasteful_sizes_(wasteful_sizes) {}

  /// Gives homes to the writes that lead up to `top`. Tells whether there were any worth it.
  bool claim_chain(NodeId top, const Place& place) {
    Chain chain = chain_under(top, place);
    if (chain.writes.empty()) return false;
    if (!chain.starts_in_place) {
      if (chain.writes.size() == 1 || !is_wasteful(graph_[chain.writes[0].first], wasteful_sizes_)) return false;
      chain.writes.back().second.has_base = false;
    }
    for (const auto& [id, home] : chain.writes) {
      found.homes.emplace(id, home);
      if (home.has_base && nested_scatter(graph_[id]) != nullptr) claim_nested_scatter(id, home.place);
    }
    return true;
  }

  Versions found;

 private:
  struct Chain {
    /// The latest first.
    std::vector<std::pair<NodeId, VersionHome>> writes;
    /// Whether what lies under them all is a donated input, at the right place.
    bool starts_in_place = false;
  };

  [[nodiscard]] Chain chain_under(NodeId id, Place place) const {
    Chain chain;
    for (; !places_[id] && !found.homes.contains(id); id = graph_.input(id, 0)) {
      const Node& node = graph_[id];
      std::optional<Place> base = place_of_base(node, place);
      if (!base) break;
      const Update update = *update_by(node);
      if (update.pieces > kFewPieces && !update.pays(element_count(node.shape))) break;
      if (update.pieces > 0) chain.writes.push_back({id, {place, true}});
      place = std::move(*base);
    }
    chain.starts_in_place = places_[id] && coincide(graph_[id], *places_[id], place);
    return chain;
  }

  /// In `cache[layer, rows] = x`, the piece is itself a write, to the part of the base that it replaces.
  void claim_nested_scatter(NodeId write, const Place& whole) {
    NodeId id = graph_.input(write, 1);
    std::optional<Place> place = place_of_piece(graph_[write], 1, whole);
    for (; place && rearranges(graph_[id]); id = graph_.input(id, 0)) place = place_of_base(graph_[id], *place);
    if (!place || !place_of_base(graph_[id], *place)) return;

    std::vector<const Node*> views;
    for (NodeId under = graph_.input(id, 0); under != graph_.input(write, 0); under = graph_.input(under, 0)) {
      views.push_back(&graph_[under]);
    }
    std::optional<Layout> read = place_of_piece(graph_[write], 0, whole).layout;
    for (std::size_t i = views.size(); read && i-- > 0;) read = layout_through(*views[i], *read);
    if (read && coincide(graph_[id], {whole.buffer, *read}, *place)) found.homes.emplace(id, VersionHome{*place, true});
  }

  const IndexedGraph& graph_;
  const std::vector<std::optional<Place>>& places_;
  const std::set<std::int64_t>& wasteful_sizes_;
};

}  // namespace

Versions find_versions(const IndexedGraph& graph, const std::vector<std::optional<Place>>& places,
                       const std::vector<Place>& destinations, const std::set<BufferKey>& donated,
                       const std::set<std::int64_t>& wasteful_sizes) {
  VersionFinder finder(graph, places, wasteful_sizes);
  Versions& found = finder.found;
  for (std::size_t slot = 0; slot < destinations.size(); ++slot) {
    const NodeId id = graph.output(slot);
    if (!donated.contains(destinations[slot].buffer) || element_count(graph[id].shape) == 0) continue;
    if (!finder.claim_chain(id, destinations[slot]) && !places[id])
      found.homes.emplace(id, VersionHome{destinations[slot]});
  }
  if (wasteful_sizes.empty()) return std::move(found);
  for (std::size_t slot = 0; slot < destinations.size(); ++slot) {
    if (!donated.contains(destinations[slot].buffer)) finder.claim_chain(graph.output(slot), destinations[slot]);
  }
  for (NodeId id = graph.size(); id-- > 0;) {
    const BufferKey staging{Location::Space::Workspace, found.staged};
    if (is_wasteful(graph[id], wasteful_sizes) &&
        finder.claim_chain(id, {staging, {0, row_major_strides(graph[id].shape)}})) {
      ++found.staged;
    }
  }
  return std::move(found);
}

}  // namespace weft::engine
