// Building and opening loops. Whoever makes, changes or differentiates one works on its parts, with the usual functions
// for nodes, and never sees the closed body.
//
//   h = stand_in(...), x = stand_in(...)
//   loop({.steps = n, .states = {{h0, h, w * h + x}}, .sequences = {{xs, x}}, .outputs = {w * h + x}})
#pragma once

#include <engine/graph.h>
#include <engine/signature.h>

namespace weft::engine {

/// One step of a loop, which nothing changes. Its only leaves are StandIn nodes, one for each input of the loop.
/// Those inputs are the first states, then the sequences, and then the invariants, which every step sees whole.
struct LoopBody {
  /// The next states, and then the outputs.
  Graph graph;
  std::size_t states = 0;
  std::size_t sequences = 0;
  bool can_fault = false;
  /// Equal for equal bodies only.
  Signature signature;

  [[nodiscard]] bool is_state(std::size_t slot) const { return slot < states; }
  [[nodiscard]] bool is_sequence(std::size_t slot) const { return slot >= states && slot < states + sequences; }
};

/// A step reads its states and slices through stand-ins: leaves of any kind, each of which is used once here. What
/// depends on none of them is an invariant, and is computed once. What depends on one was born after it.
struct LoopParts {
  struct State {
    NodePtr first;
    NodePtr stand_in;
    NodePtr next = {};
  };
  /// Its first axis has a position for each step.
  struct Sequence {
    NodePtr whole;
    NodePtr stand_in;
  };

  std::int64_t steps = 0;
  bool is_reversed = false;
  std::vector<State> states = {};
  std::vector<Sequence> sequences = {};
  std::vector<NodePtr> outputs = {};
};

NodePtr stand_in(DType dtype, const Shape& shape);
/// The last states, and then each output, stacked along a new first axis. Live nodes go through runtime::loop.
NodeList loop(const LoopParts& parts);
/// The parts of a Loop node, with new stand-ins and new nodes for its step.
LoopParts parts_of(const Node& loop);
/// The same for `body` in place of its own, which has the same stand-ins and as many outputs, and any other leaves.
LoopParts parts_of(const Node& loop, const Graph& body);
/// The outputs of a loop's body, as new nodes on `values` in place of its stand-ins.
std::vector<NodePtr> applied(const Graph& body, std::span<const NodePtr> values);

}  // namespace weft::engine
