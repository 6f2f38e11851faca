// The steps of the pass, in order, and what it says about them.
#include <engine/float_mode.h>
#include <engine/rolling.h>
#include <engine/traits.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "print/words.h"
#include "rolling/direct_reads.h"
#include "rolling/drawbacks.h"
#include "rolling/merge_pieces.h"
#include "rolling/rebuild.h"

namespace weft::engine {
namespace {

using namespace rolling;

// Each round rolls the loops around those of the round before.
constexpr int kMaxRounds = 3;
// After so many short matches in a row, the rest of a candidate is given up.
constexpr int kMaxMisses = 4;
constexpr std::int64_t kLongList = 1024;

std::uint64_t kind_of(const Node& op) {
  const auto* map = op.as<Elementwise>();
  return mixed(op.primitive.index(), map != nullptr ? static_cast<int>(map->op) : 0);
}

/// Whether enough ops are of one kind for some repetition to be seen.
bool may_repeat(const IndexedGraph& graph, std::int64_t times) {
  std::map<std::uint64_t, std::int64_t> counts;
  return std::ranges::any_of(graph.nodes(),
                             [&](const NodePtr& x) { return is_op(*x) && ++counts[kind_of(*x)] == times; });
}

/// A long list of values that were evaluated together is a loop of copies.
IndexedGraph with_merged_joins(IndexedGraph graph) {
  const auto is_long_list = [](const NodePtr& node) {
    return node->as<Piecewise>() != nullptr && std::ssize(node->inputs) >= kLongList &&
           source_of(*node->inputs[kLongList / 2]).as<Input>() != nullptr;
  };
  if (std::ranges::none_of(graph.nodes(), is_long_list)) return graph;
  return std::move(graph).rewritten(
      [&](NodeId, const NodePtr& node) { return is_long_list(node) ? merge_pieces(node) : node; });
}

struct Refusal {
  Repeat steps;
  std::string_view reason;
};

FoundLoops find_loops(const Trace& trace, std::vector<Refusal>& refusals) {
  FoundLoops loops(trace);
  Drawbacks drawbacks(trace);
  for (const Candidate& candidate : find_candidates(trace)) {
    std::int64_t from = candidate.begin;
    for (int misses = 0; misses < kMaxMisses;) {
      while (from < candidate.end && loops.taken()[static_cast<std::size_t>(from)]) ++from;
      if (from + 3 * candidate.period > candidate.end) break;
      FoundLoop loop{match_steps(trace, candidate, from, loops.taken()), {}};
      from = std::max(loop.end, from + candidate.period);
      if (loop.steps() < kMinSteps) {
        if (!loop.obstacle.empty()) refusals.push_back({candidate.stretch, loop.obstacle});
        ++misses;
        continue;
      }
      misses = 0;
      loop.step = describe_step(trace, loop, loops);
      if (const std::string_view reason = loop.step.obstacle.empty() ? drawbacks.of(loop) : loop.step.obstacle;
          !reason.empty()) {
        refusals.push_back({{loop.begin, loop.end, candidate.period}, reason});
        break;
      }
      loops.add(std::move(loop));
    }
  }
  return loops;
}

/// Adds the repetitions that were no candidates.
void add_other_refusals(const Trace& trace, std::vector<Refusal>& refusals) {
  const auto outer_first = [&](std::span<const std::uint64_t> items) {
    std::vector<Repeat> repeats = find_repeats(items, trace.effort);
    std::ranges::reverse(repeats);
    return repeats;
  };
  for (const Repeat& steps : outer_first(trace.tokens())) {
    refusals.push_back({steps, steps.count() < kMinSteps ? "they are too few" : "too few of them in a row are alike"});
  }
  std::vector<std::uint64_t> kinds(static_cast<std::size_t>(trace.size()));
  for (std::size_t i = 0; i < kinds.size(); ++i) kinds[i] = kind_of(trace[static_cast<std::int64_t>(i)]);
  for (const Repeat& steps : outer_first(kinds)) {
    if (steps.count() >= kMinSteps) refusals.push_back({steps, "their shapes or dtypes change"});
  }
}

/// Counts equal notes.
class Notes {
 public:
  /// Speaks once of each stretch, and of nothing inside it.
  void add(const Trace& trace, const FoundLoops& loops, std::vector<Refusal> refusals, bool tells_refusals) {
    for (const FoundLoop& loop : loops.all())
      add("rolled into a loop: " + text_of(loop.steps(), std::ssize(loop.columns)));
    if (!tells_refusals) return;
    add_other_refusals(trace, refusals);
    std::vector<bool> is_told = loops.taken();
    for (const auto& [steps, reason] : refusals) {
      const auto stretch = std::ranges::subrange(is_told.begin() + steps.begin, is_told.begin() + steps.end);
      if (2 * std::ranges::count(stretch, true) >= std::ssize(stretch)) continue;
      std::fill(stretch.begin(), stretch.end(), true);
      add(fmt::format("not rolled: {}, since {}", text_of(steps.count(), steps.period), reason));
    }
  }

  [[nodiscard]] std::vector<std::string> lines() const {
    std::vector<std::string> lines = lines_;
    for (std::string& line : lines) {
      if (const int times = times_.at(line); times > 1) line += fmt::format(" ({} times)", times);
    }
    return lines;
  }

 private:
  static std::string text_of(std::int64_t steps, std::int64_t ops) {
    return fmt::format("{} of {}", counted(steps, "step"), counted(ops, "op"));
  }
  void add(const std::string& line) {
    if (++times_[line] == 1) lines_.push_back(line);
  }

  std::vector<std::string> lines_;
  std::map<std::string, int> times_;
};

}  // namespace

Graph roll_loops(const Graph& graph, RollingReport* report) {
  const DefaultFloatMode mode;
  Graph result = graph;
  Notes notes;
  for (int round = 0; round < kMaxRounds; ++round) {
    IndexedGraph indexed(result);
    if (round == 0) {
      indexed = with_merged_joins(std::move(indexed));
      result = indexed.graph();
    }
    if (!may_repeat(indexed, report != nullptr ? kSurelyFound : kMinSteps)) break;
    const Trace trace(direct_reads(std::move(indexed)));
    std::vector<Refusal> refusals;
    const FoundLoops loops = find_loops(trace, refusals);
    if (!loops.all().empty()) result = with_loops(trace, loops);
    const bool is_last = std::cmp_less(loops.all().size(), kMinSteps);
    if (report != nullptr) {
      report->effort += trace.effort;
      notes.add(trace, loops, std::move(refusals), is_last);
    }
    if (is_last) break;
  }
  if (report != nullptr) report->notes = notes.lines();
  return result;
}

}  // namespace weft::engine
