#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "repl/compiler.h"

namespace weft::cli {

Terms Compiler::positional_values(const Expr& call) {
  Terms terms;
  for (const Expr& argument : std::span(call.items).subspan(1)) terms.push_back(value(argument));
  return terms;
}

void Compiler::add_arguments(const Expr& expr, Gathering gathering, Call& call) {
  const auto first_keyword = std::ranges::find(expr.items, Kind::Keyword, &Expr::kind);
  for (auto argument = expr.items.begin() + 1; argument != first_keyword; ++argument) {
    const bool gathers = gathering.from == call.arguments.size();
    const bool stands_alone = argument + 1 == first_keyword && argument->kind != Kind::Starred;
    if (gathers && !(stands_alone && gathering.may_be_one_list)) {
      call.arguments.push_back(list({argument, first_keyword}));
      break;
    }
    Term term = value(*argument);
    call.arguments.push_back(gathers && term.type == Type::Integer ? Term::list({term}) : term);
  }
  for (const Expr& keyword : std::span(first_keyword, expr.items.end())) {
    if (keyword.kind != Kind::Keyword) throw SourceError(keyword.position, "a plain argument follows a keyword");
    if (std::ranges::any_of(call.keywords, [&](const auto& other) { return other.first == keyword.text; })) {
      throw SourceError(keyword.position, fmt::format("the keyword '{}' is given twice", keyword.text));
    }
    call.keywords.emplace_back(keyword.text, value(keyword.items[0]));
  }
}

std::optional<Compiler::Closure> Compiler::function_called(const Expr& callee) const {
  if (callee.kind != Kind::Name) return std::nullopt;
  const auto inner = inner_functions_.find(program_name(callee.text));
  if (inner != inner_functions_.end()) return inner->second;
  const auto outer = functions_.find(callee.text);
  return outer != functions_.end() ? std::optional(Closure{&outer->second, {}}) : std::nullopt;
}

Term Compiler::call(const Expr& expr) {
  const Expr& callee = expr.items[0];
  Call call{callee.text, {}, {}, expr.position};
  if (const std::optional<Closure> closure = function_called(callee)) {
    const std::vector<Expr>& parameters = closure->function->parts;
    const auto rest = std::ranges::find(parameters, Kind::Starred, &Expr::kind);
    const auto rest_at = static_cast<std::size_t>(rest - parameters.begin());
    add_arguments(expr, rest != parameters.end() ? Gathering{rest_at, false} : Gathering{}, call);
    return inline_function(*closure, std::move(call));
  }
  if (is_call_of(expr, "range")) return emitter_.call("py.range", positional_values(expr), Type::Sizes, expr.position);
  if (callee.kind != Kind::Name && callee.kind != Kind::Attribute)
    throw SourceError(expr.position, "this is no function");
  const std::optional<std::string> module = callee.kind == Kind::Name ? "" : module_of(callee.items[0]);
  if (!module) call.arguments.push_back(value(callee.items[0]));
  add_arguments(expr, {first_size_argument(call.name), true}, call);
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

Terms Compiler::match_arguments(const Stmt& function, Call call) {
  const auto refuse = [&](const std::string& what) { throw SourceError(call.position, function.text + " " + what); };
  if (call.arguments.size() > function.parts.size()) {
    refuse(fmt::format("takes {} arguments, but got {}", function.parts.size(), call.arguments.size()));
  }
  for (const Expr& parameter : std::span(function.parts).subspan(call.arguments.size())) {
    const auto given = std::ranges::find(call.keywords, parameter.text, &KeywordTerms::value_type::first);
    if (given != call.keywords.end()) {
      call.arguments.push_back(given->second);
      call.keywords.erase(given);
    } else if (parameter.kind == Kind::Starred) {
      call.arguments.push_back(Term::list({}));
    } else {
      if (parameter.kind != Kind::Keyword) refuse(fmt::format("needs the argument '{}'", parameter.text));
      call.arguments.push_back(value(parameter.items[0]));
    }
  }
  if (!call.keywords.empty()) refuse(fmt::format("has no further parameter '{}'", call.keywords[0].first));
  return std::move(call.arguments);
}

Term Compiler::inline_function(const Closure& closure, Call call) {
  const Stmt& function = *closure.function;
  constexpr std::size_t kMaxCallDepth = 16;
  const std::size_t position = call.position;
  if (++call_depth_ > kMaxCallDepth) {
    throw SourceError(position, fmt::format("calls nest more than {} deep; recursion has no end here", kMaxCallDepth));
  }
  const Scope outer = std::exchange(scope_, closure.scope);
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

}  // namespace weft::cli
