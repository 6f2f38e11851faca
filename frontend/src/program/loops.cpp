#include "program/loops.h"

#include <engine/check.h>
#include <frontend/python_ops.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace weft::frontend {
namespace {

class ExpansionCounter {
 public:
  ExpansionCounter(const Statement& loop, const Expression::Resolver& resolve, std::int64_t budget)
      : resolve_(resolve), budget_(budget) {
    for_each_statement(loop.body, [&](const Statement& statement) {
      if (!statement.is_loop()) computed_.insert(statement.ids.begin(), statement.ids.end());
    });
  }

  void count(const Statement& loop, const Range& range) {
    budget_ -= range.count * (std::ssize(loop.body) + 1);
    if (budget_ < 0) refuse_expansion();
    if (std::ranges::none_of(loop.body, &Statement::is_loop)) return;
    for (std::int64_t round = 0; round < range.count; ++round) {
      counters_[loop.ids[0]] = range[round];
      for (const Statement& inner : loop.body) {
        if (!inner.is_loop()) continue;
        if (const std::optional<List> bounds = bounds_of(inner)) {
          count(inner, Range(*bounds));
        } else {
          for_each_statement({&inner, 1}, [&](const Statement& skipped) { forget(skipped); });
        }
      }
    }
  }

 private:
  void forget(const Statement& statement) { computed_.insert(statement.ids.begin(), statement.ids.end()); }

  std::optional<List> bounds_of(const Statement& loop) {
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
    } catch (const Error&) {
      // The run itself reports this, with the node and the round.
      return std::nullopt;
    }
    if (bounds.size() == 3 && to_integer(bounds[2]) == 0) return std::nullopt;
    return bounds;
  }

  const Expression::Resolver& resolve_;
  std::int64_t budget_;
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
  if (rounds > kMaxNodes) refuse_expansion();
  count = static_cast<std::int64_t>(rounds);
}

std::int64_t Range::operator[](std::int64_t round) const {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(start) +
                                   static_cast<std::uint64_t>(step) * static_cast<std::uint64_t>(round));
}

void refuse_expansion() { fail("with its loops unrolled, the graph passes the limit of {} nodes", kMaxNodes); }

void check_expansion(const Statement& loop, const Range& range, const Expression::Resolver& resolve,
                     std::int64_t budget) {
  ExpansionCounter(loop, resolve, budget).count(loop, range);
}

}  // namespace weft::frontend
