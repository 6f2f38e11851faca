#include <fmt/format.h>
#include <frontend/suggest.h>

#include <algorithm>

#include "repl/compiler.h"

namespace weft::cli {

Term Compiler::value(const Expr& expr) {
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
      throw SourceError(expr.position, "* spreads only into a list, a tuple, sizes or *parameters");
    default:
      throw SourceError(expr.position, "expected a value");
  }
}

Term Compiler::variable(const Expr& name) const {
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

Term Compiler::list(std::span<const Expr> items) {
  const auto star = std::ranges::find(items, Kind::Starred, &Expr::kind);
  Terms head;
  for (const Expr& item : std::span(items.begin(), star)) head.push_back(value(item));
  if (star == items.end()) return Term::list(std::move(head));
  Term joined = value(star->items[0]);
  if (joined.type == Type::Tensor) joined = emitter_.call("unbind", {joined}, Type::List, star->position);
  if (!head.empty()) joined = emitter_.binary("+", Term::list(std::move(head)), joined, star->position);
  return star + 1 == items.end() ? joined : emitter_.binary("+", joined, list({star + 1, items.end()}), star->position);
}

Term Compiler::comprehension(const Expr& expr) {
  const std::string result = emitter_.fresh_name();
  bind(result, Term::list({}), expr.position);
  const Scope outer = scope_;
  std::set<std::string> counters;
  for (std::size_t i = 1; i < expr.items.size(); i += 2) add_target_names(expr.items[i], counters);
  // The first sequence may read an outer name that a counter hides.
  const Sequence first = sequence(expr.items[2]);
  add_locals(counters);
  const std::function<void(std::size_t)> nest = [&](std::size_t clause) {
    if (clause == expr.items.size()) return append(result, value(expr.items[0]), expr.position);
    loop_over(expr.items[clause], clause == 1 ? first : sequence(expr.items[clause + 1]), [&] { nest(clause + 2); });
  };
  nest(1);
  scope_ = outer;
  return Term::named(result, Type::List);
}

void Compiler::append(const std::string& name, Term item, std::size_t position) {
  bind(name, emitter_.binary("+", Term::named(name, Type::List), Term::list({std::move(item)}), position), position);
}

std::optional<std::string> Compiler::module_of(const Expr& expr) const {
  if (!is_module(expr.text)) return std::nullopt;
  if (expr.kind == Kind::Attribute) return module_of(expr.items[0]);
  return expr.kind == Kind::Name && !types_.contains(program_name(expr.text)) ? std::optional(expr.text) : std::nullopt;
}

Term Compiler::attribute(const Expr& expr) {
  const std::optional<std::string> module = module_of(expr.items[0]);
  if (!module) return emit_attribute(emitter_, value(expr.items[0]), expr.text, expr.position);
  if (const auto constant = module_constant(*module, expr.text)) return Term::of(*constant);
  throw SourceError(expr.position, fmt::format("{}.{} is no constant or dtype", *module, expr.text));
}

Term Compiler::subscript(const Expr& expr) {
  const Term subject = value(expr.items[0]);
  const bool slices = expr.items[1].kind == Kind::Slice;
  Type type = subject.type == Type::Tensor || slices ? subject.type : Type::Unknown;
  if (subject.type == Type::Sizes && !slices) type = Type::Integer;
  return emitter_.call("getitem", {subject, index(expr.items[1])}, type, expr.position);
}

Term Compiler::index(const Expr& expr) {
  if (expr.kind != Kind::Tuple) return {frontend::Expression(index_text(expr))};
  std::vector<std::string> parts;
  parts.reserve(expr.items.size());
  for (const Expr& item : expr.items) parts.push_back(index_text(item));
  return {frontend::Expression(fmt::format("{}{}", fmt::join(parts, ", "), parts.size() == 1 ? "," : ""))};
}

std::string Compiler::index_text(const Expr& expr) {
  if (expr.kind == Kind::Ellipsis) return "...";
  if (expr.kind != Kind::Slice) return emitter_.text_of(value(expr), expr.position);
  std::vector<std::string> bounds;
  for (const Expr& bound : expr.items) {
    if (bounds.emplace_back(index_text(bound)) == "None") bounds.back().clear();
  }
  if (bounds.back().empty()) bounds.pop_back();
  return fmt::to_string(fmt::join(bounds, ":"));
}

}  // namespace weft::cli
