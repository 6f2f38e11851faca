// An op is defined once for each signature, as a free function, or as a method if it is a view. All else calls that:
//
//   tril(input, TriangleOptions{+diagonal: int = 0}) [in_place]
//
//   Tensor tril(const Tensor& input, const TriangleOptions& options = {});   // Defined in src/ops.
//   Tensor tril(const Tensor& input, Int diagonal);
//   ...and the same two as tril_, as Tensor::tril and as Tensor::tril_.
#include <fmt/format.h>

#include <algorithm>

#include "writers.h"

namespace weft::op_generator {
namespace {

constexpr const char* kOptions = "include/weft/options.h";
constexpr const char* kFunctions = "include/weft/ops/functions.inc";
constexpr const char* kMethods = "include/weft/ops/tensor_methods.inc";
constexpr const char* kRefMethods = "include/weft/ops/ref_methods.inc";
constexpr const char* kDefinitions = "forwarding.cpp";

struct CppParameter {
  std::string type;
  std::string name;
  std::string fallback = {};
};
using CppParameters = std::vector<CppParameter>;

struct Overload {
  std::string_view result;
  CppParameters parameters;
  /// Where members of the options come by position: the statements that fill in the struct, and the call's arguments.
  std::string filling = {};
  CppParameters passed = {};
};

std::string declared(const CppParameters& parameters, bool with_defaults) {
  std::vector<std::string> parts;
  for (const auto& [type, name, fallback] : parameters) {
    parts.push_back(fmt::format("{} {}{}", type, name, with_defaults && !fallback.empty() ? " = " + fallback : ""));
  }
  return fmt::format("({})", fmt::join(parts, ", "));
}

std::string passed(const CppParameters& parameters) {
  std::vector<std::string_view> names(parameters.size());
  std::ranges::transform(parameters, names.begin(), &CppParameter::name);
  return fmt::format("({})", fmt::join(names, ", "));
}

CppParameters without_subject(const CppParameters& parameters) { return {parameters.begin() + 1, parameters.end()}; }

CppParameters with_subject(CppParameters parameters, std::string type, std::string name) {
  parameters[0] = {std::move(type), std::move(name)};
  return parameters;
}

std::string passing(const Type& type, std::string_view cpp) {
  return fmt::format(fmt::runtime(type.by_reference ? "const {}&" : "{}"), cpp);
}

Overload with_positional_members(const Form& form, const Overload& plain) {
  Overload overload{plain.result, {plain.parameters.begin(), plain.parameters.end() - 1}, {}, plain.parameters};
  bool has_more = false;
  for (const Parameter& parameter : form.parameters) {
    has_more |= parameter.is_member && !parameter.also_positional && !parameter.ignored;
    if (!parameter.also_positional) continue;
    const Type& type = form.options->member(parameter.name).type;
    // A plain bool would take the 1 of x.var(1).
    overload.parameters.push_back(
        {type.name == "bool" ? "std::same_as<bool> auto" : passing(type, type.cpp), parameter.name});
    overload.filling += fmt::format("  options.{0} = {0};\n", parameter.name);
  }
  if (has_more) {
    overload.parameters.push_back({form.options->name, "options", "{}"});
  } else {
    overload.filling.insert(0, fmt::format("  {} options;\n", form.options->name));
  }
  return overload;
}

std::vector<Overload> overloads_of(const Op& op) {
  std::vector<Overload> overloads;
  const auto exists = [&](const CppParameters& parameters) {
    return std::ranges::any_of(overloads, [&](const Overload& other) {
      return std::ranges::equal(parameters, other.parameters, {}, &CppParameter::type, &CppParameter::type);
    });
  };
  const auto add = [&](const Overload& overload) {
    if (!exists(overload.parameters)) overloads.push_back(overload);
  };
  for (const Form& form : op.forms) {
    if (!form.in_cpp) continue;
    Overload plain{form.result.cpp, {}};
    for (const Parameter& parameter : form.parameters) {
      if (parameter.is_member || parameter.ignored) continue;
      plain.parameters.push_back({passing(parameter.type, cpp_type(parameter)), parameter.name,
                                  parameter.default_text.empty() ? "" : cpp_default(parameter)});
    }
    if (form.options != nullptr) {
      // With a default, x.max() would have two meanings.
      plain.parameters.push_back(
          {"const " + form.options->name + "&", "options", exists(plain.parameters) ? "" : "{}"});
    }
    add(plain);
    if (std::ranges::any_of(form.parameters, &Parameter::also_positional)) add(with_positional_members(form, plain));
  }
  return overloads;
}

class Writer {
 public:
  explicit Writer(Files& files) : files_(files) {}

  void write(const Options& options) {
    add(kOptions, "struct {} {{\n  ByName by_name = {{}};\n", options.name);
    for (const Parameter& member : options.members) {
      if (!member.ignored) add(kOptions, "  {} {} = {};\n", cpp_type(member), member.name, cpp_default(member));
    }
    add(kOptions, "}};\n\n");
  }

  void write(const Op& op) {
    const std::vector<Overload> overloads = overloads_of(op);
    if (overloads.empty()) return;
    const std::string comment = fmt::format("\n/// {}\n", fmt::join(op.summary_lines, "\n/// "));
    files_[kFunctions] += comment;
    if (op.has_subject) files_[kMethods] += comment;
    if (is_view(overloads[0])) add(kRefMethods, "using Tensor::{};\n", op.name);
    for (const Overload& overload : overloads) {
      is_view(overload) ? write_view(op.name, overload) : write_overload(op.name, overload, op.has_subject);
      if (op.in_place) write_in_place(op.name, overload);
    }
  }

 private:
  template <class... Arguments>
  void add(const char* path, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    files_[path] += fmt::format(format, std::forward<Arguments>(arguments)...);
  }

  static bool is_view(const Overload& overload) { return overload.result.starts_with("Ref"); }

  void define(std::string_view result, const std::string& name, const CppParameters& parameters,
              std::string_view qualifier, const std::string& body) {
    add(kDefinitions, "{} {}{}{} {{ {} }}\n", result, name, declared(parameters, false), qualifier, body);
  }

  void write_overload(const std::string& name, const Overload& overload, bool has_subject) {
    const auto& [result, all, filling, arguments] = overload;
    const CppParameters rest = without_subject(all);
    if (!filling.empty()) {
      // A template loses ties: GCC 12 takes `{.dim = 1}` for a list of dims too.
      constexpr const char* kTemplate = "template <class = void>\n{} {}{}{} {{\n{}  return {}::{}{};\n}}\n";
      add(kFunctions, kTemplate, result, name, declared(all, true), "", filling, "weft", name, passed(arguments));
      if (!has_subject) return;
      return add(kMethods, kTemplate, result, name, declared(rest, true), " const", filling, "Tensor", name,
                 passed(without_subject(arguments)));
    }
    add(kFunctions, "{} {}{};\n", result, name, declared(all, true));
    if (!has_subject) return;
    add(kMethods, "{} {}{} const;\n", result, name, declared(rest, true));
    define(result, "Tensor::" + name, rest, " const",
           fmt::format("return weft::{}{};", name, passed(with_subject(all, "", "*this"))));
  }

  void write_in_place(const std::string& name, Overload overload) {
    overload.parameters[0].type = "const Tensor&";
    write_overload(name + "_", overload, true);
    if (!overload.filling.empty()) return;
    define(overload.result, name + "_", overload.parameters, "",
           fmt::format(R"(return detail::write_result("{0}_", {1}, weft::{0}{2});)", name, overload.parameters[0].name,
                       passed(overload.parameters)));
  }

  /// A view of a temporary copy must know that an assignment to it would be lost.
  void write_view(const std::string& name, const Overload& overload) {
    const CppParameters rest = without_subject(overload.parameters);
    const std::string call = name + passed(rest);
    add(kMethods, "[[nodiscard]] {0} {1}{2} const&;\n[[nodiscard]] {0} {1}{2} &&;\n", overload.result, name,
        declared(rest, true));
    add(kRefMethods, "[[nodiscard]] {} {}{} &&;\n", overload.result, name, declared(rest, true));
    define(overload.result, "Tensor::" + name, rest, " &&",
           fmt::format("const bool unshared = is_unshared(); return cut_off_if(unshared, Tensor::{});", call));
    define(overload.result, "Ref::" + name, rest, " &&", fmt::format("return derive(Tensor::{});", call));
    for (const std::string type : {"const Tensor&", "Tensor&&", "Ref&&"}) {
      const CppParameters all = with_subject(overload.parameters, type, overload.parameters[0].name);
      add(kFunctions, "{} {}{};\n", overload.result, name, declared(all, true));
      define(overload.result, name, all, "", fmt::format("return static_cast<{}>({}).{};", type, all[0].name, call));
    }
  }

  Files& files_;
};

}  // namespace

std::string cpp_default(const Parameter& parameter) {
  const std::string& text = parameter.default_text;
  if (text.empty() || text == "None") return "{}";
  if (text == "True" || text == "False") return text == "True" ? "true" : "false";
  return text.starts_with('[') ? '{' + text.substr(1, text.size() - 2) + '}' : text;
}

std::string cpp_type(const Parameter& parameter) {
  // The structs come before Tensor is complete.
  const std::string type(parameter.is_member && parameter.type.name == "Tensor" ? "Operand" : parameter.type.cpp);
  const bool may_be_absent =
      parameter.default_text.empty() ? parameter.is_member || parameter.takes_none : parameter.default_text == "None";
  return may_be_absent && type != "Dims" && type != "Floats" ? "std::optional<" + type + ">" : type;
}

void write_cpp_api(const Declarations& declarations, Files& files) {
  files[kOptions] =
      R"(// Optional arguments, with PyTorch's names, order and defaults: `x.sum({.dim = 1, .keepdim = true})`.
#pragma once

#include <weft/device.h>
#include <weft/operand.h>

#include <optional>
#include <string_view>

namespace weft {

/// Leads every struct here, so that only designated initialisers fit it and `x.sum({0, 1})` means two dims.
enum class ByName : std::uint8_t {};

)";
  files[kDefinitions] = "#include <weft/tensor.h>\n\nnamespace weft {\n\n";
  Writer writer(files);
  for (const Options& options : declarations.options) writer.write(options);
  for (const Op& op : declarations.ops) writer.write(op);
  for (const char* path : {kOptions, kDefinitions}) files[path] += "}  // namespace weft\n";
}

}  // namespace weft::op_generator
