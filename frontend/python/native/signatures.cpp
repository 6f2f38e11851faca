#include "signatures.h"

#include <engine/check.h>

#include <algorithm>
#include <array>

namespace weft::python {
namespace {

using Parameter = frontend::OpForm::Parameter;

struct TypeNames {
  std::string_view in_table;
  std::string_view of_parameter;
  /// Of each of a list's items that come as separate arguments.
  std::string_view of_item = {};
  std::string_view of_result = {};
};

constexpr auto kTypeNames = std::to_array<TypeNames>({
    {"tensor", "Tensor", "", "Tensor"},
    {"list of tensor", "Sequence[Tensor]", "Tensor", "tuple[Tensor, ...]"},
    {"tensor or number", "Operand"},
    {"number", "Operand"},
    {"int", "IntLike"},
    {"float", "FloatLike"},
    {"bool", "Bool", "", "Bool"},
    {"string", "str"},
    {"dtype", "DTypeLike"},
    {"device", "DeviceLike"},
    {"list of int", "Sequence[IntLike]", "IntLike"},
    {"int or list of int", "Dims", "IntLike"},
    {"float or list of float", "Float | Sequence[Float]"},
    {"int, list of int or string", "Dims | str"},
    {"value", "Any", "Any", "Any"},
    {"values and indices", "", "", "ValuesIndices"},
});

const TypeNames& names_of(std::string_view type) {
  const auto found = std::ranges::find(kTypeNames, type, &TypeNames::in_table);
  ensure(found != kTypeNames.end(), "a type of the op table has no name in Python");
  return *found;
}

std::string annotated(const Parameter& parameter) {
  return fmt::format("{}: {}{}{}{}", parameter.name, names_of(parameter.type).of_parameter,
                     parameter.takes_none ? " | None" : "", parameter.default_text.empty() ? "" : " = ",
                     parameter.default_text);
}

std::string signature(std::string_view name, const frontend::OpForm& form, bool is_method, bool is_spread) {
  std::string list = is_method ? "self" : "";
  const auto add = [&](std::string_view text) { (list += list.empty() ? "" : ", ") += text; };
  bool has_star = false;
  for (const Parameter& parameter : form.parameters.subspan(is_method ? 1 : 0)) {
    if (parameter.spreads && is_spread) {
      add(fmt::format("*{}: {}", parameter.name, names_of(parameter.type).of_item));
      has_star = true;
      continue;
    }
    if (parameter.keyword_only && !std::exchange(has_star, true)) add("*");
    add(annotated(parameter));
  }
  return fmt::format("def {}({}) -> {}", name, list, names_of(form.result).of_result);
}

}  // namespace

std::vector<std::string> signatures_of(std::string_view name, const frontend::OpForm& form, bool is_method) {
  std::vector<std::string> signatures{signature(name, form, is_method, false)};
  if (std::ranges::any_of(form.parameters, &Parameter::spreads)) {
    signatures.push_back(signature(name, form, is_method, true));
  }
  return signatures;
}

}  // namespace weft::python
