// Matching a call's arguments to one of an op's forms, as Python would.
#include <engine/check.h>
#include <frontend/suggest.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "table/arguments.h"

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

/// Stands for each argument that a call leaves out.
constinit const Value kAbsent;

std::string_view look_up(std::span<const NamePair> pairs, std::string_view key) {
  const auto found = std::ranges::find(pairs, key, &NamePair::first);
  return found == pairs.end() ? std::string_view() : found->second;
}

const OpInfo& op_named(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const OpInfo*> ops;
    for (const OpInfo& op : all_ops()) ops.emplace(op.name, &op);
    return ops;
  }();
  if (const auto found = by_name.find(name); found != by_name.end()) return *found->second;
  std::vector<std::string_view> names;
  for (const OpInfo& op : all_ops()) names.push_back(op.name);
  fail("there is no op '{}'{}", name, suggestion(name, names));
}

std::optional<std::size_t> parameter_named(const OpForm& form, std::string_view keyword) {
  for (const std::string_view name : {keyword, look_up(kAliases, keyword)}) {
    const auto found = std::ranges::find(form.parameters, name, &OpForm::Parameter::name);
    if (found != form.parameters.end()) return found - form.parameters.begin();
  }
  return std::nullopt;
}

void check_keyword(const OpInfo& op, std::string_view keyword) {
  if (std::ranges::any_of(op.forms, [&](const OpForm& form) { return parameter_named(form, keyword).has_value(); }))
    return;
  if (const std::string_view reason = look_up(kLeftOut, keyword); !reason.empty()) {
    fail("{}: the argument '{}' is not supported: {}", op.name, keyword, reason);
  }
  std::vector<std::string_view> names;
  for (const OpForm& form : op.forms) {
    for (const OpForm::Parameter& parameter : form.parameters) names.push_back(parameter.name);
  }
  fail("{}: there is no argument '{}'{}", op.name, keyword, suggestion(keyword, names));
}

/// One attempt to give each parameter of a form its value.
class Binding {
 public:
  Binding(const OpForm& form, std::span<const Value> arguments, const Keywords& keywords)
      : form_(form), values_(form.parameters.size(), &kAbsent) {
    if (bind_positional(arguments) && bind_keywords(keywords) && has_required()) check_types();
  }

  /// Empty if the call fits.
  [[nodiscard]] const std::string& fault() const { return fault_; }
  /// Of several forms that fail, the one that got furthest has the most telling fault.
  [[nodiscard]] int progress() const { return progress_; }
  [[nodiscard]] std::span<const Value* const> values() const { return values_; }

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
      if (values_[*position] != &kAbsent)
        return refuse(fmt::format("'{}' is given twice", form_.parameters[*position].name));
      values_[*position] = &value;
    }
    ++progress_;
    return true;
  }

  bool has_required() {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const OpForm::Parameter& parameter = form_.parameters[i];
      if (values_[i] == &kAbsent && parameter.default_text.empty()) {
        return refuse(fmt::format("the argument '{}' is missing", parameter.name));
      }
    }
    ++progress_;
    return true;
  }

  void check_types() {
    for (std::size_t i = 0; i < values_.size(); ++i, ++progress_) {
      const OpForm::Parameter& parameter = form_.parameters[i];
      const bool is_none = std::holds_alternative<std::monostate>(*values_[i]);
      if (values_[i] == &kAbsent || (is_none && parameter.takes_none) || parameter.matches(*values_[i])) continue;
      fault_ = fmt::format("'{}' must be of type {}, but is {}", parameter.name, parameter.type, describe(*values_[i]));
      return;
    }
  }

  const OpForm& form_;
  std::vector<const Value*> values_;
  Value spread_;
  std::string fault_;
  int progress_ = 0;
};

/// Whether the call says `inplace=True`, as torch.nn.functional's activations may.
bool asks_in_place(const OpForm& form, std::span<const Value* const> values) {
  const bool* flag = form.parameters.back().name == "inplace" ? std::get_if<bool>(values.back()) : nullptr;
  return flag != nullptr && *flag;
}

Value call_form(const OpInfo& op, const OpForm& form, std::span<const Value* const> values, Device device) {
  if (!op.is_in_place_form && !asks_in_place(form, values)) return form.call({values, device});
  const auto* target = std::get_if<Tensor>(values[0]);
  if (target == nullptr) fail("{}: the target must be a tensor, but is {}", op.name, describe(*values[0]));
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the table's names are literals.
  return detail::write_result(op.name.data(), *target, std::get<Tensor>(form.call({values, device})));
}

}  // namespace

Value call_op(std::string_view name, std::span<const Value> arguments, const Keywords& keywords, Device device) {
  const OpInfo& op = op_named(name);
  for (const auto& keyword : keywords) check_keyword(op, keyword.first);
  std::string fault;
  int furthest = -1;
  for (const OpForm& form : op.forms) {
    const Binding binding(form, arguments, keywords);
    if (binding.fault().empty()) return call_form(op, form, binding.values(), device);
    if (binding.progress() > furthest) fault = binding.fault();
    furthest = std::max(furthest, binding.progress());
  }
  fail("{}: {}", name, fault);
}

}  // namespace weft::frontend
