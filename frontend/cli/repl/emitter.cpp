#include "repl/emitter.h"

#include <fmt/format.h>
#include <frontend/python_ops.h>

#include <algorithm>
#include <map>
#include <utility>

#include "repl/tokens.h"

namespace weft::cli {
namespace {

using frontend::Expression;
using frontend::Statement;
using frontend::Value;

/// Inlining functions can multiply the length of a program.
constexpr std::size_t kMaxNames = 1'000'000;

std::string op_of(std::string_view sign) {
  static const std::map<std::string_view, std::string> kOps{{"+", "add"},
                                                            {"-", "sub"},
                                                            {"*", "mul"},
                                                            {"/", "div"},
                                                            {"//", "floor_divide"},
                                                            {"%", "remainder"},
                                                            {"**", "pow"},
                                                            {"@", "matmul"},
                                                            {"==", "eq"},
                                                            {"!=", "ne"},
                                                            {"<", "lt"},
                                                            {"<=", "le"},
                                                            {">", "gt"},
                                                            {">=", "ge"},
                                                            {"&", "bitwise_and"},
                                                            {"|", "bitwise_or"},
                                                            {"^", "bitwise_xor"},
                                                            {"<<", "bitwise_left_shift"},
                                                            {">>", "bitwise_right_shift"}};
  return kOps.at(sign);
}

bool is_number(const Term& term) {
  const Value* value = term.literal();
  return value != nullptr && (std::holds_alternative<std::int64_t>(*value) || std::holds_alternative<double>(*value));
}

bool is_list(Type type) { return type == Type::List || type == Type::Sizes; }

/// Nothing, where the index syntax cannot write the value.
std::optional<std::string> literal_text(const Value& value) {
  if (std::holds_alternative<std::monostate>(value)) return "None";
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  const auto* list = std::get_if<frontend::List>(&value);
  if (list == nullptr) return std::nullopt;
  std::vector<std::string> items;
  for (const Value& item : *list) {
    std::optional<std::string> text = literal_text(item);
    if (!text) return std::nullopt;
    items.push_back(*std::move(text));
  }
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace

Type type_of(const Value& value) {
  if (std::holds_alternative<Tensor>(value)) return Type::Tensor;
  if (std::holds_alternative<std::int64_t>(value)) return Type::Integer;
  if (std::holds_alternative<std::string>(value)) return Type::Text;
  return std::holds_alternative<frontend::List>(value) ? Type::List : Type::Unknown;
}

Term Term::of(Value value) {
  const Type type = type_of(value);
  return {std::move(value), type};
}

Term Term::named(const std::string& name, Type type) { return {Expression("%" + name), type}; }

Term Term::list(Terms items) {
  frontend::Arguments arguments;
  for (Term& item : items) arguments.push_back(std::move(item.argument));
  return {frontend::Argument::list(std::move(arguments)), Type::List};
}

bool is_temporary(std::string_view name) {
  return name.size() > 1 && name[0] == '_' && name[1] >= '0' && name[1] <= '9';
}

std::string Emitter::fresh_name() {
  if (++names_made_ > kMaxNames) throw Error(fmt::format("this input expands to more than {} ops", kMaxNames));
  return fmt::format("_{}", names_made_);
}

Statement& Emitter::add(std::string op, Terms arguments, std::size_t position) {
  unused_result_.clear();
  Statement& statement = statements_.emplace_back(Statement{.op = std::move(op), .origin = position});
  for (Term& term : arguments) statement.arguments.push_back(std::move(term.argument));
  return statement;
}

Statement* Emitter::producer_of(const Term& term) {
  const auto* expression = std::get_if<Expression>(&term.argument);
  const bool is_last_result = expression != nullptr && expression->text() == "%" + unused_result_;
  unused_result_.clear();
  return is_last_result ? &statements_.back() : nullptr;
}

Term Emitter::call(std::string op, Terms arguments, Type result, std::size_t position, KeywordTerms keywords) {
  Statement& statement = add(std::move(op), std::move(arguments), position);
  for (auto& [key, term] : keywords) statement.keywords.emplace_back(key, std::move(term.argument));
  unused_result_ = statement.ids.emplace_back(fresh_name());
  return Term::named(unused_result_, result);
}

void Emitter::perform(std::string op, Terms arguments, std::size_t position) {
  add(std::move(op), std::move(arguments), position);
}

void Emitter::bind(const std::string& name, Term value, std::size_t position) {
  Statement* producer = producer_of(value);
  (producer != nullptr ? *producer : add("py.value", {std::move(value)}, position)).ids = {name};
}

void Emitter::unpack(std::vector<std::string> names, Term value, std::size_t position) {
  bind("", std::move(value), position);
  statements_.back().ids = std::move(names);
  statements_.back().unpacks = true;
}

void Emitter::loop(std::string counter, Terms range, std::size_t position, const std::function<void()>& emit_body) {
  add("for", std::move(range), position).ids = {std::move(counter)};
  std::vector<Statement> outer = std::exchange(statements_, {});
  emit_body();
  outer.back().body = std::move(statements_);
  statements_ = std::move(outer);
  unused_result_.clear();
}

Term Emitter::kept(Term value, std::size_t position) {
  const std::string name = fresh_name();
  const Type type = value.type;
  bind(name, std::move(value), position);
  return Term::named(name, type);
}

std::string Emitter::text_of(const Term& term, std::size_t position) {
  if (const auto* expression = std::get_if<Expression>(&term.argument)) return expression->text();
  if (const auto text = term.literal() != nullptr ? literal_text(*term.literal()) : std::nullopt) return *text;
  return text_of(kept(term, position), position);
}

Term Emitter::unary(std::string_view sign, Term operand, std::size_t position) {
  if (sign == "+") return operand;
  if (operand.type == Type::Integer && sign == "~") return binary("-", Term::of(-1), std::move(operand), position);
  if (sign == "~") return call("bitwise_not", {std::move(operand)}, Type::Tensor, position);
  if (operand.type == Type::Tensor) return call("neg", {std::move(operand)}, Type::Tensor, position);
  return binary("*", Term::of(-1), std::move(operand), position);
}

Term Emitter::binary(std::string_view sign, Term left, Term right, std::size_t position) {
  const std::string op = sign == "/" && left.type != Type::Tensor ? "py.truediv" : op_of(sign);
  if (is_number(left) && is_number(right)) {
    try {
      return Term::of(
          frontend::call_program_op(op, frontend::List{*left.literal(), *right.literal()}, {}, Device::cpu()));
    } catch (const Error& error) {
      throw SourceError(position, error.what());
    }
  }
  const bool on_integers = left.type == Type::Integer && right.type == Type::Integer;
  if (on_integers && (sign == "+" || sign == "-" || sign == "*" || sign == "//")) {
    const auto operand = [&](const Term& term) {
      return term.is_compound ? "(" + text_of(term, position) + ")" : text_of(term, position);
    };
    const std::string text = fmt::format("{} {} {}", operand(left), sign, operand(right));
    // The index parser limits how deep brackets nest.
    constexpr std::size_t kLongestExpression = 100;
    if (text.size() <= kLongestExpression) return {Expression(text), Type::Integer, true};
  }
  Type type = on_integers && sign == "%" ? Type::Integer : Type::Unknown;
  if (is_list(left.type) || is_list(right.type)) type = Type::List;
  if (left.type == Type::Tensor || right.type == Type::Tensor) type = Type::Tensor;
  return call(op, {std::move(left), std::move(right)}, type, position);
}

Term Emitter::update(std::string_view sign, Term target, Term value, std::size_t position) {
  if (target.type == Type::Tensor)
    return call(op_of(sign) + "_", {std::move(target), std::move(value)}, Type::Tensor, position);
  if (target.type != Type::Unknown) return binary(sign, std::move(target), std::move(value), position);
  return call("py.update", {std::move(target), Term::of(op_of(sign)), std::move(value)}, Type::Unknown, position);
}

}  // namespace weft::cli
