// Makes a loop of a graph file the engine's loop, by running its body once, on a round that stands for all.
#include <engine/check.h>
#include <engine/ops.h>
#include <engine/shape.h>
#include <frontend/interpreter.h>

#include <algorithm>
#include <utility>

#include "program/loops.h"
#include "program/rolling/carried.h"
#include "program/rolling/symbolic_calls.h"

namespace weft::frontend {
namespace {

/// A loop's first rounds may differ from the rest, as when a state's dtype settles. So it is tried again after each.
constexpr int kMaxTries = 4;
/// A try that fails passes over at most this many rounds that are like its own.
constexpr std::int64_t kLongestStart = 1 << 14;
/// What a try costs beside its nodes, in nodes.
constexpr std::int64_t kCostOfTry = 16;

/// Gives a variable another value until the end of the scope.
template <class T>
class Replacement {
 public:
  Replacement(T& variable, T value) : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() { variable_ = std::move(saved_); }

 private:
  T& variable_;
  T saved_;
};

double elements_in(const Value& value) {
  double count = 0;
  for_each_tensor(value, [&](const Tensor& x) { count += static_cast<double>(x.numel()); });
  return count;
}

}  // namespace

/// Returns why the rounds that it leaves must be unrolled.
std::string Interpreter::roll_what_can_be(const Statement& loop, const LoopNames& names, Rounds& rounds) {
  if (!names.obstacle.empty()) return names.obstacle;
  for (int tries = 0; rounds.range.count > 1;) {
    const Rolled rolled = try_to_roll(loop, names, rounds);
    tries = rolled.rounds > 0 ? 0 : tries + 1;
    if (tries == kMaxTries || rolled.is_hopeless) return rolled.obstacle;
    rounds = rounds.after(rolled.rounds);
    run_rounds(loop, rounds, rolled.tail);
  }
  return "";
}

Interpreter::Rolled Interpreter::try_to_roll(const Statement& loop, const LoopNames& names, const Rounds& rounds) {
  for (const std::string& name : names.locals) variables.erase(name);
  const std::size_t depth = frames_.size();
  const std::int64_t nodes_before = nodes_run_;
  if (round_ == nullptr) nodes_before_round_ = nodes_run_;
  const auto undo = [&] {
    frames_.resize(depth);
    nodes_wasted_ += std::exchange(nodes_run_, nodes_before) - nodes_before + kCostOfTry;
  };
  for (Guess guess;;) {
    bool has_changed_tensors = false;
    try {
      return roll(loop, names, rounds, guess, has_changed_tensors);
    } catch (const Retry& retry) {
      if (retry.guess != &guess) throw;
      undo();
    } catch (const engine::FaultError&) {
      throw;
    } catch (const Error& error) {
      const bool is_too_long = dynamic_cast<const RoundTooLong*>(&error) != nullptr;
      if (has_changed_tensors || (is_too_long && round_ != nullptr)) throw;
      std::string obstacle = frames_.size() > depth && !is_too_long ? located(error).what() : error.what();
      undo();
      // Where a test of an index changes its answer soon, as at the start of a trailing window, all may be well after
      // it.
      const std::int64_t alike = std::min(guess.steps, rounds.range.count / guess.block) * guess.block;
      const bool changes_soon = alike > 0 && alike < std::min(rounds.range.count / 2, kLongestStart);
      return {.tail = changes_soon ? alike : 1, .obstacle = std::move(obstacle), .is_hopeless = is_too_long};
    }
  }
}

Interpreter::Rolled Interpreter::roll(const Statement& loop, const LoopNames& names, const Rounds& rounds, Guess& guess,
                                      bool& has_changed_tensors) {
  guess.steps = std::min(guess.steps, rounds.range.count / guess.block);
  const std::int64_t count = guess.steps * guess.block;
  if (guess.steps < 2) fail("an index wraps around or passes an end in the next round");
  Round round(round_, guess, rounds.range.step < 0, device_);
  CarriedValues carried(round, names, variables);
  Variables after;
  {
    const Replacement<Round*> open(round_, &round);
    const Replacement<Variables> scope(variables, carried.seen());
    for (const auto& [name, value] : variables) for_each_tensor(value, [&](const Tensor&) { ++nodes_run_; });
    run_step(loop, names, rounds, guess.block);
    after = std::move(variables);
  }
  if (const std::int64_t most = round.independent_steps; most < round.steps) {
    // Three blocks leave two steps, whatever must run plainly after them.
    guess = round.steps / most < 3 ? Guess{most, guess.block} : Guess{.block = guess.block * most};
    round.retry();
  }
  const std::int64_t tail = carried.leave(after, count == rounds.range.count);
  if (count > rounds.range.count - tail) {
    guess.steps = (rounds.range.count - tail) / guess.block;
    round.retry();
  }
  const OpenLoop::Results results = round.close();
  try {
    std::vector<Tensor> all = results.last_states;
    all.insert(all.end(), results.outputs.begin(), results.outputs.end());
    inspect_rolled(round.steps, all);
  } catch (const engine::FaultError&) {
    // Halving ends at the round that faults, which then runs plainly.
    guess.steps /= 2;
    round.retry();
  }
  has_changed_tensors = true;
  for (auto& [name, value] : carried.commit(results)) {
    has_long_lists_ = has_long_lists_ || symbol_in(value) != nullptr;
    variables[name] = std::move(value);
  }
  variables[loop.ids[0]] = value_of_linear(rounds.at(count - 1));
  if (round_ != nullptr) round_->work += round.work * static_cast<double>(round.steps);
  return {count, tail};
}

void Interpreter::run_step(const Statement& loop, const LoopNames& names, const Rounds& rounds, std::int64_t block) {
  Rounds step = rounds;
  step.range.count = block;
  step.shift = round_->counting(rounds.shift, checked_mul(rounds.range.step, block));
  if (block > 1) {
    LoopNames in_block = names;
    in_block.read_later = names.carried;
    in_block.is_followed_by_writes = true;
    if (const std::string obstacle = roll_what_can_be(loop, in_block, step); !obstacle.empty()) fail("{}", obstacle);
  }
  run_rounds(loop, step, step.range.count);
}

Value Interpreter::execute_in_round(const Statement& statement) {
  statement.for_each_name_read([&](std::string_view name) { round_->check_is_current(lookup(name)); });
  Value result = execute(statement);
  const std::string& op = statement.op;
  if (op == "setitem" || op.starts_with("scatter")) {
    // Unrolled, these touch only what they write.
    const Arguments& arguments = statement.arguments;
    if (arguments.size() > 2) round_->work += elements_in(symbolic_value(arguments[2], resolver(), round_));
  } else if (op != "clone" && op != "contiguous") {
    for_each_tensor(result, [&](const Tensor& x) {
      const bool is_written = op.ends_with('_') || op == "py.update";
      if (is_written || round_->role_of(x) == Round::Role::Fresh) round_->work += static_cast<double>(x.numel());
    });
  }
  return result;
}

}  // namespace weft::frontend
