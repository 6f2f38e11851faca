// One walk goes back over the trace, and finds what is still needed and which results each loop must have for that.
// The next goes forward and builds it.
#include "rolling/rebuild.h"

#include <engine/loop.h>
#include <engine/traits.h>

#include <algorithm>
#include <map>

#include "rolling/merge_pieces.h"
#include "rolling/sequences.h"

namespace weft::engine::rolling {
namespace {

// So many values of a column are cheaper to compute again than the whole column is to store.
constexpr std::int64_t kFewValues = 4;
// The large values of so many last steps are carried as states rather than stacked.
constexpr std::int64_t kMaxCarried = 8;

/// How the values of a column leave their loop.
struct Exit {
  bool is_stacked = false;
  /// How many of the last values are states.
  std::int64_t carried = 0;
  bool is_redone = false;
};

class Rebuilder {
 public:
  Rebuilder(const Trace& trace, const FoundLoops& loops)
      : trace_(trace), graph_(trace.graph), loops_(loops), is_needed_(graph_.size()), nodes_(graph_.size()) {}

  Graph run() && {
    for (std::size_t slot = 0; slot < graph_.outputs().size(); ++slot) need(graph_.output(slot));
    for (std::int64_t position = trace_.size() - 1; position >= 0; --position) {
      if (const FoundLoop* loop = loops_.at(position)) {
        choose_exits(*loop);
        position = loop->begin;
      } else if (is_needed(position)) {
        need_operands(position);
      }
    }
    for (std::int64_t position = 0; position < trace_.size(); ++position) {
      const FoundLoop* const loop = loops_.at(position);
      if (loop != nullptr && position == loop->begin && exits_.contains(loop)) build_loop(*loop);
      if (is_needed(position) && !nodes_[trace_.id(position)]) build_op(position);
    }
    Graph result = graph_.graph();
    for (std::size_t slot = 0; slot < result.outputs.size(); ++slot)
      result.outputs[slot].node = node(graph_.output(slot));
    return result;
  }

 private:
  void need(NodeId operand) { is_needed_[trace_.source(operand)] = true; }
  void need_operands(std::int64_t position) {
    for (const NodeId operand : trace_.operands(position)) need(operand);
  }
  [[nodiscard]] bool is_needed(std::int64_t position) const { return is_needed_[trace_.id(position)]; }

  [[nodiscard]] std::vector<std::int64_t> needed_steps(const FoundLoop& loop, std::size_t column) const {
    std::vector<std::int64_t> steps;
    for (std::int64_t step = 0; step < loop.count(); ++step) {
      if (is_needed(loop.at(step, static_cast<std::int64_t>(column)))) steps.push_back(step);
    }
    return steps;
  }

  void choose_exits(const FoundLoop& loop) {
    std::vector<Exit> exits(loop.columns.size());
    bool stacks_a_state = false;
    for (std::size_t column = 0; column < exits.size(); ++column) {
      const std::int64_t lags = std::ssize(loop.columns[column].firsts);
      if (lags > 0 && std::ssize(needed_steps(loop, column)) > lags + kFewValues) stacks_a_state = true;
    }
    // Computing a value again needs those of earlier columns, and of states.
    for (std::size_t column = exits.size(); column-- > 0;) {
      const auto [term, redo_depth] = loop.step.columns[column];
      if (redo_depth == 0 || !loop.columns[column].firsts.empty()) continue;
      const std::vector<std::int64_t> steps = needed_steps(loop, column);
      const bool is_few = std::ssize(steps) <= kFewValues;
      exits[column].is_redone = is_few && (stacks_a_state || !loop.step.terms[term].varies);
      if (!exits[column].is_redone) continue;
      for (const std::int64_t step : steps) need_operands(loop.at(step, static_cast<std::int64_t>(column)));
    }
    bool has_exit = false;
    for (std::size_t column = 0; column < exits.size(); ++column) {
      const std::vector<std::int64_t> steps = needed_steps(loop, column);
      const std::int64_t lags = std::ssize(loop.columns[column].firsts);
      Exit& exit = exits[column];
      exit.carried = lags;
      if (steps.empty() || exit.is_redone) continue;
      const std::int64_t depth = loop.count() - steps[0];
      const bool is_costly = is_large(trace_[loop.at(0, static_cast<std::int64_t>(column))], loop.count());
      exit.is_stacked = depth > std::max(lags, is_costly ? kMaxCarried : 1);
      if (!exit.is_stacked) exit.carried = std::max(lags, depth);
      has_exit = true;
    }
    if (!has_exit) return;
    exits_.emplace(&loop, std::move(exits));
    for (const Match::Column& column : loop.columns) {
      for (const FirstValue& first : column.firsts) need(first.node);
    }
    for (const Term& term : loop.step.terms) {
      if (term.kind == Term::Kind::Op || !term.inputs.empty()) continue;
      for (const NodeId item : term.items) need(item);
    }
  }

  /// The new node for a leaf, for an op that has been built, or for a view of either.
  const NodePtr& node(NodeId id) {
    const NodePtr& old = graph_.nodes()[id];
    if (nodes_[id]) return nodes_[id];
    if (old->inputs.empty()) return old;
    const NodePtr& source = node(graph_.input(id, 0));
    return nodes_[id] = source == old->inputs[0] ? old : direct_view(source, old->shape, old->as<View>()->map);
  }

  void build_op(std::int64_t position) {
    const NodePtr& old = graph_.nodes()[trace_.id(position)];
    NodeList inputs;
    for (const NodeId operand : trace_.operands(position)) inputs.push_back(node(operand));
    NodePtr& built = nodes_[trace_.id(position)] = inputs == old->inputs ? old : with_inputs(*old, std::move(inputs));
    if (built->as<Piecewise>() == nullptr || std::ssize(built->inputs) < kSurelyFound) return;
    const std::uint64_t first_new_birth = Node::births;
    built = merge_pieces(built);
    if (built->birth >= first_new_birth) built->birth = old->birth;
  }

  void build_loop(const FoundLoop& found) {
    const std::vector<Exit>& exits = exits_.at(&found);
    LoopParts parts{found.count()};
    std::vector<std::size_t> first_states(exits.size());
    for (std::size_t column = 0; column < exits.size(); ++column) {
      const Node& model = trace_[found.at(0, static_cast<std::int64_t>(column))];
      const std::vector<FirstValue>& firsts = found.columns[column].firsts;
      first_states[column] = parts.states.size();
      for (std::size_t depth = 0; std::cmp_less(depth, exits[column].carried); ++depth) {
        parts.states.push_back(
            {depth < firsts.size() ? direct_view(node(firsts[depth].node), model.shape, firsts[depth].map)
                                   : constant(model.dtype, model.shape, 0),
             stand_in(model.dtype, model.shape), depth > 0 ? parts.states.back().stand_in : nullptr});
      }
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
      if (exits[column].is_stacked) parts.outputs.push_back(value);
    }

    const NodeList results = loop(parts);
    // It takes the place of its steps in the order of the work.
    std::uint64_t birth = results[0]->inputs[0]->birth = trace_[found.begin].birth;
    for (const NodePtr& result : results) result->birth = ++birth;
    std::size_t output = parts.states.size();
    for (std::size_t column = 0; column < exits.size(); ++column) {
      if (exits[column].is_redone) continue;
      for (const std::int64_t step : needed_steps(found, column)) {
        const std::int64_t steps_left = parts.steps - 1 - step;
        nodes_[trace_.id(found.at(step, static_cast<std::int64_t>(column)))] =
            exits[column].is_stacked ? row_of(results[output], parts.is_reversed ? steps_left : step)
                                     : results[first_states[column] + static_cast<std::size_t>(steps_left)];
      }
      if (exits[column].is_stacked) ++output;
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
      return inputs.empty() ? node(item) : direct_view(inputs[0], graph_[item].shape, graph_[item].as<View>()->map);
    });
    return term.kind == Term::Kind::Invariant ? items[0] : sequences.slice_of(std::move(items));
  }

  static NodePtr row_of(const NodePtr& stack, std::int64_t row) {
    const Shape shape(stack->shape.begin() + 1, stack->shape.end());
    IndexMap map = identity_map(shape.size());
    map.insert(map.begin(), Affine::constant(row, shape.size()));
    return view(stack, shape, std::move(map));
  }

  const Trace& trace_;
  const IndexedGraph& graph_;
  const FoundLoops& loops_;
  std::vector<bool> is_needed_;
  /// Of the loops that have a result.
  std::map<const FoundLoop*, std::vector<Exit>> exits_;
  std::vector<NodePtr> nodes_;
};

}  // namespace

Graph with_loops(const Trace& trace, const FoundLoops& loops) { return Rebuilder(trace, loops).run(); }

}  // namespace weft::engine::rolling
