#include "program/loops.h"

#include <engine/check.h>
#include <frontend/python_ops.h>

#include <algorithm>
#include <unordered_map>

#include "program/rolling/loop_names.h"

namespace weft::frontend {
namespace {

class ExpansionCounter {
 public:
  ExpansionCounter(const Statement& loop, const Expression::Resolver& resolve, std::int64_t budget,
                   const std::unordered_set<const Statement*>& unrolled)
      : resolve_(resolve), budget_(budget), unrolled_(unrolled) {
    for_each_statement(loop.body, [&](const Statement& statement) {
      if (!statement.is_loop()) computed_.insert(statement.ids.begin(), statement.ids.end());
    });
  }

  bool fits(const Statement& loop, const Range& range) {
    if (range.count > budget_) return false;
    budget_ -= range.count * (std::ssize(loop.body) + 1);
    if (budget_ < 0) return false;
    if (std::ranges::none_of(loop.body, &Statement::is_loop)) return true;
    for (std::int64_t round = 0; round < range.count; ++round) {
      counters_[loop.ids[0]] = range[round];
      for (const Statement& inner : loop.body) {
        if (!inner.is_loop()) continue;
        if (std::optional<Range> rounds = range_of(inner)) {
          const bool may_roll = inner.names && inner.names->obstacle.empty() && !unrolled_.contains(&inner) &&
                                rounds->count >= kFewestRolledRounds;
          if (may_roll) rounds->count = 1;
          if (!fits(inner, *rounds)) return false;
        } else {
          for_each_statement({&inner, 1}, [&](const Statement& skipped) { forget(skipped); });
        }
      }
    }
    return true;
  }

 private:
  void forget(const Statement& statement) { computed_.insert(statement.ids.begin(), statement.ids.end()); }

  std::optional<Range> range_of(const Statement& loop) {
    bool known = true;
    loop.for_each_name_read([&](std::string_view name) { known = known && !computed_.contains(name); });
    if (!known) return std::nullopt;
    const auto resolve = [&](std::string_view name) {
      const auto counter = counters_.find(name);
      return counter != counters_.end() ? Value(counter->second) : resolve_(name);
    };
    List bounds;
    try {
      for (const Argument& argument : loop.arguments) {
        const auto* expression = std::get_if<Expression>(&argument);
        const auto* literal = std::get_if<Value>(&argument);
        if (expression == nullptr && literal == nullptr) return std::nullopt;
        bounds.emplace_back(to_integer(literal != nullptr ? *literal : expression->evaluate(resolve)));
      }
      return Range(bounds);
    } catch (const Error&) {
      // The run itself reports this, with the node and the round.
      return std::nullopt;
    }
  }

  const Expression::Resolver& resolve_;
  std::int64_t budget_;
  const std::unordered_set<const Statement*>& unrolled_;
  std::unordered_set<std::string_view> computed_;
  std::unordered_map<std::string_view, std::int64_t> counters_;
};

}  // namespace

Range::Range(std::span<const Value> arguments) {
  if (arguments.empty() || arguments.size() > 3) fail("range takes one to three values, but got {}", arguments.size());
  if (arguments.size() > 1) start = to_integer(arguments[0]);
  const std::int64_t stop = to_integer(arguments[arguments.size() > 1 ? 1 : 0]);
  if (arguments.size() == 3) step = to_integer(arguments[2]);
  if (step == 0) fail("the step of a range must not be 0");
  if (step > 0 ? stop <= start : stop >= start) return;
  // Unsigned, because the distance between two 64-bit integers may need all 64 bits.
  const auto distance = [](std::uint64_t low, std::uint64_t high) { return high - low; };
  const std::uint64_t rounds = step > 0 ? (distance(start, stop) - 1) / distance(0, step) + 1
                                        : (distance(stop, start) - 1) / distance(step, 0) + 1;
  if (rounds > std::uint64_t{1} << 56) fail("the range has {} values, and the limit is 2^56", rounds);
  count = static_cast<std::int64_t>(rounds);
}

std::int64_t Range::operator[](std::int64_t round) const {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(start) +
                                   static_cast<std::uint64_t>(step) * static_cast<std::uint64_t>(round));
}

Range slice_of_list(std::int64_t size, const Value& start, const Value& end, const Value& step) {
  const auto is_none = [](const Value& bound) { return std::holds_alternative<std::monostate>(bound); };
  const std::int64_t stride = is_none(step) ? 1 : to_integer(step);
  const std::int64_t lowest = stride > 0 ? 0 : -1;
  const auto clamped = [&](const Value& bound, bool is_high) {
    if (is_none(bound)) return is_high ? lowest + size : lowest;
    const std::int64_t position = to_integer(bound);
    return std::clamp(position < 0 ? position + size : position, lowest, lowest + size);
  };
  return Range(List{clamped(start, stride < 0), clamped(end, stride > 0), stride});
}

Rounds Rounds::after(std::int64_t count) const {
  Rounds rest = *this;
  rest.range.start = range[count];
  rest.range.count -= count;
  return rest;
}

bool expands_past(std::int64_t budget, const Statement& loop, const Range& range, const Expression::Resolver& resolve,
                  const std::unordered_set<const Statement*>& unrolled) {
  return !ExpansionCounter(loop, resolve, budget, unrolled).fits(loop, range);
}

}  // namespace weft::frontend
