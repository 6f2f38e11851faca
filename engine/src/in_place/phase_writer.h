#pragma once

#include <engine/phases.h>

#include <map>
#include <unordered_map>

#include "in_place/versions.h"
#include "schedule/arena.h"

namespace weft::engine {

/// A node, and where its elements go.
struct Delivery {
  NodeId node = 0;
  Place place;
  /// Whether later phases find the node there.
  bool stays = false;
};

/// Cuts phases out of a graph, and finds room for what passes between them.
class PhaseWriter {
 public:
  PhaseWriter(const IndexedGraph& graph, const Versions& versions, const std::vector<std::optional<Place>>& places)
      : graph_(graph), versions_(versions), places_(places), copies_(graph.size()) {}

  /// `work` has the nodes to compute, in order. All else that they read has a place.
  void add(std::span<const NodeId> work, std::span<const Delivery> deliveries);
  Phases finish() &&;

 private:
  /// A node of the phase in hand, with its position there.
  struct Copy {
    NodePtr node;
    std::size_t position = 0;
  };

  const Copy& copy_of(NodeId id);
  Copy computed(NodeId id);
  Copy read(const Node& node, const Place& place);
  Copy numbered(NodePtr node);
  Location location_of(const Node& node, const Place& place, std::int64_t byte_offset);

  const IndexedGraph& graph_;
  const Versions& versions_;
  const std::vector<std::optional<Place>>& places_;
  Phases phases_;
  std::unordered_map<Signature, std::size_t, SignatureHash> known_graphs_;
  std::map<std::size_t, Lifetime> staged_;

  // Of the phase in hand.
  Phase phase_;
  Signature signature_;
  std::vector<Copy> copies_;
  std::vector<NodeId> copied_;
  std::size_t node_count_ = 0;
  std::map<BufferKey, std::size_t> input_slots_;
  std::unordered_map<std::size_t, std::size_t> scalar_slots_;
};

}  // namespace weft::engine
