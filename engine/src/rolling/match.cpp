#include "rolling/match.h"

#include <engine/traits.h>

#include <algorithm>

namespace weft::engine::rolling {
namespace {

// A later loop may read the large values of the last few steps without needing those of all.
constexpr std::int64_t kLastSteps = 4;

bool has_several_results(const Node& node) { return node.as<Loop>() != nullptr || node.as<Sort>() != nullptr; }

/// Undoes a view, along the axes that it shows whole.
IndexMap inverse_of(const Node& window, const Shape& source) {
  const auto* view = window.as<View>();
  if (view == nullptr) return identity_map(source.size());
  IndexMap inverse(window.rank(), Affine::constant(0, source.size()));
  for (std::size_t axis = 0; axis < source.size(); ++axis) {
    const Affine& index = view->map[axis];
    const std::size_t v = index.first_variable();
    if (index.variables_used() != 1 || window.shape[v] != source[axis] || inverse[v].variables_used() > 0) continue;
    inverse[v].offset = index.offset;  // Which is not 0 for a flip.
    inverse[v].factors[axis] = index.factors[v];
  }
  return inverse;
}

/// Compares steps with a model, which is step 0.
class Matcher {
 public:
  Matcher(const Trace& trace, const Candidate& candidate, std::int64_t from, const std::vector<bool>& is_taken)
      : trace_(trace), candidate_(candidate), is_taken_(is_taken), period_(candidate.period), model_(from) {}

  Match run() && {
    model_ += best_cut();
    Match match{{model_, model_, period_}, std::vector<Match::Column>(static_cast<std::size_t>(period_)), {}};
    for (std::int64_t column = 0; column < period_; ++column) {
      for (std::size_t i = 0; i < trace_[at(0, column)].inputs.size(); ++i) {
        match.columns[static_cast<std::size_t>(column)].links.push_back(link_of(column, i));
      }
    }
    columns_ = match.columns;

    std::int64_t end = 0;
    for (bool goes_on = true; goes_on; ++end) {
      const Fit fit = fit_of(end, model_);
      if (fit.obstacle || !fit.has_same_lags) {
        match.obstacle = fit.obstacle.value_or("");
        break;
      }
      goes_on = !fit.keeps_more || at(end + kLastSteps, 0) >= candidate_.stretch.end;
    }
    if (end == 0) return match;

    // A step whose lags lead elsewhere can only be one of the first, for which they lead out of the loop.
    std::int64_t first = 0;
    std::int64_t lowest = -trace_.size();
    while (first > lowest) {
      const Fit fit = fit_of(first - 1, at(first - 1, 0));
      if (fit.obstacle || fit.keeps_more) break;
      --first;
      if (!fit.has_same_lags) lowest = std::max(lowest, first - fit.shortest_other_lag + 1);
    }
    while (first < end && !find_first_values(first, end)) ++first;
    match.begin = at(first, 0);
    match.end = at(end, 0);
    return match;
  }

 private:
  struct Fit {
    std::optional<std::string_view> obstacle = {};
    bool has_same_lags = true;
    std::int64_t shortest_other_lag = kLongestLag + 1;
    /// Something after the loop reads a large value of this step, but not that of the model.
    bool keeps_more = false;
  };

  [[nodiscard]] std::int64_t at(std::int64_t step, std::int64_t column) const {
    return model_ + step * period_ + column;
  }

  [[nodiscard]] std::size_t column_of(std::int64_t position) const {
    return static_cast<std::size_t>(position - at(floor_div(position - model_, period_), 0));
  }

  /// How far back the source of an operand lies, if that is the same in the next step and near enough.
  [[nodiscard]] std::optional<std::int64_t> distance_of(std::int64_t position, std::size_t operand) const {
    const std::int64_t source = trace_.position(trace_.operands(position)[operand]);
    const std::int64_t next = trace_.position(trace_.operands(position + period_)[operand]);
    const std::int64_t farthest = std::min(kLongestLag, candidate_.count() / 2) * period_;
    const bool is_inner = source != Trace::kNoOp && next == source + period_ && position - source <= farthest;
    return is_inner ? std::optional(position - source) : std::nullopt;
  }

  /// Where to begin a step so that few and small values cross into the next. Of such places, those where the stretch
  /// begins or ends leave no part of a step outside the loop.
  [[nodiscard]] std::int64_t best_cut() const {
    const auto period = static_cast<std::size_t>(period_);
    std::vector<std::int64_t> lives(period);
    for (std::int64_t column = 0; column < period_; ++column) {
      for (std::size_t i = 0; i < trace_[at(0, column)].inputs.size(); ++i) {
        const std::int64_t distance = distance_of(at(0, column), i).value_or(0);
        std::int64_t& life = lives[column_of(at(0, column) - distance)];
        life = std::max(life, distance);
      }
    }
    // First as differences between neighbours. Cut c lies before column c.
    std::vector<double> counts(period + 1);
    std::vector<double> bytes(period + 1);
    for (std::size_t column = 0; column < period; ++column) {
      const Node& node = trace_[at(0, static_cast<std::int64_t>(column))];
      const auto add_from = [&](std::size_t cut, double times) {
        counts[cut] += times * (has_several_results(node) ? kMaxPeriod : 1);
        bytes[cut] += times * static_cast<double>(node.bytes());
      };
      const std::size_t end = column + 1 + static_cast<std::size_t>(lives[column]);
      const std::size_t turns = end / period;
      add_from(0, static_cast<double>(turns));
      add_from(column + 1, 1);
      add_from(end % period, -1);
    }
    std::size_t best = 0;
    for (std::size_t cut = 1; cut < period; ++cut) {
      counts[cut] += counts[cut - 1];
      bytes[cut] += bytes[cut - 1];
      if (std::pair(counts[cut], bytes[cut]) < std::pair(counts[best], bytes[best])) best = cut;
    }
    for (const std::int64_t edge : {candidate_.stretch.begin, candidate_.stretch.end}) {
      const auto cut = column_of(edge);
      if (counts[cut] == counts[best] && bytes[cut] <= 1.5 * bytes[best]) return static_cast<std::int64_t>(cut);
    }
    return static_cast<std::int64_t>(best);
  }

  [[nodiscard]] Link link_of(std::int64_t column, std::size_t operand) const {
    const NodeId id = trace_.operands(at(0, column))[operand];
    const Node& window = trace_.graph[id];
    const Node& next = *trace_[at(1, column)].inputs[operand];
    if (is_uniform(window)) return {Link::Kind::Uniform, id};
    if (!same_pattern(window, next)) return {Link::Kind::Earlier, id};
    if (const std::optional<std::int64_t> distance = distance_of(at(0, column), operand)) {
      const std::int64_t lag = -floor_div(column - *distance, period_);
      return {Link::Kind::Inner, id, shift_between(window, next), column - *distance + lag * period_, lag};
    }
    if (candidate_.is_loose || !same_source(window, next)) return {Link::Kind::Earlier, id};
    return {Link::Kind::Sliding, id, shift_between(window, next)};
  }

  /// `begin` is where the loop would begin, were this step part of it.
  Fit fit_of(std::int64_t step, std::int64_t begin) {
    Fit fit;
    if (at(step, 0) < 0 || at(step + 1, 0) > trace_.size() || latest_source_ >= begin) return {""};
    std::int64_t latest_source = latest_source_;
    for (std::int64_t column = 0; column < period_; ++column) {
      const std::int64_t position = at(step, column);
      const Node& node = trace_[position];
      const Node& model = trace_[at(0, column)];
      trace_.effort += std::ssize(node.inputs);
      if (is_taken_[static_cast<std::size_t>(position)]) return {""};
      if (!are_alike(node, model)) return {node.as<Piecewise>() != nullptr ? "the place of a write moves" : ""};
      if (has_several_results(node) && trace_.last_reader(position) >= at(step + 1, 0)) return {""};
      fit.keeps_more = fit.keeps_more || (candidate_.is_large_and_kept(trace_, position) &&
                                          !candidate_.is_large_and_kept(trace_, at(0, column)));
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        const Link& link = columns_[static_cast<std::size_t>(column)].links[i];
        const NodeId operand = trace_.operands(position)[i];
        if (link.kind != Link::Kind::Inner) latest_source = std::max(latest_source, trace_.position(operand));
        if (link.lag > 0 && link.moves()) return {kMovingRead};
        if (follows(link, step, operand)) continue;
        if (link.lag == 0) return {"its steps read their operands in different ways"};
        fit.has_same_lags = false;
        fit.shortest_other_lag = std::min(fit.shortest_other_lag, link.lag);
      }
    }
    if (latest_source >= begin) return {"it reads the values of too many steps before"};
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

  /// A read of a state in one of the first steps.
  struct FirstRead {
    const Node* window;
    NodeId operand;
  };

  bool find_first_values(std::int64_t first, std::int64_t end) {
    std::vector<std::vector<std::vector<FirstRead>>> reads(columns_.size());
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      for (std::size_t i = 0; i < columns_[column].links.size(); ++i) {
        const Link& link = columns_[column].links[i];
        auto& by_depth = reads[static_cast<std::size_t>(link.column)];
        by_depth.resize(std::max(by_depth.size(), static_cast<std::size_t>(link.lag)));
        trace_.effort += link.lag + 1;
        for (std::int64_t step = first; step < std::min(first + link.lag, end); ++step) {
          const NodeId operand = trace_.operands(at(step, static_cast<std::int64_t>(column)))[i];
          if (trace_.position(operand) >= at(first, 0)) return false;
          by_depth[static_cast<std::size_t>(first + link.lag - step - 1)].push_back(
              {&trace_.graph[link.window], operand});
        }
      }
    }
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      columns_[column].firsts.clear();
      for (const std::vector<FirstRead>& of_value : reads[column]) {
        std::optional<FirstValue> value = first_value(trace_[at(0, static_cast<std::int64_t>(column))], of_value);
        if (!value) return false;
        columns_[column].firsts.push_back(std::move(*value));
      }
    }
    return true;
  }

  /// A value of the state's type, of which the model's windows show just what those steps read.
  [[nodiscard]] std::optional<FirstValue> first_value(const Node& state, std::span<const FirstRead> reads) const {
    const auto serves = [&](const FirstValue& guess) {
      const NodePtr value = direct_view(trace_.graph.nodes()[guess.node], state.shape, guess.map);
      return std::ranges::all_of(reads, [&](const FirstRead& read) {
        ++trace_.effort;
        const auto* view = read.window->as<View>();
        return same_window(trace_.graph[read.operand],
                           view != nullptr ? *direct_view(value, read.window->shape, view->map) : *value);
      });
    };
    if (reads.empty() || has_several_results(state)) return std::nullopt;
    const auto largest = std::ranges::max(reads, {}, [](const FirstRead& read) { return read.window->bytes(); });
    const auto direct = std::ranges::find(reads, nullptr, [](const FirstRead& x) { return x.window->as<View>(); });
    for (const FirstRead& read : {direct != reads.end() ? *direct : reads[0], largest}) {
      const FirstValue whole{trace_.source(read.operand), identity_map(state.rank())};
      if (trace_.graph[whole.node].shape == state.shape && serves(whole)) return whole;
      const FirstValue undone{read.operand, inverse_of(*read.window, state.shape)};
      if (serves(undone)) return undone;
    }
    return std::nullopt;
  }

  const Trace& trace_;
  const Candidate& candidate_;
  const std::vector<bool>& is_taken_;
  const std::int64_t period_;
  std::int64_t model_;
  std::span<Match::Column> columns_;
  /// Of all that the steps read from outside the loop.
  std::int64_t latest_source_ = Trace::kNoOp;
};

}  // namespace

Match match_steps(const Trace& trace, const Candidate& candidate, std::int64_t from,
                  const std::vector<bool>& is_taken) {
  return Matcher(trace, candidate, from, is_taken).run();
}

}  // namespace weft::engine::rolling
