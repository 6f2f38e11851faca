#include "rolling/match.h"

#include <engine/traits.h>

#include <algorithm>
#include <limits>

#include "index_maps.h"
#include "rolling/cuts.h"

namespace weft::engine::rolling {
namespace {

// What follows a loop may read the large values of its last few steps without needing those of all.
constexpr std::int64_t kLastSteps = 4;

// The tensors that a loop fills are put together where their last pieces were written, so many in a row at most.
constexpr std::int64_t kMaxJoins = 8;

bool joins_steps(const Node& node) { return node.as<Piecewise>() != nullptr && std::ssize(node.inputs) >= kMinSteps; }

/// Compares steps with a model, which is step 0.
class Matcher {
 public:
  Matcher(const Trace& trace, const Candidate& candidate, std::int64_t model, const std::vector<bool>& is_taken)
      : trace_(trace),
        candidate_(candidate),
        is_taken_(is_taken),
        period_(candidate.period),
        model_(model),
        columns_(static_cast<std::size_t>(period_)) {}

  Match run() && {
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      for (std::size_t i = 0; i < trace_[at(0, column)].inputs.size(); ++i) {
        const Link& link = columns_[column].links.emplace_back(link_of(column, i));
        columns_[link.column].lag = std::max(columns_[link.column].lag, link.lag);
        const bool is_of_this_step = link.kind == Link::Kind::Inner && link.lag == 0;
        if (can_fault(trace_[at(0, column)]) || (is_of_this_step && columns_[link.column].is_risky)) {
          columns_[column].is_risky = true;
        }
      }
    }
    Match match;
    const std::int64_t end = find_end(match.obstacle);
    std::int64_t first = end > 0 ? find_first() : 0;
    while (first < end && !find_first_values(first, end)) ++first;
    match.begin = at(first, 0);
    match.end = at(end, 0);
    if (end - first >= kSurelyFound && !ends_at_a_read_) add_last_steps(end, match);
    for (std::int64_t position = match.begin; position < last_steps_begin_ && position < match.end; ++position) {
      match.positions.push_back(position);
    }
    match.positions.insert(match.positions.end(), last_steps_.begin(), last_steps_.end());
    match.columns = std::move(columns_);
    return match;
  }

 private:
  struct Fit {
    std::optional<std::string_view> obstacle = {};
    /// The shortest lag that leads elsewhere than the model's does.
    std::optional<std::int64_t> other_lag = {};
    /// Something after the loop reads a large value of this step, but not that of the model.
    bool keeps_more = false;
  };

  [[nodiscard]] std::int64_t at(std::int64_t step, std::size_t column) const {
    const std::int64_t position = model_ + step * period_ + static_cast<std::int64_t>(column);
    return position < last_steps_begin_ ? position
                                        : last_steps_[static_cast<std::size_t>(position - last_steps_begin_)];
  }
  [[nodiscard]] std::int64_t step_of(std::int64_t position) const { return floor_div(position - model_, period_); }
  [[nodiscard]] std::size_t column_of(std::int64_t position) const {
    return static_cast<std::size_t>(position - at(step_of(position), 0));
  }

  [[nodiscard]] Link link_of(std::size_t column, std::size_t operand) const {
    const NodeId id = trace_.operands(at(0, column))[operand];
    const Node& window = trace_.graph[id];
    const Node& next = *trace_[at(1, column)].inputs[operand];
    if (is_uniform(window)) return {Link::Kind::Uniform, id};
    if (!same_pattern(window, next)) return {Link::Kind::Earlier, id};
    const std::int64_t source = trace_.position(id);
    // A long lag may lead to ops from before the loop that lie a period apart by chance.
    if (inner_distance(trace_, candidate_, at(0, column), operand) &&
        are_alike(trace_[source], trace_[at(0, column_of(source))])) {
      return {Link::Kind::Inner, id, shift_between(window, next), column_of(source), -step_of(source)};
    }
    if (candidate_.is_loose || !same_source(window, next)) return {Link::Kind::Earlier, id};
    return {Link::Kind::Sliding, id, shift_between(window, next)};
  }

  std::int64_t find_end(std::string_view& obstacle) {
    for (std::int64_t step = 0;; ++step) {
      const Fit fit = fit_of(step, model_);
      obstacle = fit.obstacle.value_or("");
      if (fit.obstacle || fit.other_lag) return step;
      ends_at_a_read_ = fit.keeps_more && at(step + kLastSteps, 0) < candidate_.stretch.end;
      if (ends_at_a_read_) return step + 1;
    }
  }

  /// A step whose lags lead elsewhere can only be one of the first, for which they lead out of the loop.
  std::int64_t find_first() {
    std::int64_t first = 0;
    for (std::int64_t lowest = -trace_.size(); first > lowest; --first) {
      const Fit fit = fit_of(first - 1, at(first - 1, 0));
      if (fit.obstacle || fit.keeps_more) break;
      if (fit.other_lag) lowest = std::max(lowest, first - *fit.other_lag);
    }
    return first;
  }

  /// `begin` is where the loop would begin, were this step part of it.
  Fit fit_of(std::int64_t step, std::int64_t begin) {
    Fit fit;
    if (at(step, 0) < 0 || at(step + 1, 0) > trace_.size() || latest_source_ >= begin) return {""};
    std::int64_t latest_source = latest_source_;
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      const std::int64_t position = at(step, column);
      const Node& node = trace_[position];
      trace_.effort += std::ssize(node.inputs);
      if (is_taken_[static_cast<std::size_t>(position)]) return {""};
      if (!are_alike(node, trace_[at(0, column)])) {
        return {node.as<Piecewise>() != nullptr ? "the place of a write moves" : ""};
      }
      if (has_several_results(node) && trace_.last_reader(position) >= at(step + 1, 0)) return {""};
      fit.keeps_more = fit.keeps_more || (candidate_.is_large_and_kept(trace_, position) &&
                                          !candidate_.is_large_and_kept(trace_, at(0, column)));
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        const Link& link = columns_[column].links[i];
        const NodeId operand = trace_.operands(position)[i];
        if (link.kind != Link::Kind::Inner) latest_source = std::max(latest_source, trace_.position(operand));
        if (link.lag > 0 && link.moves()) return {kMovingRead};

        if (follows(link, step, operand)) continue;
        if (link.lag == 0) return {"they read their operands in different ways"};
        fit.other_lag = std::min(fit.other_lag.value_or(link.lag), link.lag);
      }
    }
    if (latest_source >= begin) return {"they read the values of too many steps before"};
    latest_source_ = latest_source;
    return fit;
  }

  [[nodiscard]] bool follows(const Link& link, std::int64_t step, NodeId operand) const {
    const Node& model = trace_.graph[link.window];
    const Node& window = trace_.graph[operand];
    switch (link.kind) {
      case Link::Kind::Inner:
        return trace_.position(operand) == at(step - link.lag, link.column) && trace_.position(operand) >= 0 &&
               is_shifted(model, window, link.shift, step);
      case Link::Kind::Sliding:
        return same_source(model, window) && is_shifted(model, window, link.shift, step);
      case Link::Kind::Uniform:
        return is_uniform(window);
      case Link::Kind::Earlier:
        return same_pattern(model, window) && !is_uniform(window);
    }
    return false;
  }

  bool find_first_values(std::int64_t first, std::int64_t end) {
    std::vector<std::vector<std::vector<FirstRead>>> reads(columns_.size());
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      reads[column].resize(static_cast<std::size_t>(columns_[column].lag));
    }
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      for (std::size_t i = 0; i < columns_[column].links.size(); ++i) {
        const Link& link = columns_[column].links[i];
        trace_.effort += link.lag + 1;
        for (std::int64_t step = first; step < std::min(first + link.lag, end); ++step) {
          const NodeId operand = trace_.operands(at(step, column))[i];
          if (trace_.position(operand) >= at(first, 0)) return false;
          reads[link.column][static_cast<std::size_t>(first + link.lag - step - 1)].push_back({link.window, operand});
        }
      }
    }
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      columns_[column].firsts.clear();
      for (const std::vector<FirstRead>& of_value : reads[column]) {
        std::optional<FirstValue> value = first_value(trace_, trace_[at(0, column)].shape, of_value);
        if (!value) return false;
        columns_[column].firsts.push_back(std::move(*value));
      }
    }
    return true;
  }

  /// Takes in the steps that lack only ops whose values nobody needs, such as the updates of the states, or that have
  /// the tensors which the loop has filled between their ops.
  void add_last_steps(std::int64_t step, Match& match) {
    last_steps_begin_ = match.end;
    for (const std::int64_t limit = step + kLongestLag; step < limit; ++step) {
      const std::size_t size_before = last_steps_.size();
      std::int64_t next = match.end;
      bool fits = true;
      for (std::size_t column = 0; column < columns_.size() && fits; ++column) {
        std::int64_t position = next;
        while (position < trace_.size() && position < next + kMaxJoins && joins_steps(trace_[position])) ++position;
        const bool is_there = is_of_column(position, step, column, match.begin);
        if (is_there) next = position + 1;
        last_steps_.push_back(is_there ? position : Trace::kNoOp);
        fits = is_there || may_be_added(step, column);
      }
      if (!fits || next == match.end || needs_more_states(step, next)) {
        return last_steps_.resize(size_before);
      }
      match.end = next;
    }
  }

  [[nodiscard]] bool is_of_column(std::int64_t position, std::int64_t step, std::size_t column,
                                  std::int64_t begin) const {
    ++trace_.effort;
    return position < trace_.size() && !is_taken_[static_cast<std::size_t>(position)] &&
           are_alike(trace_[position], trace_[at(0, column)]) &&
           std::ranges::equal(
               columns_[column].links, trace_.operands(position),
               [&](const Link& link, NodeId operand) {
                 return follows(link, step, operand) &&
                        (link.kind == Link::Kind::Inner || trace_.position(operand) < begin);
               });
  }

  [[nodiscard]] bool may_be_added(std::int64_t step, std::size_t column) const {
    if (columns_[column].is_risky) return false;
    return std::ranges::all_of(columns_[column].links, [&](const Link& link) {
      const Node& window = trace_.graph[link.window];
      if (!link.moves() || window.as<View>() == nullptr) return !link.moves() && link.kind != Link::Kind::Earlier;
      IndexMap map = window.as<View>()->map;
      for (std::size_t axis = 0; axis < map.size(); ++axis) map[axis].offset += step * link.shift[axis];
      return stays_inside(whole_box(window.shape), map, window.inputs[0]->shape);
    });
  }

  /// Whether the ops from `end` on read a value that the loop would have dropped by then, were this its last step.
  [[nodiscard]] bool needs_more_states(std::int64_t step, std::int64_t end) const {
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      const std::int64_t dropped = at(step - columns_[column].lag, column);
      if (dropped < 0 || trace_.last_reader(dropped) < end) continue;
      if (has_several_results(trace_[dropped]) || trace_.last_reader(at(0, column)) < end) return true;
    }
    return false;
  }

  const Trace& trace_;
  const Candidate& candidate_;
  const std::vector<bool>& is_taken_;
  const std::int64_t period_;
  const std::int64_t model_;
  std::vector<Match::Column> columns_;
  /// Of all that the steps read from outside the loop.
  std::int64_t latest_source_ = Trace::kNoOp;
  bool ends_at_a_read_ = false;
  /// The positions of the steps that lack some ops.
  std::vector<std::int64_t> last_steps_;
  std::int64_t last_steps_begin_ = std::numeric_limits<std::int64_t>::max();
};

}  // namespace

Match match_steps(const Trace& trace, const Candidate& candidate, std::int64_t from,
                  const std::vector<bool>& is_taken) {
  Match best;
  for (const std::int64_t cut : find_cuts(trace, candidate, from)) {
    Match match = Matcher(trace, candidate, cut, is_taken).run();
    if (best.columns.empty() || match.end - match.begin > best.end - best.begin) best = std::move(match);
  }
  return best;
}

}  // namespace weft::engine::rolling
