#include "rolling/step.h"

#include <engine/signature.h>
#include <engine/traits.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "simplify/simplify.h"

namespace weft::engine::rolling {
namespace {

// A value is computed again through so many ops in a row, and a step does so many such ops for each of its own.
constexpr int kMaxRedoDepth = 32;
constexpr std::int64_t kRedoneForEachOp = 8;
// A list of more pieces than this is copied together, which pays only where each piece is small.
constexpr std::size_t kFewPieces = 4;
constexpr std::int64_t kSmallPiece = 4 << 10;

using List = std::vector<NodeId>;

class StepWriter {
 public:
  StepWriter(const Trace& trace, const Match& match, const FoundLoops& earlier)
      : trace_(trace), graph_(trace.graph), match_(match), earlier_(earlier) {}

  Step run() && {
    choose_loops_to_redo();
    for (std::size_t column = 0; column < match_.columns.size() && step_.obstacle.empty(); ++column) add_column(column);
    return std::move(step_);
  }

 private:
  /// Those of which this loop reads more columns than it would read to compute them.
  void choose_loops_to_redo() {
    std::map<const FoundLoop*, std::set<std::size_t>> reads;
    for (const Match::Column& column : match_.columns) {
      for (const Link& link : column.links) {
        const FoundLoops::Place place = earlier_.at(trace_.position(link.window));
        if (link.kind == Link::Kind::Earlier && place.loop != nullptr) reads[place.loop].insert(place.column);
      }
    }
    for (const auto& [loop, columns] : reads) {
      const auto is_state = [](const Match::Column& column) { return column.lag > 0; };
      const auto is_stack = [&](const Term& term) {
        return term.kind == Term::Kind::List && !is_uniform(graph_[term.items[0]]);
      };
      const auto stacks =
          std::ranges::count_if(loop->columns, is_state) + std::ranges::count_if(loop->step.terms, is_stack);
      if (std::ssize(columns) > stacks) redone_loops_.insert(loop);
    }
  }

  /// For an operand from outside the loop. Two tell all the windows that move evenly.
  [[nodiscard]] List list_of(std::size_t column, std::size_t operand) const {
    const bool is_even = match_.columns[column].links[operand].kind == Link::Kind::Sliding;
    List list(is_even ? 2 : static_cast<std::size_t>(match_.steps()));
    for (std::size_t step = 0; step < list.size(); ++step) {
      const std::int64_t position = match_.at(static_cast<std::int64_t>(step), column);
      list[step] = position != Trace::kNoOp ? trace_.operands(position)[operand] : list[step - 1];
    }
    return list;
  }

  void add_column(std::size_t column) {
    const Match::Column& matched = match_.columns[column];
    const Node& node = trace_[match_.at(0, column)];
    SmallVector<std::size_t, 3> inputs;
    int depth = 1;
    for (std::size_t i = 0; i < matched.links.size(); ++i) {
      const Link& link = matched.links[i];
      const auto operand = [&](std::int64_t step) { return trace_.operands(match_.at(step, column))[i]; };
      if (link.kind != Link::Kind::Inner) {
        inputs.push_back(term_for(list_of(column, i), 0));
        continue;
      }
      const std::size_t source = link.column;
      std::size_t term =
          link.lag > 0 ? add({.kind = Term::Kind::State, .column = source, .lag = static_cast<std::size_t>(link.lag)})
                       : step_.columns[source].term;
      if (link.lag == 0) depth = std::max(depth, step_.columns[source].redo_depth + 1);
      if (link.moves()) {
        if (step_.terms[term].varies) step_.obstacle = kMovingRead;
        term = add({Term::Kind::Sliding, {operand(0), operand(1)}, {term}});
      } else if (graph_[link.window].as<View>() != nullptr) {
        term = add_op(link.window, {term});
      }
      inputs.push_back(term);
    }
    const std::size_t term = add_op(trace_.id(match_.at(0, column)), std::move(inputs));
    const bool is_cheap =
        rearranges(node) || (traits_of(node).role == Traits::Role::Maps && node.as<Gather>() == nullptr);
    const bool is_one_value = node.as<Result>() == nullptr && !has_several_results(node);
    const bool is_redone = step_.terms[term].varies ? is_cheap && matched.lag == 0 : is_one_value;
    step_.columns.push_back({term, is_redone && depth <= kMaxRedoDepth ? depth : 0});
  }

  std::size_t add(Term term) {
    step_.terms.push_back(std::move(term));
    return step_.terms.size() - 1;
  }

  std::size_t add_op(NodeId model, SmallVector<std::size_t, 3> inputs) {
    const bool varies = std::ranges::any_of(inputs, [&](std::size_t input) { return step_.terms[input].varies; });
    return add({Term::Kind::Op, {model}, std::move(inputs), varies});
  }

  /// The term that has these values, from before the loop, in its steps.
  std::size_t term_for(const List& list, int depth) {
    trace_.effort += std::ssize(list);
    const bool is_even = count_pieces(list, false) == 1;
    const std::span<const NodeId> telling = std::span(list).first(is_even ? 2 : list.size());
    Signature key;
    for (const NodeId item : telling) {
      is_op(graph_[item]) ? key.push_back(-1) : append_signature(graph_[item], graph_[item].primitive, key);
      if (!is_uniform(graph_[item])) key.push_back(static_cast<std::int64_t>(trace_.source(item)));
    }
    if (const auto known = known_.find(key); known != known_.end()) return known->second;
    const std::size_t term = !is_even ? uneven_term_for(list, depth)
                             : same_window(graph_[list[0]], graph_[list[1]])
                                 ? add({Term::Kind::Invariant, {list[0]}, {}, false})
                                 : add({Term::Kind::Sliding, {list[0], list[1]}});
    known_.emplace(std::move(key), term);
    return term;
  }

  std::size_t uneven_term_for(const List& list, int depth) {
    const NodeId middle = list[list.size() / 2];
    const Node& model = graph_[middle];
    // Views count here too, and the values may lead through several loops.
    const bool has_room =
        depth < 4 * kMaxRedoDepth && redone_ < kMaxRedoDepth + kRedoneForEachOp * std::ssize(match_.columns);
    if (has_room && is_redone(trace_.position(middle)) &&
        std::ranges::all_of(list, [&](NodeId item) { return are_alike(graph_[item], model); })) {
      ++redone_;
      SmallVector<std::size_t, 3> inputs;
      List operands(list.size());
      for (std::size_t i = 0; i < model.inputs.size(); ++i) {
        std::ranges::transform(list, operands.begin(), [&](NodeId item) { return graph_.input(item, i); });
        inputs.push_back(term_for(operands, depth + 1));
      }
      return add_op(middle, std::move(inputs));
    }
    std::int64_t bytes = model.bytes();
    for (std::size_t axis = 0; axis < model.rank(); ++axis) {
      if (is_broadcast_along(model, axis)) bytes /= model.shape[axis];
    }
    if (bytes > kSmallPiece && count_pieces(list, true) > kFewPieces) {
      step_.obstacle = "each step reads a large tensor of its own, and all would have to be copied together";
    }
    return add({Term::Kind::List, list});
  }

  [[nodiscard]] bool is_redone(std::int64_t position) const {
    const auto [loop, step, index] = earlier_.at(position);
    if (loop == nullptr) return false;
    const Step::Column& column = loop->step.columns[index];
    return column.redo_depth > 0 && (redone_loops_.contains(loop) || !loop->step.terms[column.term].varies);
  }

  /// Into how many rows of evenly spaced windows the list falls. A column of a loop will be one source, once it is
  /// stacked.
  [[nodiscard]] std::size_t count_pieces(const List& list, bool stacks_columns) const {
    std::size_t pieces = 0;
    for (std::size_t first = 0, next = 0; first < list.size(); first = next, ++pieces) {
      const Node& from = graph_[list[first]];
      const FoundLoops::Place start = stacks_columns ? earlier_.at(trace_.position(list[first])) : FoundLoops::Place{};
      Offsets shift;
      std::int64_t stride = 0;
      for (next = first + 1; next < list.size(); ++next) {
        const Node& to = graph_[list[next]];
        const auto times = static_cast<std::int64_t>(next - first);
        const FoundLoops::Place place = earlier_.at(trace_.position(list[next]));
        const bool shares_column = start.loop != nullptr && place.loop == start.loop && place.column == start.column;
        const std::int64_t distance = shares_column ? place.step - start.step : 0;
        if (!(shares_column || same_source(from, to)) || !same_pattern(from, to)) break;
        if (times == 1) std::tie(shift, stride) = std::pair(shift_between(from, to), distance);
        if (distance != times * stride || !is_shifted(from, to, shift, times)) break;
      }
    }
    return pieces;
  }

  const Trace& trace_;
  const IndexedGraph& graph_;
  const Match& match_;
  const FoundLoops& earlier_;
  Step step_;
  std::int64_t redone_ = 0;
  std::set<const FoundLoop*> redone_loops_;
  std::unordered_map<Signature, std::size_t, SignatureHash> known_;
};

}  // namespace

void FoundLoops::add(FoundLoop loop) {
  const FoundLoop& added = loops_.emplace_back(std::move(loop));
  std::fill(is_taken_.begin() + added.begin, is_taken_.begin() + added.end, true);
  for (std::int64_t step = 0; step < added.steps(); ++step) {
    for (std::size_t column = 0; column < added.columns.size(); ++column) {
      const std::int64_t position = added.at(step, column);
      if (position != Trace::kNoOp) places_[static_cast<std::size_t>(position)] = {&added, step, column};
    }
  }
}

Step describe_step(const Trace& trace, const Match& match, const FoundLoops& earlier) {
  return StepWriter(trace, match, earlier).run();
}

}  // namespace weft::engine::rolling
