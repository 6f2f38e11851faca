#include "rolling/exits.h"

#include <algorithm>
#include <unordered_map>

namespace weft::engine::rolling {
namespace {

// So many values of a column are cheaper to compute again than the whole column is to store.
constexpr std::int64_t kFewValues = 4;
// The large values of so many last steps are carried as states rather than stacked.
constexpr std::int64_t kMaxCarried = 8;
// So many views of a value are stacked in its place.
constexpr std::size_t kMaxViews = 8;

class NeedFinder {
 public:
  NeedFinder(const Trace& trace, const FoundLoops& loops)
      : trace_(trace), graph_(trace.graph), loops_(loops), needs_{std::vector<bool>(loops.taken().size()), {}} {}

  Needs run() && {
    for (std::size_t slot = 0; slot < graph_.outputs().size(); ++slot) need(graph_.output(slot));
    for (std::int64_t position = trace_.size() - 1; position >= 0; --position) {
      const FoundLoop* const loop = loops_.at(position).loop;
      if (loop != nullptr && position == loop->begin) add_loop(*loop);
      if (needs_.ops[static_cast<std::size_t>(position)] && loop == nullptr) build(position);
    }
    return std::move(needs_);
  }

 private:
  void need(NodeId operand) {
    const std::int64_t position = trace_.position(operand);
    if (position == Trace::kNoOp) return;
    const auto [loop, step, column] = loops_.at(position);
    if (loop == nullptr) {
      needs_.ops[static_cast<std::size_t>(position)] = true;
    } else {
      needs_.exits.try_emplace(loop, loop->columns.size()).first->second[column].reads.push_back({step, operand});
    }
  }

  void build(std::int64_t position) {
    needs_.ops[static_cast<std::size_t>(position)] = true;
    for (const NodeId operand : trace_.operands(position)) need(operand);
  }

  static std::vector<std::int64_t> steps_of(const Exit& exit) {
    std::vector<std::int64_t> steps(exit.reads.size());
    std::ranges::transform(exit.reads, steps.begin(), &Exit::Read::step);
    std::ranges::sort(steps);
    steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
    return steps;
  }

  void add_loop(const FoundLoop& loop) {
    const auto found = needs_.exits.find(&loop);
    if (found == needs_.exits.end()) return;
    redo_cheap_values(loop, found->second);
    if (std::ranges::all_of(found->second, [](const Exit& exit) { return exit.reads.empty(); })) {
      needs_.exits.erase(found);
      return;
    }
    for (std::size_t column = 0; column < loop.columns.size(); ++column) {
      choose_exit(loop, column, found->second[column]);
      for (const FirstValue& first : loop.columns[column].firsts) need(first.node);
    }
    for (const Term& term : loop.step.terms) {
      if (term.kind == Term::Kind::Op || !term.inputs.empty()) continue;
      for (const NodeId item : term.items) need(term.kind == Term::Kind::Sliding ? trace_.source(item) : item);
    }
  }

  /// The steps that a later loop leaves unrolled would otherwise have every column stacked.
  void redo_cheap_values(const FoundLoop& loop, std::vector<Exit>& exits) {
    bool stacks_a_state = false;
    for (std::size_t column = 0; column < exits.size(); ++column) {
      const std::int64_t lag = loop.columns[column].lag;
      if (lag > 0 && std::ssize(steps_of(exits[column])) > lag + kFewValues) stacks_a_state = true;
    }
    // Computing a value again reads earlier columns, and states.
    for (std::size_t column = exits.size(); column-- > 0;) {
      const auto [term, redo_depth] = loop.step.columns[column];
      if (redo_depth == 0 || loop.columns[column].lag > 0 || (!stacks_a_state && loop.step.terms[term].varies))
        continue;
      const std::vector<std::int64_t> steps = steps_of(exits[column]);
      if (std::ssize(steps) > kFewValues) continue;
      exits[column].reads.clear();
      for (const std::int64_t step : steps) build(loop.at(step, column));
    }
  }

  void choose_exit(const FoundLoop& loop, std::size_t column, Exit& exit) const {
    const NodeId whole = trace_.id(loop.at(0, column));
    const auto depth_of = [&](const Exit::Read& read) { return loop.steps() - read.step; };
    const auto stack_of = [&](const Exit::Read& read) {
      const auto found = std::ranges::find_if(
          exit.stacked, [&](NodeId view) { return view == whole || is_shifted(graph_[view], graph_[read.operand]); });
      return found != exit.stacked.end() ? std::optional<std::size_t>(found - exit.stacked.begin()) : std::nullopt;
    };
    exit.carried = loop.columns[column].lag;
    const std::int64_t deepest = std::max(exit.carried, is_large(graph_[whole], loop.steps()) ? kMaxCarried : 1);
    std::int64_t spare_bytes = graph_[whole].bytes() / 2;
    for (const Exit::Read& read : exit.reads) {
      if (depth_of(read) <= deepest || stack_of(read)) continue;
      spare_bytes -= graph_[read.operand].bytes();
      exit.stacked.push_back(read.operand);
      if (spare_bytes < 0 || exit.stacked.size() > kMaxViews) exit.stacked = {whole};
    }
    for (Exit::Read& read : exit.reads) {
      read.stack = stack_of(read);
      if (!read.stack) exit.carried = std::max(exit.carried, depth_of(read));
    }
  }

  const Trace& trace_;
  const IndexedGraph& graph_;
  const FoundLoops& loops_;
  Needs needs_;
};

}  // namespace

Needs find_needs(const Trace& trace, const FoundLoops& loops) { return NeedFinder(trace, loops).run(); }

}  // namespace weft::engine::rolling
