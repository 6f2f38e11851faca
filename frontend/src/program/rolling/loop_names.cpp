#include "program/rolling/loop_names.h"

#include <algorithm>
#include <unordered_set>

#include "program/rolling/symbols.h"

namespace weft::frontend {
namespace {

/// Whether the call may write to an operand beside giving its result: to running statistics, or for a max_norm.
bool has_side_writes(const Statement& call) {
  if (call.op == "batch_norm" || call.op == "instance_norm") return true;
  constexpr std::size_t kPositionOfMaxNorm = 3;
  return call.op.starts_with("embedding") &&
         (call.arguments.size() > kPositionOfMaxNorm ||
          std::ranges::any_of(call.keywords, [](const auto& keyword) { return keyword.first == "max_norm"; }));
}

using Names = std::unordered_set<std::string_view>;

const Argument* keyword_of(const Statement& call, std::string_view name) {
  const auto found = std::ranges::find(call.keywords, name, &std::pair<std::string, Argument>::first);
  return found != call.keywords.end() ? &found->second : nullptr;
}

bool passes_inplace(const Statement& call) {
  static const auto positions = [] {
    std::map<std::string_view, std::size_t> found;
    for (const OpInfo& op : all_ops()) {
      const auto parameters = op.forms[0].parameters;
      if (parameters.back().name == "inplace") found[op.name] = parameters.size() - 1;
    }
    return found;
  }();
  const auto found = positions.find(call.op);
  return found != positions.end() && (call.arguments.size() > found->second || keyword_of(call, "inplace") != nullptr);
}

bool may_write(const Statement& call) {
  return call.op.ends_with('_') || call.op == "setitem" || call.op == "py.update" ||
         keyword_of(call, "out") != nullptr || passes_inplace(call) || has_side_writes(call);
}

std::string obstacle_in(const Statement& call) {
  if (call.op == "grad" || call.op == "requires_grad_") return "its body calls " + call.op;
  for (const char* keyword : {"out", "requires_grad"}) {
    if (keyword_of(call, keyword) != nullptr) return "its body passes " + std::string(keyword) + " to " + call.op;
  }
  return "";
}

bool is_name(const Argument& argument, const std::string& name) {
  const auto* expression = std::get_if<Expression>(&argument);
  return expression != nullptr && expression->text() == "%" + name;
}

bool adds_to(const Statement& call, const std::string& name) {
  return (call.op == "add" || call.op == "py.update") && !call.arguments.empty() && is_name(call.arguments[0], name);
}

std::optional<Growth> growth_of(const Statement& call, const std::string& name) {
  const auto* parts =
      call.op == "cat" && !call.arguments.empty() ? std::get_if<Arguments>(&call.arguments[0]) : nullptr;
  if (parts == nullptr || is_name(parts->front(), name) == is_name(parts->back(), name)) return std::nullopt;
  const bool is_at_front = is_name(parts->back(), name);
  const Argument* dim = call.arguments.size() > 1 ? &call.arguments[1] : keyword_of(call, "dim");
  if (dim == nullptr) return Growth{0, is_at_front};
  const auto* literal = std::get_if<std::int64_t>(std::get_if<Value>(dim));
  return literal != nullptr ? std::optional(Growth{*literal, is_at_front}) : std::nullopt;
}

/// Adds the names that a round may read before it binds them, and returns those that it is sure to bind.
Names find_early_reads(const Statement& loop, std::set<std::string_view>& reads) {
  Names bound{loop.ids[0]};
  const auto read = [&](std::string_view name) {
    if (!bound.contains(name)) reads.insert(name);
  };
  for (const Statement& statement : loop.body) {
    statement.for_each_name_read(read);
    if (statement.is_loop()) {
      std::set<std::string_view> inner;
      find_early_reads(statement, inner);
      std::ranges::for_each(inner, read);
    } else {
      bound.insert(statement.ids.begin(), statement.ids.end());
    }
  }
  return bound;
}

void note_growth(const std::string& name, const std::vector<const Statement*>& binders, LoopNames& names) {
  if (std::ranges::any_of(binders, &Statement::unpacks)) return;
  if (std::ranges::all_of(binders, [&](const Statement* call) { return adds_to(*call, name); })) {
    names.added_to.insert(name);
  }
  const std::optional<Growth> growth = growth_of(*binders[0], name);
  if (growth && std::ranges::all_of(binders, [&](const Statement* call) { return growth_of(*call, name) == growth; })) {
    names.grown[name] = *growth;
  }
}

/// The names of the tensors that some `grad` differentiates by, and of the lists that they may come from.
Names find_differentiated(const std::vector<Statement>& statements) {
  Names names;
  const auto add = [&](std::string_view name) { names.insert(name); };
  std::vector<const Statement*> list_ops;
  for_each_statement(statements, [&](const Statement& call) {
    if (call.op == "py.value" || call.op == "getitem") list_ops.push_back(&call);
    if (call.op != "grad") return;
    const Argument* inputs = call.arguments.size() > 1 ? &call.arguments[1] : keyword_of(call, "inputs");
    if (inputs != nullptr) inputs->for_each_name(add);
  });
  for (auto call = list_ops.rbegin(); !names.empty() && call != list_ops.rend(); ++call) {
    if (std::ranges::any_of((*call)->ids, [&](const std::string& id) { return names.contains(id); })) {
      (*call)->for_each_name_read(add);
    }
  }
  return names;
}

/// What comes after a point in the program.
struct Future {
  Names live;
  bool writes = false;
  const Names& differentiated;
};

void note_block(std::vector<Statement>& block, Future future);

/// Takes `future` from after the loop to before it.
void note_loop(Statement& loop, Future& future) {
  auto names = std::make_shared<LoopNames>();
  names->is_followed_by_writes = future.writes;
  std::map<std::string_view, std::vector<const Statement*>> binders;
  for_each_statement(loop.body, [&](const Statement& statement) {
    for (const std::string& id : statement.ids) binders[id].push_back(&statement);
    future.writes = future.writes || may_write(statement);
    if (names->obstacle.empty()) names->obstacle = obstacle_in(statement);
  });

  std::set<std::string_view> inputs;
  const Names surely_bound = find_early_reads(loop, inputs);
  Future after_round{{}, future.writes, future.differentiated};
  for (const auto& [name, calls] : binders) {
    if (future.live.contains(name)) {
      names->read_later.emplace(name);
      if (!surely_bound.contains(name)) inputs.insert(name);
      if (future.differentiated.contains(name)) names->obstacle = "grad asks for '" + std::string(name) + "'";
    }
    if (future.live.contains(name) || inputs.contains(name)) after_round.live.insert(name);
    if (inputs.contains(name)) {
      note_growth(*names->carried.emplace(name).first, calls, *names);
    } else {
      names->locals.emplace_back(name);
    }
  }
  names->inputs = {inputs.begin(), inputs.end()};
  future.live.insert(inputs.begin(), inputs.end());
  note_block(loop.body, std::move(after_round));
  for (const Statement& inner : loop.body) {
    if (inner.is_loop()) names->depth = std::max(names->depth, inner.names->depth + 1);
  }
  if (names->depth > kMaxDepth) names->obstacle = "it nests more than " + std::to_string(kMaxDepth) + " loops deep";
  loop.names = std::move(names);
}

void note_block(std::vector<Statement>& block, Future future) {
  const auto first_loop = std::ranges::find_if(block, &Statement::is_loop);
  for (auto statement = block.end(); statement != first_loop;) {
    if ((--statement)->is_loop()) {
      note_loop(*statement, future);
    } else {
      for (const std::string& id : statement->ids) future.live.erase(id);
      future.writes = future.writes || may_write(*statement);
    }
    statement->for_each_name_read([&](std::string_view name) { future.live.insert(name); });
  }
}

}  // namespace

void note_loop_names(GraphProgram& program) {
  if (std::ranges::none_of(program.statements, &Statement::is_loop)) return;
  const Names differentiated = find_differentiated(program.statements);
  Future future{{}, false, differentiated};
  for (const GraphProgram::Output& output : program.outputs) future.live.insert(output.id);
  note_block(program.statements, std::move(future));
}

}  // namespace weft::frontend
