#include "rolling/candidates.h"

#include <engine/traits.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "rolling/windows.h"

namespace weft::engine::rolling {
namespace {

// An inner loop of fewer steps is better left unrolled, in the body of the loop around it.
constexpr std::int64_t kLongLoop = 32;

class Wiring {
 public:
  Wiring(const Trace& trace, const Candidate& whole) : trace_(trace), whole_(whole) {}

  /// Takes the repetitions in order.
  std::uint64_t of_repetition(std::int64_t begin) {
    std::uint64_t hash = 0;
    std::size_t place = 0;
    for (std::int64_t position = begin; position < begin + whole_.period; ++position) {
      hash = mixed(hash, whole_.is_large_and_kept(trace_, position));
      for (const NodeId operand : trace_.operands(position)) hash = mixed(hash, of_operand(position, place++, operand));
      const auto* pieces = trace_[position].as<Piecewise>();
      if (pieces == nullptr || whole_.is_loose) continue;
      for (const Placement& at : pieces->placements) hash = mixed(hash, at.starts);
    }
    trace_.effort += static_cast<std::int64_t>(place);
    return hash;
  }

 private:
  struct Read {
    std::int64_t position;
    const Node* window;
  };

  [[nodiscard]] std::uint64_t of_move(const Node& from, const Node& to) const {
    return !whole_.is_loose && same_pattern(from, to) ? mixed(1, shift_between(from, to)) : 0;
  }

  std::uint64_t of_operand(std::int64_t position, std::size_t place, NodeId operand) {
    const Node& window = trace_.graph[operand];
    if (is_uniform(window)) return 0;
    if (place >= previous_.size()) previous_.resize(place + 1, &window);
    const Node& previous = *std::exchange(previous_[place], &window);
    const auto [entry, is_new] = last_reads_.try_emplace(mixed(source_hash(window), place), position, &window);
    const Read last = std::exchange(entry->second, {position, &window});
    if (!is_new) return mixed(of_move(*last.window, window), position - last.position);
    const std::int64_t distance = position - trace_.position(operand);
    const bool is_near = trace_.position(operand) >= whole_.begin && distance <= (kLongestLag + 1) * whole_.period;
    return is_near ? mixed(of_move(previous, window), -distance) : 1;
  }

  const Trace& trace_;
  const Candidate& whole_;
  /// For each place of an operand in a repetition: what it was last time, and when it last read each source.
  std::vector<const Node*> previous_;
  std::unordered_map<std::uint64_t, Read> last_reads_;
};

/// Returns how many repetitions the new candidates have.
std::int64_t add_candidates(const Trace& trace, const Candidate& whole, std::vector<Candidate>& candidates) {
  Wiring wiring(trace, whole);
  std::vector<std::uint64_t> hashes(static_cast<std::size_t>(whole.count()));
  for (std::size_t i = 0; i < hashes.size(); ++i) {
    hashes[i] = wiring.of_repetition(whole.begin + static_cast<std::int64_t>(i) * whole.period);
  }
  std::int64_t covered = 0;
  for (const auto& [begin, end, period] : find_repeats(hashes, trace.effort)) {
    if (period * whole.period > kMaxPeriod) continue;
    const Repeat part{whole.begin + begin * whole.period, whole.begin + end * whole.period, period * whole.period};
    candidates.push_back({part, whole.stretch, whole.is_loose});
    covered += end - begin;
  }
  return covered;
}

}  // namespace

bool Candidate::is_large_and_kept(const Trace& trace, std::int64_t position) const {
  return trace.last_reader(position) >= stretch.end && is_large(trace[position], stretch.count());
}

std::vector<Candidate> find_candidates(const Trace& trace) {
  std::vector<Candidate> candidates;
  for (const Repeat& stretch : find_repeats(trace.tokens(), trace.effort)) {
    if (stretch.count() < kMinSteps) continue;
    if (2 * add_candidates(trace, {stretch, stretch}, candidates) >= stretch.count()) continue;
    add_candidates(trace, {stretch, stretch, true}, candidates);
  }
  std::ranges::sort(candidates, {}, [](const Candidate& x) {
    return std::tuple(x.count() < kLongLoop, x.end, x.period, x.is_loose, x.begin);
  });
  return candidates;
}

}  // namespace weft::engine::rolling
