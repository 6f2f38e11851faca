#include "rolling/rebuild.h"

#include <engine/loop.h>

#include <algorithm>
#include <utility>

#include "rolling/exits.h"
#include "rolling/merge_pieces.h"
#include "rolling/sequences.h"

namespace weft::engine::rolling {
namespace {

NodePtr row_of(const NodePtr& stack, std::int64_t row) {
  const Shape shape(stack->shape.begin() + 1, stack->shape.end());
  IndexMap map = identity_map(shape.size());
  map.insert(map.begin(), Affine::constant(row, shape.size()));
  return view(stack, shape, std::move(map));
}

/// What an operand shows, of another source.
NodePtr window_on(const NodePtr& source, const Node& operand) {
  const auto* window = operand.as<View>();
  return window != nullptr ? direct_view(source, operand.shape, window->map) : source;
}

class Rebuilder {
 public:
  Rebuilder(const Trace& trace, const FoundLoops& loops)
      : trace_(trace), graph_(trace.graph), loops_(loops), needs_(find_needs(trace, loops)), nodes_(graph_.size()) {}

  Graph run() && {
    for (std::int64_t position = 0; position < trace_.size(); ++position) {
      const FoundLoop* const loop = loops_.at(position).loop;
      if (loop != nullptr && position == loop->begin && needs_.exits.contains(loop)) build_loop(*loop);
      if (needs_.ops[static_cast<std::size_t>(position)]) build_op(position);
    }
    Graph result = graph_.graph();
    for (std::size_t slot = 0; slot < result.outputs.size(); ++slot) {
      result.outputs[slot].node = node(graph_.output(slot));
    }
    return result;
  }

 private:
  /// The new node for a leaf, for what has been built, or for a view of either.
  const NodePtr& node(NodeId id) {
    const NodePtr& old = graph_.nodes()[id];
    if (nodes_[id]) return nodes_[id];
    if (old->inputs.empty()) return old;
    const NodePtr& source = node(graph_.input(id, 0));
    return nodes_[id] = source == old->inputs[0] ? old : window_on(source, *old);
  }

  void build_op(std::int64_t position) {
    const NodePtr& old = graph_.nodes()[trace_.id(position)];
    NodeList inputs;
    for (const NodeId operand : trace_.operands(position)) inputs.push_back(node(operand));
    NodePtr& built = nodes_[trace_.id(position)] = inputs == old->inputs ? old : with_inputs(*old, inputs);
    if (built->as<Piecewise>() == nullptr || std::ssize(built->inputs) < kSurelyFound) return;
    const std::uint64_t first_new_birth = Node::births;
    built = merge_pieces(built);
    if (built->birth >= first_new_birth) built->birth = old->birth;
  }

  void build_loop(const FoundLoop& found) {
    const std::vector<Exit>& exits = needs_.exits.at(&found);
    LoopParts parts{found.steps()};
    std::vector<std::size_t> first_states(exits.size());
    for (std::size_t column = 0; column < exits.size(); ++column) {
      first_states[column] = parts.states.size();
      add_states(trace_[found.at(0, column)], found.columns[column].firsts, exits[column].carried, parts);
    }

    Sequences sequences(parts.steps);
    std::vector<NodePtr> values;
    values.reserve(found.step.terms.size());
    for (const Term& term : found.step.terms) {
      values.push_back(term.kind == Term::Kind::State ? parts.states[first_states[term.column] + term.lag - 1].stand_in
                                                      : value_of(term, values, sequences));
    }
    std::move(sequences).add_to(parts);
    for (std::size_t column = 0; column < exits.size(); ++column) {
      const NodePtr& value = values[found.step.columns[column].term];
      if (exits[column].carried > 0) parts.states[first_states[column]].next = value;
      for (const NodeId stacked : exits[column].stacked) parts.outputs.push_back(window_on(value, graph_[stacked]));
    }

    const NodeList results = loop(parts);
    // It takes the place of its steps in the order of the work.
    std::uint64_t birth = results[0]->inputs[0]->birth = trace_[found.begin].birth;
    for (const NodePtr& result : results) result->birth = ++birth;
    const NodePtr* stacks = results.begin() + parts.states.size();
    for (std::size_t column = 0; column < exits.size(); stacks += exits[column++].stacked.size()) {
      for (const auto& [step, operand, stack] : exits[column].reads) {
        const std::int64_t steps_left = parts.steps - 1 - step;
        const bool is_view = stack && graph_[exits[column].stacked[*stack]].as<View>() != nullptr;
        NodePtr& value = nodes_[is_view ? operand : trace_.source(operand)];
        if (value) continue;
        value = stack ? row_of(stacks[*stack], parts.is_reversed ? steps_left : step)
                      : results[first_states[column] + static_cast<std::size_t>(steps_left)];
      }
    }
  }

  /// For the values of one column, the latest first. No step reads those that have no first value.
  void add_states(const Node& model, std::span<const FirstValue> firsts, std::int64_t count, LoopParts& parts) {
    for (std::size_t depth = 0; std::cmp_less(depth, count); ++depth) {
      NodePtr first = depth < firsts.size() ? direct_view(node(firsts[depth].node), model.shape, firsts[depth].map)
                                            : constant(model.dtype, model.shape, 0);
      NodePtr next = depth > 0 ? parts.states.back().stand_in : nullptr;
      parts.states.push_back({std::move(first), stand_in(model.dtype, model.shape), std::move(next)});
    }
  }

  NodePtr value_of(const Term& term, std::span<const NodePtr> values, Sequences& sequences) {
    NodeList inputs;
    for (const std::size_t input : term.inputs) inputs.push_back(values[input]);
    if (term.kind == Term::Kind::Op) {
      const Node& model = graph_[term.items[0]];
      return std::make_shared<Node>(model.dtype, model.shape, model.primitive, std::move(inputs));
    }
    std::vector<NodePtr> items(term.items.size());
    std::ranges::transform(term.items, items.begin(), [&](NodeId item) {
      return inputs.empty() ? node(item) : window_on(inputs[0], graph_[item]);
    });
    return term.kind == Term::Kind::Invariant ? items[0] : sequences.slice_of(std::move(items));
  }

  const Trace& trace_;
  const IndexedGraph& graph_;
  const FoundLoops& loops_;
  const Needs needs_;
  std::vector<NodePtr> nodes_;
};

}  // namespace

Graph with_loops(const Trace& trace, const FoundLoops& loops) { return Rebuilder(trace, loops).run(); }

}  // namespace weft::engine::rolling
