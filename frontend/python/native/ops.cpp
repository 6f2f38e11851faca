// Each row of the op table as a function, a method and an operator, where PyTorch has those.
#include <fmt/core.h>
#include <frontend/host_language.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>

#include "gil.h"
#include "observer.h"
#include "signatures.h"
#include "values.h"

namespace weft::python {
namespace {

using frontend::Keywords;
using frontend::OpInfo;
using frontend::Value;
using Values = SmallVector<Value, 4>;

/// PyTorch's other names for some ops.
constexpr auto kSynonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
    // clang-format off
    {"abs", "absolute"}, {"acos", "arccos"}, {"acosh", "arccosh"}, {"asin", "arcsin"}, {"asinh", "arcsinh"},
    {"atan", "arctan"}, {"atan2", "arctan2"}, {"atanh", "arctanh"}, {"cat", "concat"}, {"cat", "concatenate"},
    {"clamp", "clip"}, {"div", "divide"}, {"div", "true_divide"}, {"ge", "greater_equal"}, {"gt", "greater"},
    {"le", "less_equal"}, {"lt", "less"}, {"movedim", "moveaxis"}, {"mul", "multiply"}, {"ne", "not_equal"},
    {"neg", "negative"}, {"outer", "ger"}, {"sub", "subtract"}, {"transpose", "swapaxes"}, {"transpose", "swapdims"},
    {"trapezoid", "trapz"}, {"trunc", "fix"}, {"vstack", "row_stack"},
    // clang-format on
});

nb::handle values_indices_type;

bool names_the_cpu(const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr && *text == "cpu";
}

/// The table takes both "cpu" and a device that is left out for this one.
Device device_for(const Values& values, const Keywords& keywords) {
  const auto* subject = values.empty() ? nullptr : std::get_if<Tensor>(values.data());
  const Device device = subject != nullptr ? subject->device() : default_device();
  const bool asks_for_cpu = std::ranges::any_of(values, names_the_cpu) ||
                            std::ranges::any_of(keywords, names_the_cpu, &Keywords::value_type::second);
  if (!asks_for_cpu) return device;
  return default_device().is_cuda() ? Device::cpu() : default_device();
}

bool is_object_of(const Tensor& result, nb::handle argument) {
  const Tensor* const given = tensor_in(argument);
  return given != nullptr && frontend::is_same_tensor(*given, result);
}

/// An op that gives back its subject or its `out` gives back that very object.
nb::object call(const OpInfo& op, const Values& values, const Keywords& keywords, nb::handle subject, nb::handle out) {
  const Device device = device_for(values, keywords);
  Value result = released([&] { return frontend::call_op(op, values, keywords, device); });
  if (const auto* tensor = std::get_if<Tensor>(&result)) {
    if (is_object_of(*tensor, subject)) return nb::borrow(subject);
    if (is_object_of(*tensor, out)) return nb::borrow(out);
  } else if (std::ranges::count(op.forms, "values and indices", &frontend::OpForm::result) > 0) {
    return values_indices_type(*to_python(std::move(result)));
  }
  return to_python(std::move(result));
}

nb::object call_function(const OpInfo& op, const nb::args& arguments, const nb::kwargs& named) {
  if (is_observed()) return observe(op.name, arguments, named);
  Values values;
  for (const nb::handle argument : arguments) values.push_back(to_value(argument));
  Keywords keywords;
  nb::handle out = Py_None;
  for (const auto [key, argument] : named) {
    const auto keyword = nb::cast<std::string_view>(key);
    // Code passes these on with their default, which asks for nothing.
    if (argument.is_none() && (keyword == "out" || keyword == "generator")) continue;
    if (keyword == "out") out = argument;
    keywords.emplace_back(keyword, to_value(argument));
  }
  return call(op, values, keywords, arguments.empty() ? nb::handle(Py_None) : arguments[0], out);
}

bool is_operand(nb::handle object) {
  PyObject* const raw = object.ptr();
  return PyIndex_Check(raw) != 0 || PyFloat_Check(raw) || PyComplex_Check(raw) || nb::hasattr(object, "__array__");
}

nb::object call_operator(const OpInfo& op, nb::handle left, nb::handle right) {
  if (!is_operand(left) || !is_operand(right)) return nb::borrow(Py_NotImplemented);
  if (is_observed()) return observe(op.name, nb::make_tuple(left, right));
  Values values;
  values.push_back(to_value(left));
  values.push_back(to_value(right));
  return call(op, values, {}, left, Py_None);
}

/// Each signature is an overload that takes any arguments. The first gets every call, and the rest are for people.
template <class... Kind>
void define(nb::handle scope, std::string_view name, const OpInfo& op, Kind... kind) {
  const std::string own_name(name);
  const std::string summary(op.summary);
  for (const frontend::OpForm& form : op.forms) {
    for (const std::string& signature : signatures_of(name, form, sizeof...(Kind) > 0)) {
      const auto function = [&op](const nb::args& arguments, const nb::kwargs& named) {
        return call_function(op, arguments, named);
      };
      const auto method = [&op](nb::handle self, const nb::args& arguments, const nb::kwargs& named) {
        return call_function(op, nb::steal<nb::args>((nb::make_tuple(self) + arguments).release()), named);
      };
      const auto add = [&](const auto& callable) {
        nb::cpp_function_def(callable, nb::scope(scope), nb::name(own_name.c_str()), nb::sig(signature.c_str()),
                             summary.c_str(), kind...);
      };
      if constexpr (sizeof...(Kind) > 0) {
        add(method);
      } else {
        add(function);
      }
    }
  }
}

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

std::vector<std::string> names_of(const OpInfo& op) {
  std::vector<std::string> names{std::string(op.name)};
  const std::string_view ending = op.is_in_place_form ? "_" : "";
  for (const auto& [name, synonym] : kSynonyms) {
    if (name == op.name.substr(0, op.name.size() - ending.size())) names.emplace_back(synonym) += ending;
  }
  return names;
}

bool is_layer(const OpInfo& op) { return op.family == "layers" || op.family == "losses"; }

bool is_functional(const OpInfo& op) {
  return is_layer(op) || op.family == "functions" ||
         is_among(op.name, {"pad", "softmax", "log_softmax", "layer_norm", "linear", "one_hot"});
}

/// weft/_methods.py has those whose method differs from the function.
bool is_method(const OpInfo& op) {
  return !is_layer(op) && !op.name.starts_with("fft_") && !op.name.starts_with("linalg_") &&
         is_among(op.forms[0].parameters[0].type, {"tensor", "tensor or number"}) &&
         !is_among(op.name, {"real", "imag", "where", "split"});
}

void define_operators(nb::class_<Tensor>& tensor) {
  struct Operator {
    std::string_view method, op;
  };
  static constexpr auto kOperators = std::to_array<Operator>({
      // clang-format off
      {"add", "add"}, {"sub", "sub"}, {"mul", "mul"}, {"truediv", "div"}, {"floordiv", "floor_divide"},
      {"mod", "remainder"}, {"pow", "pow"}, {"and", "bitwise_and"}, {"or", "bitwise_or"}, {"xor", "bitwise_xor"},
      {"lshift", "bitwise_left_shift"}, {"rshift", "bitwise_right_shift"}, {"matmul", "matmul"},
      {"eq", "eq"}, {"ne", "ne"}, {"lt", "lt"}, {"le", "le"}, {"gt", "gt"}, {"ge", "ge"},
      // clang-format on
  });
  const auto add = [&](const std::string& method, std::string_view name, bool is_reflected) {
    const OpInfo& op = *std::ranges::find(frontend::all_ops(), name, &OpInfo::name);
    const std::string signature = fmt::format("def __{}__(self, other: Operand, /) -> Tensor", method);
    tensor.def(
        fmt::format("__{}__", method).c_str(),
        [&op, is_reflected](nb::handle self, nb::handle other) {
          return is_reflected ? call_operator(op, other, self) : call_operator(op, self, other);
        },
        nb::is_operator(), nb::sig(signature.c_str()));
  };
  for (const auto& [method, op] : kOperators) {
    add(std::string(method), op, false);
    if (is_among(op, {"eq", "ne", "lt", "le", "gt", "ge"})) continue;
    if (op != "div") add(fmt::format("r{}", method), op, true);
    if (op != "matmul") add(fmt::format("i{}", method), fmt::format("{}_", op), false);
  }
}

}  // namespace

void bind_ops(nb::module_& module) {
  values_indices_type = nb::object(nb::module_::import_("weft._types").attr("ValuesIndices")).release();
  auto tensor = nb::borrow<nb::class_<Tensor>>(nb::type<Tensor>());
  const nb::module_ ops = module.def_submodule("ops");
  const nb::module_ functional = module.def_submodule("functional");
  const auto prefixed = std::to_array<std::pair<std::string_view, nb::module_>>(
      {{"fft_", module.def_submodule("fft")}, {"linalg_", module.def_submodule("linalg")}});
  nb::dict families;
  for (const OpInfo& op : frontend::all_ops()) {
    if (op.name == "getitem" || op.name == "setitem") continue;
    if (!op.is_in_place_form) families[nb::cast(op.name)] = op.family;
    for (const std::string& name : names_of(op)) {
      define(ops, name, op);
      if (is_method(op)) define(tensor, name, op, nb::is_method());
    }
    if (is_functional(op)) define(functional, op.name, op);
    for (const auto& [prefix, home] : prefixed) {
      if (op.name.starts_with(prefix)) define(home, op.name.substr(prefix.size()), op);
    }
  }
  module.attr("families") = families;
  define_operators(tensor);
}

}  // namespace weft::python
