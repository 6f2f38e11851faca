// Matching a call's arguments to one of an op's forms, as Python would.
#include <frontend/errors.h>
#include <frontend/suggest.h>

#include <algorithm>
#include <array>
#include <functional>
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
    {"sparse_grad", "every gradient is dense"},
    {"is_grads_batched", "call grad once for each"},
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
    fail_with<ArgumentError>("{}: the argument '{}' is not supported: {}", op.name, keyword, reason);
  }
  std::vector<std::string_view> names;
  for (const OpForm& form : op.forms) {
    for (const OpForm::Parameter& parameter : form.parameters) names.push_back(parameter.name);
  }
  fail_with<ArgumentError>("{}: there is no argument '{}'{}", op.name, keyword, suggestion(keyword, names));
}

/// One attempt to give each parameter of a form its value.
class Binding {
 public:
  Binding(const OpForm& form, std::span<const Value> arguments, const Keywords& keywords)
      : form_(form), values_(form.parameters.size(), &kAbsent) {
    fits_ = bind_positional(arguments) && bind_keywords(keywords) && has_required() && has_types();
  }

  [[nodiscard]] bool fits() const { return fits_; }
  /// Written only on request, since a later form often fits.
  [[nodiscard]] std::string fault() const { return fault_(); }
  /// Of several forms that fail, the one that got furthest has the most telling fault.
  [[nodiscard]] int progress() const { return progress_; }
  [[nodiscard]] std::span<const Value* const> values() const { return values_; }

 private:
  bool refuse(std::function<std::string()> fault) {
    fault_ = std::move(fault);
    return false;
  }

  bool bind_positional(std::span<const Value> arguments) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (i == values_.size() || form_.parameters[i].keyword_only) {
        return refuse([i, count = arguments.size()] {
          return fmt::format("it takes at most {} arguments by position, but got {}", i, count);
        });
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
    for (const auto& pair : keywords) {
      const std::string& keyword = pair.first;
      const std::optional<std::size_t> position = parameter_named(form_, keyword);
      if (!position) return refuse([&] { return fmt::format("'{}' does not go with the other arguments", keyword); });
      const OpForm::Parameter& parameter = form_.parameters[*position];
      if (values_[*position] != &kAbsent)
        return refuse([&] { return fmt::format("'{}' is given twice", parameter.name); });
      values_[*position] = &pair.second;
    }
    ++progress_;
    return true;
  }

  bool has_required() {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const OpForm::Parameter& parameter = form_.parameters[i];
      if (values_[i] == &kAbsent && parameter.default_text.empty()) {
        return refuse([&] { return fmt::format("the argument '{}' is missing", parameter.name); });
      }
    }
    ++progress_;
    return true;
  }

  bool has_types() {
    for (std::size_t i = 0; i < values_.size(); ++i, ++progress_) {
      const OpForm::Parameter& parameter = form_.parameters[i];
      const Value& value = *values_[i];
      const bool is_none = std::holds_alternative<std::monostate>(value);
      if (&value == &kAbsent || (is_none && parameter.takes_none) || parameter.matches(value)) continue;
      return refuse([&] {
        return fmt::format("'{}' must be of type {}, but is {}", parameter.name, parameter.type, describe(value));
      });
    }
    return true;
  }

  const OpForm& form_;
  SmallVector<const Value*, 12> values_;
  Value spread_;
  bool fits_ = false;
  std::function<std::string()> fault_;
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
  if (target == nullptr)
    fail_with<ArgumentError>("{}: the target must be a tensor, but is {}", op.name, describe(*values[0]));
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the table's names are literals.
  return detail::write_result(op.name.data(), *target, std::get<Tensor>(form.call({values, device})));
}

}  // namespace

Value call_op(std::string_view name, std::span<const Value> arguments, const Keywords& keywords, Device device) {
  return call_op(op_named(name), arguments, keywords, device);
}

Value call_op(const OpInfo& op, std::span<const Value> arguments, const Keywords& keywords, Device device) {
  for (const auto& keyword : keywords) check_keyword(op, keyword.first);
  const OpForm* nearest = &op.forms[0];
  int furthest = 0;
  for (const OpForm& form : op.forms) {
    const Binding binding(form, arguments, keywords);
    if (binding.fits()) return call_form(op, form, binding.values(), device);
    if (binding.progress() > furthest) nearest = &form;
    furthest = std::max(furthest, binding.progress());
  }
  fail_with<ArgumentError>("{}: {}", op.name, Binding(*nearest, arguments, keywords).fault());
}

}  // namespace weft::frontend
