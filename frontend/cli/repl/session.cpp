#include "repl/session.h"

#include <engine/check.h>
#include <engine/indexed_graph.h>
#include <engine/traits.h>
#include <fmt/format.h>
#include <frontend/python_ops.h>
#include <frontend/side_writes.h>
#include <frontend/suggest.h>
#include <frontend/tensor_access.h>
#include <runtime/evaluate.h>
#include <weft/functions.h>

#include <algorithm>
#include <iostream>

#include "repl/emitter.h"
#include "repl/terminal.h"

namespace weft::cli {
namespace {

using frontend::List;
using frontend::Statement;
using frontend::Value;

/// Plays entries for the first time, with their effects.
class LivePlayer final : public Player {
 public:
  using Player::Player;

 private:
  Value execute(const Statement& statement) override {
    throw_if_interrupted();
    if (statement.op == "print") print(statement);
    if (statement.op == "manual_seed") seed(std::get<List>(value_of(statement.arguments[0])));
    Value result = Player::execute(statement);
    if (statement.op == "show" && !std::holds_alternative<std::monostate>(result)) std::cout << repr(result) + '\n';
    return result;
  }

  void print(const Statement& statement) const {
    std::vector<std::string> parts;
    for (const frontend::Argument& argument : statement.arguments) {
      const Value value = value_of(argument);
      parts.push_back(std::holds_alternative<std::string>(value) ? std::get<std::string>(value) : repr(value));
    }
    std::cout << fmt::format("{}\n", fmt::join(parts, " "));
  }

  static void seed(const List& arguments) {
    if (arguments.size() != 1) fail("manual_seed takes one integer");
    manual_seed(static_cast<std::uint64_t>(frontend::to_integer(arguments[0])));
  }
};

/// Evaluates each result at once, so that a fault is raised by the statement that has it.
class EagerPlayer final : public Player {
 public:
  using Player::Player;
  bool is_eager = false;

 private:
  Value execute(const Statement& statement) override {
    Value result = Player::execute(statement);
    if (is_eager) eval(frontend::tensors_in(result));
    return result;
  }
};

History entries_of(std::vector<Statement> statements) {
  History entries;
  for (Statement& statement : statements) entries.push_back({std::move(statement)});
  return entries;
}

/// Otherwise a bad index would raise its error lines later, and leave a tensor that can never be read again.
bool must_not_wait(const Tensor& tensor) {
  // Searching an ever longer graph after each line would make a long script slow.
  constexpr std::size_t kLongestSearch = 1000;
  const engine::Output root{frontend::node_of(tensor)};
  const engine::IndexedGraph graph(runtime::capture({&root, 1}).graph);
  return graph.size() > kLongestSearch ||
         std::ranges::any_of(graph.nodes(), [](const engine::NodePtr& node) { return can_fault(*node); });
}

void evaluate_what_can_fault(const History& entries, const frontend::Interpreter::Variables& variables, Device device) {
  std::set<std::string> touched;
  for (const Entry& entry : entries) {
    frontend::for_each_statement({&entry.statement, 1}, [&](const Statement& statement) {
      touched.insert(statement.ids.begin(), statement.ids.end());
      if (writes_in_place(statement) || has_side_writes(statement))
        statement.for_each_name_read([&](std::string_view name) { touched.emplace(name); });
    });
  }
  std::vector<Tensor> doubtful;
  for (const auto& [name, value] : variables) {
    if (touched.contains(name))
      std::ranges::copy_if(frontend::tensors_in(value), std::back_inserter(doubtful), must_not_wait);
  }
  eval(doubtful);
  synchronize(device);
}

}  // namespace

void Session::run(std::string_view source, std::size_t begin) {
  Functions functions = functions_;
  commit(entries_of(Compiler(variables_, functions).run(parse(source, begin))));
  functions_ = std::move(functions);
}

void Session::load(const NamedTensors& tensors) {
  History entries;
  for (const auto& [name, tensor] : tensors) entries.push_back({{.op = "load", .ids = {name}}, {tensor}});
  commit(std::move(entries));
}

void Session::commit(History entries) {
  LivePlayer player(device_);
  player.variables = variables_;
  try {
    player.play(entries);
    std::erase_if(player.variables, [](const auto& variable) { return is_temporary(variable.first); });
    evaluate_what_can_fault(entries, player.variables, device_);
  } catch (const frontend::StatementError& error) {
    undo_writes(entries);
    if (error.is_fault) blame_fault(entries);
    throw;
  } catch (const engine::FaultError&) {
    undo_writes(entries);
    blame_fault(entries);
    throw;
  } catch (...) {
    undo_writes(entries);
    throw;
  }
  variables_ = std::move(player.variables);
  std::ranges::move(entries, std::back_inserter(history_));
}

void Session::undo_writes(const History& entries) {
  bool wrote = false;
  for (const Entry& entry : entries) {
    frontend::for_each_statement({&entry.statement, 1}, [&](const Statement& one) {
      wrote = wrote || writes_in_place(one) || has_side_writes(one);
    });
  }
  if (!wrote) return;
  Player player(device_);
  player.play(history_);
  variables_ = std::move(player.variables);
  std::erase_if(variables_, [](const auto& variable) { return is_temporary(variable.first); });
}

void Session::blame_fault(History& entries) {
  EagerPlayer player(Device::reference());
  player.play(history_);
  player.is_eager = true;
  player.play(entries);
}

std::function<Builder(Device)> Session::recipe(std::string_view source, std::size_t begin) const {
  const std::vector<Stmt> parsed = parse(source, begin);
  if (parsed.size() != 1 || parsed[0].kind != Stmt::Kind::Expression) {
    throw SourceError(begin, "expected one expression, such as a tensor's name");
  }
  Functions functions = functions_;
  History added = entries_of(Compiler(variables_, functions).run(parsed));
  if (added.empty() || added.back().statement.op != "show") throw SourceError(begin, "this gives no tensor");
  History all = history_;
  std::ranges::move(added, std::back_inserter(all));
  const auto needed = std::make_shared<History>(dependencies(std::move(all), {"_"}, {}, device_).entries);
  return [needed](Device device) -> Builder {
    return [needed, device] {
      Player player(device);
      player.play(*needed);
      const Value& result = player.variables.at("_");
      std::vector<Tensor> tensors = frontend::tensors_in(result);
      if (tensors.empty()) fail("expected a tensor, but got {}", frontend::describe(result));
      return tensors;
    };
  };
}

const Tensor& Session::tensor(const std::string& name) const {
  const auto found = variables_.find(name);
  if (found == variables_.end()) {
    std::vector<std::string_view> names;
    for (const auto& [known, value] : variables_) names.emplace_back(known);
    fail("'{}' is not defined{}", name, frontend::suggestion(name, names));
  }
  if (!std::holds_alternative<Tensor>(found->second))
    fail("'{}' is {}, not a tensor", name, frontend::describe(found->second));
  return std::get<Tensor>(found->second);
}

std::string repr(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return to_string(*tensor);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  if (const auto* text = std::get_if<std::string>(&value)) return "'" + *text + "'";
  if (const auto* dtype = std::get_if<DType>(&value)) return fmt::format("torch.{}", name_of(*dtype));
  if (const auto* real = std::get_if<double>(&value)) {
    const std::string digits = fmt::to_string(*real);
    return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
  }
  if (!std::holds_alternative<List>(value)) return "None";
  std::vector<std::string> items;
  for (const Value& item : std::get<List>(value)) items.push_back(repr(item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace weft::cli
