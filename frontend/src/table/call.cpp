// Matching a call's arguments to one of an op's forms, as Python would.
#include <engine/check.h>
#include <frontend/suggest.h>

#include <algorithm>
#include <array>

#include "table/table.h"
#include "tensor/index_program.h"

namespace weft::frontend {
namespace {

using NamePair = std::pair<std::string_view, std::string_view>;

/// The other names, mostly NumPy's, that PyTorch takes for a keyword.
constexpr auto kAliases = std::to_array<NamePair>({{"axis", "dim"},
                                                   {"keepdims", "keepdim"},
                                                   {"self", "input"},
                                                   {"x", "input"},
                                                   {"a", "input"},
                                                   {"x1", "input"},
                                                   {"x2", "other"}});

constexpr auto kLeftOut = std::to_array<NamePair>({
    {"requires_grad", "Weft has no autograd"},
    {"sparse_grad", "Weft has no autograd"},
    {"layout", "every tensor is dense"},
    {"memory_format", "Weft chooses how elements are stored"},
    {"names", "dims have no names"},
    {"generator", "there is one random sequence"},
    {"out", "only cat takes it; use copy_"},
});

std::string_view look_up(std::span<const NamePair> pairs, std::string_view key) {
  const auto found = std::ranges::find(pairs, key, &NamePair::first);
  return found == pairs.end() ? std::string_view() : found->second;
}

const Table& table() {
  static const Table instance;
  return instance;
}

const std::vector<Form>& forms_of(const Row& row) {
  return (row.out_of_place != nullptr ? *row.out_of_place : row).forms;
}

std::optional<std::size_t> parameter_named(const Form& form, std::string_view keyword) {
  for (const std::string_view name : {keyword, look_up(kAliases, keyword)}) {
    const auto found = std::ranges::find(form.parameters, name, &Form::Parameter::name);
    if (found != form.parameters.end()) return found - form.parameters.begin();
  }
  return std::nullopt;
}

void check_keyword(const Row& row, std::string_view keyword) {
  const std::vector<Form>& forms = forms_of(row);
  if (std::ranges::any_of(forms, [&](const Form& form) { return parameter_named(form, keyword).has_value(); })) return;
  if (const std::string_view reason = look_up(kLeftOut, keyword); !reason.empty()) {
    fail("{}: the argument '{}' is not supported: {}", row.name, keyword, reason);
  }
  std::vector<std::string_view> names;
  for (const Form& form : forms) {
    for (const Form::Parameter& parameter : form.parameters) names.push_back(parameter.name);
  }
  fail("{}: there is no argument '{}'{}", row.name, keyword, suggestion(keyword, names));
}

/// One attempt to give each parameter of a form its value.
class Binding {
 public:
  Binding(const Form& form, std::span<const Value> arguments, const Keywords& keywords)
      : form_(form), values_(form.parameters.size()) {
    if (bind_positional(arguments) && bind_keywords(keywords) && fill_defaults()) check_types();
  }

  /// Empty if the call fits.
  [[nodiscard]] const std::string& fault() const { return fault_; }
  /// Of several forms that fail, the one that got furthest has the most telling fault.
  [[nodiscard]] int progress() const { return progress_; }
  [[nodiscard]] Form::Bound values() const { return values_; }

 private:
  bool refuse(std::string fault) {
    fault_ = std::move(fault);
    return false;
  }

  bool bind_positional(std::span<const Value> arguments) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (i == values_.size() || form_.parameters[i].keyword_only) {
        return refuse(fmt::format("it takes at most {} arguments by position, but got {}", i, arguments.size()));
      }
      values_[i] = &arguments[i];
      if (form_.parameters[i].spreads && !std::holds_alternative<List>(arguments[i])) {
        spread_ = List(arguments.begin() + static_cast<std::ptrdiff_t>(i), arguments.end());
        values_[i] = &spread_;
        break;
      }
    }
    ++progress_;
    return true;
  }

  bool bind_keywords(const Keywords& keywords) {
    for (const auto& [keyword, value] : keywords) {
      const std::optional<std::size_t> position = parameter_named(form_, keyword);
      if (!position) return refuse(fmt::format("'{}' does not go with the other arguments", keyword));
      if (values_[*position] != nullptr)
        return refuse(fmt::format("'{}' is given twice", form_.parameters[*position].name));
      values_[*position] = &value;
    }
    ++progress_;
    return true;
  }

  bool fill_defaults() {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const Form::Parameter& parameter = form_.parameters[i];
      if (values_[i] != nullptr) continue;
      if (parameter.default_text.empty()) return refuse(fmt::format("the argument '{}' is missing", parameter.name));
      values_[i] = &parameter.fallback;
    }
    ++progress_;
    return true;
  }

  void check_types() {
    for (std::size_t i = 0; i < values_.size(); ++i, ++progress_) {
      const Form::Parameter& parameter = form_.parameters[i];
      if (parameter.matches(*values_[i])) continue;
      fault_ = fmt::format("'{}' must be of type {}, but is {}", parameter.name, parameter.type, describe(*values_[i]));
      return;
    }
  }

  const Form& form_;
  std::vector<const Value*> values_;
  Value spread_;
  std::string fault_;
  int progress_ = 0;
};

Value call_form(const Row& row, const Form& form, Form::Bound values, Device device) {
  if (row.out_of_place == nullptr) return form.call(form.function, values, device);
  const auto* target = std::get_if<Tensor>(values[0]);
  if (target == nullptr) fail("{}: the target must be a tensor, but is {}", row.name, describe(*values[0]));
  return detail::write_result(row.name.c_str(), *target, std::get<Tensor>(form.call(form.function, values, device)));
}

std::vector<OpInfo> describe_rows() {
  std::vector<OpInfo> ops;
  for (const Row& row : table().rows()) {
    OpInfo& op = ops.emplace_back(OpInfo{row.name, row.family, row.summary, {}});
    for (const Form& form : forms_of(row)) op.signatures.push_back({{form.parameters.begin(), form.parameters.end()}});
  }
  return ops;
}

}  // namespace

std::span<const OpInfo> all_ops() {
  static const std::vector<OpInfo> ops = describe_rows();
  return ops;
}

Value call_op(std::string_view name, std::span<const Value> arguments, const Keywords& keywords, Device device) {
  const Row* row = table().find(name);
  if (row == nullptr) {
    std::vector<std::string_view> names;
    for (const Row& each : table().rows()) names.push_back(each.name);
    fail("there is no op '{}'{}", name, suggestion(name, names));
  }
  for (const auto& keyword : keywords) check_keyword(*row, keyword.first);
  std::string fault;
  int furthest = -1;
  for (const Form& form : forms_of(*row)) {
    const Binding binding(form, arguments, keywords);
    if (binding.fault().empty()) return call_form(*row, form, binding.values(), device);
    if (binding.progress() > furthest) fault = binding.fault();
    furthest = std::max(furthest, binding.progress());
  }
  fail("{}: {}", name, fault);
}

}  // namespace weft::frontend
