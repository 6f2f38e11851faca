#include "rolling/cuts.h"

#include <algorithm>

namespace weft::engine::rolling {
namespace {

// Larger states are worth it, up to this factor, if no op is left outside the loop for them.
constexpr double kSlack = 1.5;

}  // namespace

std::optional<std::int64_t> inner_distance(const Trace& trace, const Candidate& candidate, std::int64_t position,
                                           std::size_t operand) {
  const std::int64_t source = trace.position(trace.operands(position)[operand]);
  const std::int64_t next = trace.position(trace.operands(position + candidate.period)[operand]);
  const bool is_near = position - source <= std::min(kLongestLag, candidate.count() / 2) * candidate.period;
  if (source == Trace::kNoOp || next != source + candidate.period || !is_near) return std::nullopt;
  return position - source;
}

std::vector<std::int64_t> find_cuts(const Trace& trace, const Candidate& candidate, std::int64_t from) {
  const auto period = static_cast<std::size_t>(candidate.period);
  const auto column_of = [&](std::int64_t position) {
    return static_cast<std::size_t>(position - from - floor_div(position - from, candidate.period) * candidate.period);
  };
  std::vector<std::int64_t> lives(period);
  for (std::int64_t position = from; position < from + candidate.period; ++position) {
    for (std::size_t i = 0; i < trace[position].inputs.size(); ++i) {
      const std::int64_t distance = inner_distance(trace, candidate, position, i).value_or(0);
      std::int64_t& life = lives[column_of(position - distance)];
      life = std::max(life, distance);
    }
  }
  // The values that cross before each column, first as differences between neighbours.
  std::vector<double> counts(period + 1);
  std::vector<double> bytes(period + 1);
  for (std::size_t column = 0; column < period; ++column) {
    const Node& node = trace[from + static_cast<std::int64_t>(column)];
    const auto add_from = [&](std::size_t cut, double times) {
      counts[cut] += times * (has_several_results(node) ? static_cast<double>(kMaxPeriod) : 1);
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
  std::vector<std::int64_t> cuts;
  for (const std::size_t cut : {column_of(candidate.stretch.begin), column_of(candidate.stretch.end), best}) {
    const std::int64_t position = from + static_cast<std::int64_t>(cut);
    if (counts[cut] > counts[best] || bytes[cut] > kSlack * bytes[best]) continue;
    if (std::ranges::count(cuts, position) == 0) cuts.push_back(position);
  }
  return cuts;
}

}  // namespace weft::engine::rolling
