#include <fmt/format.h>
#include <frontend/program.h>

#include <algorithm>

namespace weft::frontend {

Argument Argument::list(Arguments items) {
  if (!std::ranges::all_of(items, [](const Argument& item) { return std::holds_alternative<Value>(item); })) {
    return items;
  }
  List values;
  values.reserve(items.size());
  for (Argument& item : items) values.push_back(std::get<Value>(std::move(item)));
  return Value(std::move(values));
}

void Argument::for_each_name(const std::function<void(std::string_view)>& visit) const {
  if (const auto* expression = std::get_if<Expression>(this)) {
    for (const std::string_view name : expression->names()) visit(name);
  } else if (const auto* items = std::get_if<Arguments>(this)) {
    for (const Argument& item : *items) item.for_each_name(visit);
  }
}

void Statement::for_each_name_read(const std::function<void(std::string_view)>& visit) const {
  for (const Argument& argument : arguments) argument.for_each_name(visit);
  for (const auto& [key, argument] : keywords) argument.for_each_name(visit);
}

void for_each_statement(std::span<const Statement> statements, const std::function<void(const Statement&)>& visit) {
  for (const Statement& statement : statements) {
    visit(statement);
    for_each_statement(statement.body, visit);
  }
}

std::string GraphProgram::Input::type_text() const {
  std::vector<std::string> sizes;
  sizes.reserve(shape.size());
  for (const Size& size : shape) sizes.push_back(std::visit([](const auto& s) { return fmt::to_string(s); }, size));
  return fmt::format("{} [{}]", name_of(dtype), fmt::join(sizes, ", "));
}

std::vector<std::string> GraphProgram::input_names() const {
  std::vector<std::string> names(inputs.size());
  std::ranges::transform(inputs, names.begin(), &Input::name);
  return names;
}

std::vector<std::string> GraphProgram::output_names() const {
  std::vector<std::string> names(outputs.size());
  std::ranges::transform(outputs, names.begin(), &Output::name);
  return names;
}

const GraphProgram::Input& GraphProgram::input(std::string_view name) const {
  return *std::ranges::find(inputs, name, &Input::name);
}

bool is_identifier(std::string_view text) {
  const auto is_letter = [](char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return !text.empty() && is_letter(text[0]) &&
         std::ranges::all_of(text, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

std::string as_identifier(std::string_view text) {
  std::string name;
  for (const char c : text) {
    const bool continues_a_character = (c & 0xC0) == 0x80;
    if (!continues_a_character) name += is_identifier(std::string{'_', c}) ? c : '_';
  }
  return is_identifier(name) ? name : "_" + name;
}

}  // namespace weft::frontend
