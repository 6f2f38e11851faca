#include <algorithm>

#include "repl/compiler.h"

namespace weft::cli {

Compiler::Compiler(const frontend::Interpreter::Variables& variables, Functions& functions) : functions_(functions) {
  for (const auto& [name, value] : variables) types_[name] = type_of(value);
}

std::vector<frontend::Statement> Compiler::run(const std::vector<Stmt>& source) {
  for (const Stmt& statement : source) {
    if (statement.kind == Stmt::Kind::Def) {
      functions_.insert_or_assign(statement.text, statement);
    } else if (statement.kind == Stmt::Kind::Expression) {
      show(value(statement.parts[0]), statement.position);
    } else {
      compile(statement);
    }
  }
  return emitter_.take();
}

void Compiler::show(Term term, std::size_t position) {
  if (term.literal() != nullptr && std::holds_alternative<std::monostate>(*term.literal())) return;
  const Type type = term.type;
  bind("_", emitter_.call("show", {std::move(term)}, type, position), position);
}

void Compiler::compile(const Stmt& statement) {
  const std::vector<Expr>& parts = statement.parts;
  switch (statement.kind) {
    case Stmt::Kind::Expression:
      value(parts[0]);
      return;
    case Stmt::Kind::Assign: {
      Term result = value(parts.back());
      if (parts.size() > 2) result = emitter_.kept(result, statement.position);
      for (std::size_t i = 0; i + 1 < parts.size(); ++i) assign(parts[i], result);
      return;
    }
    case Stmt::Kind::Update:
      return update(statement);
    case Stmt::Kind::For:
      forget_types(statement.body);
      return loop(parts[0], parts[1], [&] {
        for (const Stmt& inner : statement.body) compile(inner);
      });
    case Stmt::Kind::Def:
      if (call_depth_ == 0) throw SourceError(statement.position, "define functions outside loops");
      add_locals({statement.text});
      inner_functions_[program_name(statement.text)] = {&statement, scope_};
      return;
    case Stmt::Kind::Return:
      throw SourceError(statement.position, "'return' belongs in a function, outside its loops");
  }
}

void Compiler::forget_types(const std::vector<Stmt>& body) {
  std::set<std::string> assigned;
  add_assigned_names(body, assigned);
  for (const std::string& name : assigned) {
    const auto known = types_.find(program_name(name));
    if (known != types_.end() && known->second != Type::Tensor) known->second = Type::Unknown;
  }
}

const std::string& Compiler::program_name(const std::string& name) const {
  const auto local = scope_.find(name);
  return local != scope_.end() ? local->second : name;
}

void Compiler::add_locals(const std::set<std::string>& names) {
  const std::string prefix = emitter_.fresh_name() + "_";
  for (const std::string& name : names) scope_[name] = prefix + name;
}

void Compiler::bind(const std::string& name, Term term, std::size_t position) {
  types_[name] = term.type;
  emitter_.bind(name, std::move(term), position);
}

const std::string& Compiler::target_name(const Expr& target) const {
  if (is_temporary(target.text)) throw SourceError(target.position, "names that start with _ and a digit are reserved");
  return program_name(target.text);
}

void Compiler::assign(const Expr& target, Term term) {
  if (target.kind == Kind::Name) return bind(target_name(target), std::move(term), target.position);
  if (target.kind == Kind::Subscript) {
    return emitter_.perform("setitem", {value(target.items[0]), index(target.items[1]), std::move(term)},
                            target.position);
  }
  if (!target.is_sequence()) throw SourceError(target.position, "only names and indexed tensors can be assigned to");
  const Type part = term.type == Type::Sizes ? Type::Integer : Type::Unknown;
  const bool are_names = std::ranges::all_of(target.items, [](const Expr& item) { return item.kind == Kind::Name; });
  std::vector<std::string> names;
  for (const Expr& item : target.items) {
    types_[names.emplace_back(are_names ? target_name(item) : emitter_.fresh_name())] = part;
  }
  emitter_.unpack(names, std::move(term), target.position);
  for (std::size_t i = 0; i < names.size() && !are_names; ++i) assign(target.items[i], Term::named(names[i], part));
}

void Compiler::update(const Stmt& statement) {
  const Expr& target = statement.parts[0];
  const auto updated = [&](Term old) {
    return emitter_.update(statement.text, std::move(old), value(statement.parts[1]), statement.position);
  };
  if (target.kind != Kind::Subscript) return assign(target, updated(value(target)));
  const Term subject = value(target.items[0]);
  const Term where = index(target.items[1]);
  const Term result = updated(emitter_.call("getitem", {subject, where}, Type::Tensor, target.position));
  emitter_.perform("setitem", {subject, where, result}, target.position);
}

void Compiler::loop(const Expr& target, const Expr& values, const std::function<void()>& compile_body) {
  const std::size_t position = values.position;
  if (is_call_of(values, "range") && target.kind == Kind::Name) {
    Terms range = positional_values(values);
    types_[target_name(target)] = Type::Integer;
    return emitter_.loop(target_name(target), std::move(range), position, compile_body);
  }
  loop_over(target, sequence(values), compile_body);
}

void Compiler::loop_over(const Expr& target, const Sequence& items, const std::function<void()>& compile_body) {
  const std::string counter = emitter_.fresh_name();
  emitter_.loop(counter, {items.length}, target.position, [&] {
    assign(target, items.at(Term::named(counter, Type::Integer)));
    compile_body();
  });
}

Compiler::Sequence Compiler::sequence(const Expr& expr) {
  const std::size_t position = expr.position;
  const auto compute = [this, position](const Term& a, std::string_view sign, const Term& b) {
    return emitter_.binary(sign, a, b, position);
  };
  if (is_call_of(expr, "reversed") && expr.items.size() == 2) {
    const Sequence inner = sequence(expr.items[1]);
    return {inner.length,
            [=](const Term& i) { return inner.at(compute(compute(inner.length, "-", Term::of(1)), "-", i)); }};
  }
  if (is_call_of(expr, "enumerate") && expr.items.size() == 2) {
    const Sequence inner = sequence(expr.items[1]);
    return {inner.length, [=](const Term& i) { return Term::list({i, inner.at(i)}); }};
  }
  const Term items = emitter_.kept(value(expr), position);
  const Type type = items.type == Type::Tensor  ? Type::Tensor
                    : items.type == Type::Sizes ? Type::Integer
                                                : Type::Unknown;
  return {emitter_.kept(emitter_.call("py.len", {items}, Type::Integer, position), position), [=, this](const Term& i) {
            return emitter_.call("getitem", {items, {frontend::Expression(emitter_.text_of(i, position))}}, type,
                                 position);
          }};
}

}  // namespace weft::cli
