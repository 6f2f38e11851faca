#include "repl/history.h"

#include <engine/check.h>
#include <frontend/python_ops.h>
#include <frontend/side_writes.h>
#include <frontend/tensor_access.h>

#include <algorithm>

namespace weft::cli {
namespace {

using frontend::Statement;
using frontend::Value;

/// The same value, in a tensor that writes to the original do not reach.
Tensor snapshot(const Tensor& tensor, Device device) {
  return frontend::make_tensor(frontend::node_of(tensor.to(device)), tensor.dtype(), device);
}

bool may_alias_arguments(const Statement& statement, const Value& result) {
  if (!std::holds_alternative<Tensor>(result))
    return std::holds_alternative<frontend::List>(result) && statement.op != "size";
  if (writes_in_place(statement) || statement.op == "to" || statement.op == "contiguous" || statement.op == "dropout")
    return true;
  const auto ops = frontend::all_ops();
  const auto op = std::ranges::find(ops, statement.op, &frontend::OpInfo::name);
  return op == ops.end() || op->family == "view";
}

/// Notes, as it plays, which earlier entries each entry needs.
class Tracer final : public Player {
 public:
  using Player::Player;

  void trace(Entry& entry, bool is_input) {
    needs.emplace_back();
    is_input_ = is_input;
    frontend::for_each_statement({&entry.statement, 1}, [&](const Statement& loop) {
      if (loop.is_loop()) loop.for_each_name_read([&](std::string_view name) { read(name); });
      if (loop.is_loop()) bindings_[loop.ids[0]] = {now(), {}};
    });
    play(entry);
    if (is_input) needs.back().clear();
  }

  /// Makes the present entry need the name's value, and returns the memories that this value shows.
  std::set<std::size_t> read(std::string_view name) {
    const auto binding = bindings_.find(name);
    if (binding == bindings_.end()) return {};
    needs.back().insert(binding->second.entry);
    for (const std::size_t memory : binding->second.memories) needs.back().insert(last_writers_[memory]);
    return binding->second.memories;
  }

  std::vector<std::set<std::size_t>> needs;

 private:
  struct Binding {
    std::size_t entry = 0;
    std::set<std::size_t> memories;
  };

  [[nodiscard]] std::size_t now() const { return needs.size() - 1; }

  Value execute(const Statement& statement) override {
    Value result = Player::execute(statement);
    std::set<std::size_t> memories;
    statement.for_each_name_read([&](std::string_view name) { memories.merge(read(name)); });
    if (has_side_writes(statement)) {
      for (const std::size_t memory : memories) last_writers_[memory] = now();
    }
    if (writes_in_place(statement)) memories = write(statement);
    if (is_input_ || !may_alias_arguments(statement, result)) memories.clear();
    // Even an op that may alias, such as reshape, may make new memory.
    if (!writes_in_place(statement) || is_input_) {
      memories.insert(last_writers_.size());
      last_writers_.push_back(now());
    }
    for (const std::string& id : statement.ids) bindings_[id] = {now(), memories};
    return result;
  }

  std::set<std::size_t> write(const Statement& statement) {
    const auto out =
        std::ranges::find_if(statement.keywords, [](const auto& keyword) { return keyword.first == "out"; });
    std::set<std::size_t> memories;
    const auto add_memories = [&](std::string_view name) { memories.merge(read(name)); };
    if (out != statement.keywords.end()) {
      out->second.for_each_name(add_memories);
    } else if (!statement.arguments.empty()) {
      statement.arguments[0].for_each_name(add_memories);
    }
    for (const std::size_t memory : memories) last_writers_[memory] = now();
    return memories;
  }

  std::map<std::string, Binding, std::less<>> bindings_;
  std::vector<std::size_t> last_writers_;
  bool is_input_ = false;
};

std::size_t last_assignment(const History& history, const std::string& name) {
  for (std::size_t i = history.size(); i-- > 0;) {
    const Statement& statement = history[i].statement;
    bool assigns = false;
    frontend::for_each_statement({&statement, 1}, [&](const Statement& inner) {
      assigns = assigns || (std::ranges::count(inner.ids, name) > 0 && !writes_in_place(inner));
    });
    if (!assigns) continue;
    if (statement.is_loop() || statement.unpacks)
      fail("'{}' comes from a loop or an unpacking, so it cannot be an input", name);
    return i;
  }
  fail("'{}' is not defined", name);
}

}  // namespace

bool is_source(const Statement& statement) {
  return statement.op.starts_with("rand") || statement.op == "bernoulli" || statement.op == "multinomial" ||
         statement.op == "load";
}

bool writes_in_place(const Statement& statement) {
  return statement.op.ends_with('_') || statement.op == "setitem" || statement.op == "py.update" ||
         std::ranges::any_of(statement.keywords, [](const auto& keyword) { return keyword.first == "out"; });
}

void Player::play(Entry& entry) {
  sources_ = &entry.sources;
  sources_used_ = 0;
  run({&entry.statement, 1});
}

void Player::play(History& history) {
  for (Entry& entry : history) play(entry);
}

Value Player::execute(const Statement& statement) {
  if (statement.op == "print" || statement.op == "manual_seed") return {};
  if (statement.op == "show") return value_of(statement.arguments[0]);
  if (statement.op == "bernoulli_") {
    const Tensor target = std::get<Tensor>(Interpreter::execute(statement));
    if (sources_used_ == sources_->size()) sources_->push_back(target.clone().eval());
    return target.copy_((*sources_)[sources_used_++]);
  }
  if (!is_source(statement)) return Interpreter::execute(statement);
  if (sources_used_ == sources_->size()) sources_->push_back(std::get<Tensor>(Interpreter::execute(statement)).eval());
  return snapshot((*sources_)[sources_used_++], device());
}

Dependencies dependencies(History history, const std::vector<std::string>& outputs, const std::set<std::string>& inputs,
                          Device device) {
  std::map<std::size_t, Value> given;
  for (const std::string& name : inputs) given[last_assignment(history, name)];
  Tracer tracer(device);
  for (std::size_t i = 0; i < history.size(); ++i) {
    tracer.trace(history[i], given.contains(i));
    if (given.contains(i)) given[i] = tracer.variables.at(history[i].statement.ids[0]);
  }
  tracer.needs.emplace_back();
  for (const std::string& name : outputs) tracer.read(name);

  std::set<std::size_t> needed = tracer.needs.back();
  for (std::size_t i = history.size(); i-- > 0;) {
    if (needed.contains(i)) needed.merge(tracer.needs[i]);
  }
  Dependencies result;
  for (std::size_t i = 0; i < history.size(); ++i) {
    if (given.contains(i)) result.inputs[result.entries.size()] = given[i];
    if (given.contains(i) || needed.contains(i)) result.entries.push_back(std::move(history[i]));
  }
  return result;
}

}  // namespace weft::cli
