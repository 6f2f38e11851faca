#include <engine/check.h>
#include <engine/ops.h>
#include <fmt/format.h>
#include <frontend/interpreter.h>
#include <frontend/python_ops.h>
#include <frontend/suggest.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "program/loops.h"
#include "program/numbers.h"
#include "program/rolling/symbolic_calls.h"

namespace weft::frontend {
namespace {

/// Tries to roll may take this many nodes, and a few times as many as the run has needed so far.
constexpr std::int64_t kNodesForTries = 500'000;
constexpr std::int64_t kTriesForEachNode = 8;

/// The parts of an index between its colons.
List bounds_of(const Expression& index, const Expression::Resolver& resolve) {
  List bounds;
  std::istringstream text(index.text() + ":");
  for (std::string part; std::getline(text, part, ':');) {
    bounds.push_back(part.find_first_not_of(' ') == std::string::npos ? Value() : Expression(part).evaluate(resolve));
  }
  return bounds;
}

/// `list[index]`, for an integer or a slice.
Value list_item(const List& list, const Expression& index, const Expression::Resolver& resolve) {
  if (index.text().find(',') != std::string::npos) fail("a list takes one integer or one slice as its index");
  List bounds = bounds_of(index, resolve);
  const std::int64_t size = std::ssize(list);
  if (bounds.size() == 1) {
    const std::int64_t position = to_integer(bounds[0]);
    if (position < -size || position >= size) fail("index {} is out of range for a list of {}", position, size);
    return list[static_cast<std::size_t>(position < 0 ? position + size : position)];
  }
  bounds.resize(3);
  const Range range = slice_of_list(size, bounds[0], bounds[1], bounds[2]);
  List items;
  for (std::int64_t i = 0; i < range.count; ++i) items.push_back(list[static_cast<std::size_t>(range[i])]);
  return items;
}

List parts_of(Value value) {
  if (auto* list = std::get_if<List>(&value)) return std::move(*list);
  fail("cannot unpack {} into several names", describe(value));
}

}  // namespace

StatementError::StatementError(const std::string& place, const Error& cause)
    : Error(place + ": " + cause.what()),
      is_fault(dynamic_cast<const engine::FaultError*>(&cause) != nullptr),
      is_past_limit(dynamic_cast<const TooManyNodes*>(&cause) != nullptr) {}

void Interpreter::run(std::span<const Statement> statements) {
  frames_.clear();
  nodes_run_ = 0;
  try {
    run_block(statements);
  } catch (const Error& error) {
    throw located(error);
  }
}

void Interpreter::run_block(std::span<const Statement> statements) {
  frames_.emplace_back();
  for (std::size_t position = 0; position < statements.size(); ++position) {
    const Statement& statement = statements[position];
    frames_.back() = {&statement, position};
    count_node();
    if (statement.is_loop()) {
      run_loop(statement);
    } else {
      bind(statement, round_ != nullptr ? execute_in_round(statement) : execute(statement));
    }
    for (const std::string& name : statement.expiring) variables.erase(name);
  }
  frames_.pop_back();
}

Rounds Interpreter::rounds_of(const Statement& loop) const {
  List bounds;
  for (const Argument& argument : loop.arguments) bounds.push_back(symbolic_value(argument, resolver(), round_));
  if (std::ranges::none_of(bounds, symbol_in<Symbol>)) return {Range(bounds)};
  const std::optional<Linear> start = linear_in(bounds[0]);
  const std::optional<Linear> stop = linear_in(bounds[bounds.size() > 1 ? 1 : 0]);
  if (bounds.size() == 1 || !start || !stop || !(*stop - *start).is_constant()) {
    fail("the number of its rounds changes with those of the loop around it");
  }
  bounds[0] = start->first;
  bounds[1] = stop->first;
  return {Range(bounds), *start - start->first};
}

void Interpreter::run_loop(const Statement& loop) {
  Rounds rounds = rounds_of(loop);
  frames_.back().rounds_left = &rounds;
  const bool is_long = loop.names && rounds.range.count >= kFewestRolledRounds;
  note_unrolled(is_long ? roll_what_can_be(loop, *loop.names, rounds) : "");
  run_rounds(loop, rounds, rounds.range.count);
}

/// Refuses at once what would pass the limit later.
void Interpreter::note_unrolled(const std::string& obstacle) {
  Frame& frame = frames_.back();
  const bool is_counted = std::ranges::any_of(frames_, &Frame::is_unrolled);
  frame.is_unrolled = true;
  if (obstacle.empty() && is_counted) return;
  if (!obstacle.empty() && round_ == nullptr) {
    why_unrolled_ = fmt::format("the loop over {} had to be unrolled: {}", frame.statement->ids[0], obstacle);
    if (unrolled_.insert(frame.statement).second) {
      // The loops around it were counted as if it would be rolled, and cannot be rolled themselves if it is too long.
      for (std::size_t i = expands_past(kNodesForTries, frame) ? 0 : frames_.size(); i < frames_.size(); ++i) {
        frames_[i].is_unrolled = true;
        unrolled_.insert(frames_[i].statement);
      }
      if (expands_past(nodes_left(), *std::ranges::find_if(frames_, &Frame::is_unrolled))) refuse_expansion();
    }
  }
  if (expands_past(nodes_left(), frame)) refuse_expansion();
}

void Interpreter::run_rounds(const Statement& loop, Rounds& rounds, std::int64_t count) {
  for (; count > 0; --count) {
    count_node();
    frames_.back().round = rounds.range.start;
    variables[loop.ids[0]] = value_of_linear(rounds.at(0));
    rounds = rounds.after(1);
    run_block(loop.body);
  }
}

bool Interpreter::expands_past(std::int64_t budget, const Frame& frame) const {
  return frontend::expands_past(budget, *frame.statement, frame.rounds_left->range, resolver(), unrolled_);
}

void Interpreter::count_node() {
  ++nodes_run_;
  if (nodes_left() < 0) refuse_expansion();
}

std::int64_t Interpreter::nodes_left() const {
  if (round_ == nullptr) return kMaxNodes - nodes_run_;
  const std::int64_t for_tries = kNodesForTries + kTriesForEachNode * nodes_before_round_ - nodes_wasted_;
  return std::min(kMaxNodes, nodes_before_round_ + std::min(kNodesForTries, for_tries)) - nodes_run_;
}

void Interpreter::refuse_expansion() const {
  if (round_ != nullptr) throw RoundTooLong();
  throw TooManyNodes(fmt::format(
      "with its loops unrolled, the graph passes the limit of {} nodes; {}", kMaxNodes,
      why_unrolled_.empty() ? fmt::format("a loop of fewer than {} rounds is always unrolled", kFewestRolledRounds)
                            : why_unrolled_));
}

Value Interpreter::execute(const Statement& statement) {
  if ((round_ != nullptr || has_long_lists_) && needs_symbols(statement, resolver(), round_)) {
    return call_with_symbols(statement, resolver(), round_, device_);
  }
  return statement.takes_index() ? index(statement) : call(statement);
}

Value Interpreter::call(const Statement& statement) const {
  List arguments;
  arguments.reserve(statement.arguments.size());
  for (const Argument& argument : statement.arguments) arguments.push_back(value_of(argument));
  Keywords keywords;
  for (const auto& [key, argument] : statement.keywords) keywords.emplace_back(key, value_of(argument));
  return call_program_op(statement.op, arguments, keywords, device_);
}

Value Interpreter::index(const Statement& statement) const {
  Value subject = value_of(statement.arguments[0]);
  const auto& index = std::get<Expression>(statement.arguments[1]);
  const bool reads = statement.op == "getitem";
  if (const auto* list = std::get_if<List>(&subject); list != nullptr && reads) {
    return list_item(*list, index, resolver());
  }
  const auto* tensor = std::get_if<Tensor>(&subject);
  if (tensor == nullptr) fail("{}: the subject must be a tensor, but is {}", statement.op, describe(subject));
  if (reads) return index.getitem(*tensor, resolver());
  index.setitem(*tensor, value_of(statement.arguments[2]), resolver());
  return subject;
}

void Interpreter::bind(const Statement& statement, Value result) {
  if (const auto* list = std::get_if<List>(&result)) checked_item_count(*list);
  if (!statement.unpacks) {
    if (!statement.ids.empty()) variables[statement.ids[0]] = std::move(result);
    return;
  }
  if (const auto* tensor = std::get_if<Tensor>(&result)) {
    if (tensor->dim() == 0 || std::cmp_not_equal(tensor->size(0), statement.ids.size())) {
      fail("there are {} names, but the result is {}", statement.ids.size(), describe(result));
    }
    const Refs rows = tensor->unbind();
    result = List(rows.begin(), rows.end());
  }
  List parts = parts_of(std::move(result));
  if (parts.size() != statement.ids.size()) {
    fail("there are {} names, but {} results", statement.ids.size(), parts.size());
  }
  for (std::size_t i = 0; i < parts.size(); ++i) variables[statement.ids[i]] = std::move(parts[i]);
}

Value Interpreter::value_of(const Argument& argument) const {
  if (const auto* literal = std::get_if<Value>(&argument)) return *literal;
  if (const auto* expression = std::get_if<Expression>(&argument)) return expression->evaluate(resolver());
  List items;
  for (const Argument& item : std::get<Arguments>(argument)) items.push_back(value_of(item));
  return items;
}

const Value& Interpreter::lookup(std::string_view name) const {
  if (const auto found = variables.find(std::string(name)); found != variables.end()) return found->second;
  std::vector<std::string_view> names;
  for (const auto& [known, value] : variables) names.emplace_back(known);
  fail("'{}' is not defined{}", name, suggestion(name, names));
}

Expression::Resolver Interpreter::resolver() const {
  return [this](std::string_view name) { return lookup(name); };
}

StatementError Interpreter::located(const Error& error) const {
  std::string path;
  std::vector<std::string> rounds;
  for (const Frame& frame : frames_) {
    path += fmt::format("{}[{}]", path.empty() ? "nodes" : ".body", frame.position);
    if (&frame != &frames_.back()) rounds.push_back(fmt::format("{} = {}", frame.statement->ids[0], frame.round));
  }
  const Statement& statement = *frames_.back().statement;
  std::vector<std::string> facts{"op " + statement.op};
  if (!statement.is_loop() && !statement.ids.empty()) {
    facts.insert(facts.begin(), fmt::format("id '{:.80}'", fmt::to_string(fmt::join(statement.ids, "', '"))));
  }
  facts.insert(facts.end(), rounds.begin(), rounds.end());
  return {fmt::format("{} ({})", path, fmt::join(facts, ", ")), error};
}

}  // namespace weft::frontend
