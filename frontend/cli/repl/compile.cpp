#include "repl/compile.h"

#include <fmt/format.h>
#include <frontend/suggest.h>

#include <algorithm>
#include <set>

#include "repl/torch_names.h"

namespace weft::cli {
namespace {

using Kind = Expr::Kind;
using frontend::Expression;

void add_target_names(const Expr& target, std::set<std::string>& names) {
  if (target.kind == Kind::Name) names.insert(target.text);
  if (!target.is_sequence()) return;
  for (const Expr& item : target.items) add_target_names(item, names);
}

void add_assigned_names(const std::vector<Stmt>& block, std::set<std::string>& names) {
  for (const Stmt& statement : block) {
    if (statement.kind == Stmt::Kind::Def) continue;
    for (std::size_t i = 0; i + 1 < statement.parts.size(); ++i) add_target_names(statement.parts[i], names);
    add_assigned_names(statement.body, names);
  }
}

bool is_call_of(const Expr& expr, std::string_view function) {
  return expr.kind == Kind::Call && expr.items[0].kind == Kind::Name && expr.items[0].text == function;
}

class Compiler {
 public:
  Compiler(const frontend::Interpreter::Variables& variables, Functions& functions) : functions_(functions) {
    for (const auto& [name, value] : variables) types_[name] = type_of(value);
  }

  std::vector<frontend::Statement> run(const std::vector<Stmt>& source) {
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

 private:
  /// The program's names for the locals of a function or a comprehension.
  using Scope = std::map<std::string, std::string>;

  void show(Term term, std::size_t position) {
    if (term.literal() != nullptr && std::holds_alternative<std::monostate>(*term.literal())) return;
    const Type type = term.type;
    bind("_", emitter_.call("show", {std::move(term)}, type, position), position);
  }

  void compile(const Stmt& statement) {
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
        throw SourceError(statement.position, "define functions at the top level");
      case Stmt::Kind::Return:
        throw SourceError(statement.position, "'return' belongs in a function, outside its loops");
    }
  }

  /// A number that a loop assigns to may be something else in the next round.
  void forget_types(const std::vector<Stmt>& body) {
    std::set<std::string> assigned;
    add_assigned_names(body, assigned);
    for (const std::string& name : assigned) {
      const auto known = types_.find(program_name(name));
      if (known != types_.end() && known->second != Type::Tensor) known->second = Type::Unknown;
    }
  }

  [[nodiscard]] const std::string& program_name(const std::string& name) const {
    const auto local = scope_.find(name);
    return local != scope_.end() ? local->second : name;
  }

  void add_locals(const std::set<std::string>& names) {
    const std::string prefix = emitter_.fresh_name() + "_";
    for (const std::string& name : names) scope_[name] = prefix + name;
  }

  void bind(const std::string& name, Term term, std::size_t position) {
    types_[name] = term.type;
    emitter_.bind(name, std::move(term), position);
  }

  [[nodiscard]] const std::string& target_name(const Expr& target) const {
    if (is_temporary(target.text))
      throw SourceError(target.position, "names that start with _ and a digit are reserved");
    return program_name(target.text);
  }

  void assign(const Expr& target, Term term) {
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

  void update(const Stmt& statement) {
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

  void loop(const Expr& target, const Expr& values, const std::function<void()>& compile_body) {
    const std::size_t position = values.position;
    if (is_call_of(values, "range") && target.kind == Kind::Name) {
      Terms range = positional_values(values);
      types_[target_name(target)] = Type::Integer;
      return emitter_.loop(target_name(target), std::move(range), position, compile_body);
    }
    const Sequence items = sequence(values);
    const std::string counter = emitter_.fresh_name();
    emitter_.loop(counter, {items.length}, position, [&] {
      assign(target, items.at(Term::named(counter, Type::Integer)));
      compile_body();
    });
  }

  /// What a loop runs over.
  struct Sequence {
    Term length;
    std::function<Term(const Term& position)> at;
  };

  Sequence sequence(const Expr& expr) {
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
    return {emitter_.kept(emitter_.call("py.len", {items}, Type::Integer, position), position),
            [=, this](const Term& i) {
              return emitter_.call("getitem", {items, {Expression(emitter_.text_of(i, position))}}, type, position);
            }};
  }

  Term value(const Expr& expr) {
    const std::vector<Expr>& items = expr.items;
    switch (expr.kind) {
      case Kind::Literal:
        return Term::of(expr.literal);
      case Kind::Name:
        return variable(expr);
      case Kind::List:
      case Kind::Tuple:
        return list(items);
      case Kind::Unary:
        return emitter_.unary(expr.text, value(items[0]), expr.position);
      case Kind::Binary: {
        Term left = value(items[0]);
        return emitter_.binary(expr.text, std::move(left), value(items[1]), expr.position);
      }
      case Kind::Attribute:
        return attribute(expr);
      case Kind::Subscript:
        return subscript(expr);
      case Kind::Call:
        return call(expr);
      case Kind::Comprehension:
        return comprehension(expr);
      case Kind::Starred:
        throw SourceError(expr.position, "* spreads only into a list, a tuple or sizes");
      default:
        throw SourceError(expr.position, "expected a value");
    }
  }

  Term variable(const Expr& name) const {
    if (const auto known = types_.find(program_name(name.text)); known != types_.end()) {
      return Term::named(known->first, known->second);
    }
    if (const auto constant = module_constant("", name.text)) return Term::of(*constant);
    if (functions_.contains(name.text) || is_module(name.text)) {
      throw SourceError(name.position, fmt::format("'{}' is a function or a module, not a value", name.text));
    }
    std::vector<std::string_view> names{"torch", "math"};
    for (const auto& [known, type] : types_) names.emplace_back(known);
    for (const auto& [local, known] : scope_) names.emplace_back(local);
    std::erase_if(names, [&](std::string_view other) { return is_temporary(other) || other == name.text; });
    throw SourceError(name.position,
                      fmt::format("'{}' is not defined{}", name.text, frontend::suggestion(name.text, names)));
  }

  Term list(std::span<const Expr> items) {
    const auto star = std::ranges::find(items, Kind::Starred, &Expr::kind);
    Terms head;
    for (const Expr& item : std::span(items.begin(), star)) head.push_back(value(item));
    if (star == items.end()) return Term::list(std::move(head));
    Term joined = value(star->items[0]);
    if (joined.type == Type::Tensor) joined = emitter_.call("unbind", {joined}, Type::List, star->position);
    if (!head.empty()) joined = emitter_.binary("+", Term::list(std::move(head)), joined, star->position);
    return star + 1 == items.end() ? joined
                                   : emitter_.binary("+", joined, list({star + 1, items.end()}), star->position);
  }

  Term comprehension(const Expr& expr) {
    const std::string result = emitter_.fresh_name();
    bind(result, Term::list({}), expr.position);
    const Scope outer = scope_;
    std::set<std::string> counters;
    add_target_names(expr.items[1], counters);
    add_locals(counters);
    loop(expr.items[1], expr.items[2], [&] { append(result, value(expr.items[0]), expr.position); });
    scope_ = outer;
    return Term::named(result, Type::List);
  }

  void append(const std::string& name, Term item, std::size_t position) {
    bind(name, emitter_.binary("+", Term::named(name, Type::List), Term::list({std::move(item)}), position), position);
  }

  /// The module that `torch`, `math` or `torch.nn.functional` names, or nothing.
  [[nodiscard]] std::optional<std::string> module_of(const Expr& expr) const {
    if (!is_module(expr.text)) return std::nullopt;
    if (expr.kind == Kind::Attribute) return module_of(expr.items[0]);
    return expr.kind == Kind::Name && !types_.contains(program_name(expr.text)) ? std::optional(expr.text)
                                                                                : std::nullopt;
  }

  Term attribute(const Expr& expr) {
    const std::optional<std::string> module = module_of(expr.items[0]);
    if (!module) return emit_attribute(emitter_, value(expr.items[0]), expr.text, expr.position);
    if (const auto constant = module_constant(*module, expr.text)) return Term::of(*constant);
    throw SourceError(expr.position, fmt::format("{}.{} is no constant or dtype", *module, expr.text));
  }

  Term subscript(const Expr& expr) {
    const Term subject = value(expr.items[0]);
    const bool slices = expr.items[1].kind == Kind::Slice;
    Type type = subject.type == Type::Tensor || slices ? subject.type : Type::Unknown;
    if (subject.type == Type::Sizes && !slices) type = Type::Integer;
    return emitter_.call("getitem", {subject, index(expr.items[1])}, type, expr.position);
  }

  Term index(const Expr& expr) {
    if (expr.kind != Kind::Tuple) return {Expression(index_text(expr))};
    std::vector<std::string> parts;
    for (const Expr& item : expr.items) parts.push_back(index_text(item));
    return {Expression(fmt::format("{}{}", fmt::join(parts, ", "), parts.size() == 1 ? "," : ""))};
  }

  std::string index_text(const Expr& expr) {
    if (expr.kind == Kind::Ellipsis) return "...";
    if (expr.kind != Kind::Slice) return emitter_.text_of(value(expr), expr.position);
    std::vector<std::string> bounds;
    for (const Expr& bound : expr.items) {
      if (bounds.emplace_back(index_text(bound)) == "None") bounds.back().clear();
    }
    if (bounds.back().empty()) bounds.pop_back();
    return fmt::to_string(fmt::join(bounds, ":"));
  }

  Terms positional_values(const Expr& call) {
    Terms terms;
    for (const Expr& argument : std::span(call.items).subspan(1)) terms.push_back(value(argument));
    return terms;
  }

  /// Adds the arguments to those that the call has. With `sizes_at`, those from there on become one list.
  void add_arguments(const Expr& expr, std::optional<std::size_t> sizes_at, Call& call) {
    const auto first_keyword = std::ranges::find(expr.items, Kind::Keyword, &Expr::kind);
    for (auto argument = expr.items.begin() + 1; argument != first_keyword; ++argument) {
      const bool starts_sizes = sizes_at == call.arguments.size();
      if (starts_sizes && (argument + 1 != first_keyword || argument->kind == Kind::Starred)) {
        call.arguments.push_back(list({argument, first_keyword}));
        break;
      }
      Term term = value(*argument);
      call.arguments.push_back(starts_sizes && term.type == Type::Integer ? Term::list({term}) : term);
    }
    for (const Expr& keyword : std::span(first_keyword, expr.items.end())) {
      if (keyword.kind != Kind::Keyword) throw SourceError(keyword.position, "a plain argument follows a keyword");
      if (std::ranges::any_of(call.keywords, [&](const auto& other) { return other.first == keyword.text; })) {
        throw SourceError(keyword.position, fmt::format("the keyword '{}' is given twice", keyword.text));
      }
      call.keywords.emplace_back(keyword.text, value(keyword.items[0]));
    }
  }

  Term call(const Expr& expr) {
    const Expr& callee = expr.items[0];
    Call call{callee.text, {}, {}, expr.position};
    if (callee.kind == Kind::Name && functions_.contains(callee.text)) {
      add_arguments(expr, std::nullopt, call);
      return inline_function(functions_.at(callee.text), std::move(call));
    }
    if (is_call_of(expr, "range"))
      return emitter_.call("py.range", positional_values(expr), Type::Sizes, expr.position);
    if (callee.kind != Kind::Name && callee.kind != Kind::Attribute)
      throw SourceError(expr.position, "this is no function");
    const std::optional<std::string> module = callee.kind == Kind::Name ? "" : module_of(callee.items[0]);
    if (!module) call.arguments.push_back(value(callee.items[0]));
    add_arguments(expr, first_size_argument(call.name), call);
    if (module) return emit_function(emitter_, *module, std::move(call));
    if (call.name != "append") return emit_method(emitter_, std::move(call));
    // Lists are values here, so a caller would not see what a function appends to its parameter.
    const Expr& subject = callee.items[0];
    if (subject.kind != Kind::Name || parameters_.contains(program_name(subject.text)) ||
        call.arguments[0].type == Type::Tensor || call.arguments.size() != 2) {
      throw SourceError(expr.position, "append adds one item to a list that has a name, and is not a parameter");
    }
    append(program_name(subject.text), call.arguments[1], expr.position);
    return {};
  }

  /// One value for each of the function's parameters.
  Terms match_arguments(const Stmt& function, Call call) {
    const auto refuse = [&](const std::string& what) { throw SourceError(call.position, function.text + " " + what); };
    if (call.arguments.size() > function.parts.size()) {
      refuse(fmt::format("takes {} arguments, but got {}", function.parts.size(), call.arguments.size()));
    }
    for (const Expr& parameter : std::span(function.parts).subspan(call.arguments.size())) {
      const auto given = std::ranges::find(call.keywords, parameter.text, &KeywordTerms::value_type::first);
      if (given != call.keywords.end()) {
        call.arguments.push_back(given->second);
        call.keywords.erase(given);
      } else {
        if (parameter.kind != Kind::Keyword) refuse(fmt::format("needs the argument '{}'", parameter.text));
        call.arguments.push_back(value(parameter.items[0]));
      }
    }
    if (!call.keywords.empty()) refuse(fmt::format("has no further parameter '{}'", call.keywords[0].first));
    return std::move(call.arguments);
  }

  Term inline_function(const Stmt& function, Call call) {
    constexpr std::size_t kMaxCallDepth = 16;
    const std::size_t position = call.position;
    if (++call_depth_ > kMaxCallDepth) {
      throw SourceError(position,
                        fmt::format("calls nest more than {} deep; recursion has no end here", kMaxCallDepth));
    }
    const Scope outer = std::exchange(scope_, {});
    const Terms arguments = match_arguments(function, std::move(call));
    std::set<std::string> locals;
    add_assigned_names(function.body, locals);
    for (const Expr& parameter : function.parts) locals.insert(parameter.text);
    add_locals(locals);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      bind(*parameters_.insert(program_name(function.parts[i].text)).first, arguments[i], position);
    }
    Term result;
    for (const Stmt& statement : function.body) {
      if (statement.kind == Stmt::Kind::Return) {
        result = value(statement.parts[0]);
        break;
      }
      compile(statement);
    }
    scope_ = outer;
    --call_depth_;
    return result;
  }

  Emitter emitter_;
  Functions& functions_;
  /// Of every name that is bound so far, by the program's name for it.
  std::map<std::string, Type> types_;
  Scope scope_;
  std::set<std::string> parameters_;
  std::size_t call_depth_ = 0;
};

}  // namespace

std::vector<frontend::Statement> compile(const std::vector<Stmt>& source,
                                         const frontend::Interpreter::Variables& variables, Functions& functions) {
  return Compiler(variables, functions).run(source);
}

}  // namespace weft::cli
