// Building the table from its rows.
#include "table/table.h"

#include <engine/check.h>
#include <engine/float_mode.h>

#include <charconv>

namespace weft::frontend {
namespace {

Value default_value(std::string_view text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return text == "True";
  if (text == "[]") return List{};
  if (text.starts_with('"')) return std::string(text.substr(1, text.size() - 2));
  std::int64_t integer = 0;
  if (std::from_chars(text.begin(), text.end(), integer).ptr == text.end()) return integer;
  const DefaultFloatMode mode;
  double real = 0;
  ensure(std::from_chars(text.begin(), text.end(), real).ptr == text.end(), "a default in the op table is malformed");
  return real;
}

/// Cuts off what comes before the separator.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::size_t at = text.find(separator);
  const std::string_view head = text.substr(0, at);
  text.remove_prefix(at == std::string_view::npos ? text.size() : at + separator.size());
  return head;
}

}  // namespace

Row& Row::add_form(std::string_view signature, std::initializer_list<TypeCheck> types, Form form) {
  bool keyword_only = false;
  for (const auto& [type, matches] : types) {
    std::string_view item = take_until(signature, ", ");
    if (item == "*") {
      keyword_only = true;
      item = take_until(signature, ", ");
    }
    const bool spreads = item.starts_with('*');
    const std::string_view parameter = take_until(item, "=").substr(spreads ? 1 : 0);
    form.parameters.push_back(
        {{parameter, type, item, keyword_only}, matches, item.empty() ? Value() : default_value(item), spreads});
    ensure(!parameter.empty() && (item.empty() || matches(form.parameters.back().fallback)),
           "a row's signature and its function differ");
    keyword_only |= spreads;
  }
  ensure(signature.empty(), "a row's signature has more parameters than its function");
  forms.push_back(std::move(form));
  return *this;
}

Table::Table() {
  add_layout_rows(*this);
  add_elementwise_rows(*this);
  add_dim_rows(*this);
}

Row& Table::op(std::string name, std::string summary) {
  Row& row = rows_.emplace_back(Row{std::move(name), family_, std::move(summary)});
  ensure(by_name_.emplace(row.name, &row).second, "the op table has a name twice");
  return row;
}

Row& Table::op_with_in_place(const std::string& name, std::string summary) {
  Row& row = op(name, std::move(summary));
  op(name + "_", "The in-place form of " + name + ".").out_of_place = &row;
  return row;
}

const Row* Table::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

}  // namespace weft::frontend
