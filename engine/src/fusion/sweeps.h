// Whether a body can carry the state of a node that is inlined into it, and along which of its loops.
#pragma once

#include "fusion/inline_nodes.h"
#include "fusion/reuse.h"

namespace weft::engine {

/// A proposal for the bodies that would inline one node. It changes none of them.
class Sweeps {
 public:
  Sweeps(const IndexedGraph& graph, const Inlining& inlining, const Target& target)
      : graph_(graph), uses_(inlining.uses), bodies_(inlining.bodies), target_(target) {}

  /// Whether each body can walk along the scan, or the output of a loop, from its start. Leaders are sorted by body.
  bool align(std::vector<Leader>& leaders);
  /// Whether each would then take the terms in the node's own order.
  [[nodiscard]] bool keep_order(std::span<const Leader> leaders) const;
  /// Fewer leaders, with the others following them a few steps behind.
  std::vector<Leader> with_delays(std::span<const Leader> leaders);
  /// For a use that is aligned.
  [[nodiscard]] FoldOrder order_of(const Use& use) const;

  /// By body, in order.
  std::vector<std::pair<std::size_t, Sweep>> chosen;

 private:
  [[nodiscard]] Sweep sweep_of(std::size_t body) const;
  [[nodiscard]] std::vector<Sweep> options_for_delay(const BodyDraft& body) const;

  const IndexedGraph& graph_;
  const std::vector<Use>& uses_;
  const std::vector<BodyDraft>& bodies_;
  const Target& target_;
};

/// The sweep along which `map` rises on the axis, and on no other, if there is one.
Sweep sweep_along(std::size_t axis, const IndexMap& map);

}  // namespace weft::engine
