// An op is defined once for each signature, as a free function, or as a method if it is a view. All else calls that:
//
//   tril(input, TriangleOptions{+diagonal: int = 0}) [in_place]
//
//   Tensor tril(const Tensor& input, const TriangleOptions& options = {});   // Defined in src/ops.
//   Tensor tril(const Tensor& input, Int diagonal);                          // The members by position.
//   ...and the same two as tril_, as Tensor::tril and as Tensor::tril_.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>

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
  /// A template loses ties. GCC 12 takes `{.dim = 1}` for a list of dims too, and every compiler `{}` for anything.
  bool is_template = false;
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

/// A call that ends before the options, with every argument given.
Overload before_options(const Overload& plain) {
  Overload overload{plain.result, {plain.parameters.begin(), plain.parameters.end() - 1}, {}, plain.parameters};
  for (CppParameter& parameter : overload.parameters) parameter.fallback = {};
  return overload;
}

/// Adds a member as a parameter, in the types of weft/positional.h.
void add_by_position(const Form& form, Parameter member, Overload& overload) {
  member.type = form.options->member(member.name).type;
  static const std::map<std::string_view, std::string> kWrappers{
      {"bool", "OnlyBool"}, {"float", "OnlyReal"}, {"str", "OnlyString"}};
  const auto wrapper = kWrappers.find(member.type.name);
  bool is_wrapped = wrapper != kWrappers.end();
  std::string type = is_wrapped ? wrapper->second : std::string(member.type.cpp);
  const bool is_optional = member.takes_none && cpp_type(member).starts_with("std::optional");
  if (is_optional) type = "std::optional<" + type + ">";
  type = passing(member.type, type);
  const bool may_stand_alone = overload.is_template && overload.filling.empty();
  if (may_stand_alone && member.default_text.empty() && (type == "OnlyBool" || type == "DType")) {
    // Only an exact match keeps x.var(true) from the deleted constructor of Dims.
    type = fmt::format("std::same_as<{}> auto", member.type.cpp);
    is_wrapped = false;
  }
  // By position, a member without a default may have to follow one that has.
  if (member.default_text.empty()) {
    for (CppParameter& earlier : overload.parameters) earlier.fallback = {};
  }
  const std::string& name = member.name;
  overload.parameters.push_back({type, name, member.default_text.empty() ? "" : cpp_default(member)});
  // In libtorch an undefined tensor stands for None too.
  const std::string test = member.type.name == "Tensor" ? fmt::format("{0} && {0}->defined()", name) : name;
  const std::string value = is_wrapped ? name + (is_optional ? "->value" : ".value") : name;
  overload.filling += fmt::format("  {}{}{};\n", is_optional ? "if (" + test + ") " : "",
                                  member.ignored ? "(void)" : "options." + name + " = ", value);
}

/// `x.sum(1, {.keepdim = true})`: the members that are marked +, and then the struct.
std::optional<Overload> leading_members_by_position(const Form& form, const Overload& plain) {
  Overload overload = before_options(plain);
  bool has_more = false;
  for (const Parameter& member : form.parameters) {
    has_more |= member.is_member && !member.also_positional && !member.ignored;
    if (!member.also_positional) continue;
    add_by_position(form, member, overload);
    overload.parameters.back().fallback = {};
  }
  if (!has_more || overload.filling.empty()) return {};
  overload.parameters.push_back({form.options->name, "options"});
  return overload;
}

bool has_keyword(const Form& form, std::string_view name) {
  return std::ranges::any_of(form.parameters, [&](const Parameter& p) { return p.keyword_only && p.name == name; });
}

bool ends_in_tensor_options(const Form& form) { return has_keyword(form, "dtype") && has_keyword(form, "device"); }

/// `x.sum(1, true)`: all members in PyTorch's order. As in libtorch, that includes those that are keywords in Python.
std::optional<Overload> all_members_by_position(const Form& form, const Overload& plain) {
  Overload overload = before_options(plain);
  overload.is_template = true;
  const std::size_t first = overload.parameters.size();
  for (const Parameter& member : form.parameters) {
    if (!member.is_member) continue;
    if (member.name == "inplace") break;  // Only calls by name can honour it.
    if (member.name == "dtype" && ends_in_tensor_options(form)) {
      overload.parameters.push_back({"const TensorOptions&", "tensor_options", "{}"});
      overload.filling +=
          "  if (tensor_options.dtype_opt()) options.dtype = tensor_options.dtype();\n"
          "  options.device = tensor_options.device_opt();\n";
      if (has_keyword(form, "requires_grad"))
        overload.filling += "  options.requires_grad = tensor_options.requires_grad();\n";
      break;
    }
    add_by_position(form, member, overload);
  }
  if (overload.filling.empty()) return {};
  overload.parameters[first].fallback = {};
  overload.filling.insert(0, fmt::format("  {} options;\n", form.options->name));
  return overload;
}

/// Whether the overload can be called with just these types.
bool takes(const Overload& overload, std::span<const CppParameter> arguments) {
  const std::span<const CppParameter> all = overload.parameters;
  return arguments.size() <= all.size() &&
         (arguments.size() == all.size() || !all[arguments.size()].fallback.empty()) &&
         std::ranges::equal(arguments, all.first(arguments.size()), {}, &CppParameter::type, &CppParameter::type);
}

std::vector<Overload> overloads_of(const Op& op) {
  std::vector<Overload> overloads;
  // Defaults go where they would give a call, such as x.max() or x.var(1), a second meaning.
  const auto add = [&](std::optional<Overload> overload) {
    if (!overload) return;
    const std::span<CppParameter> all = overload->parameters;
    for (std::size_t count = 1; count <= all.size(); ++count) {
      if (std::ranges::none_of(overloads, [&](const Overload& other) { return takes(other, all.first(count)); })) {
        continue;
      }
      if (count == all.size()) return;
      for (CppParameter& parameter : all.first(count + 1)) parameter.fallback = {};
    }
    overloads.push_back(*overload);
  };
  for (const Form& form : op.forms) {
    if (!form.in_cpp) continue;
    Overload plain{form.result.cpp, {}};
    for (const Parameter& parameter : form.parameters) {
      if (parameter.is_member || parameter.ignored) continue;
      plain.parameters.push_back({passing(parameter.type, cpp_type(parameter)), parameter.name,
                                  parameter.default_text.empty() ? "" : cpp_default(parameter)});
    }
    if (form.options != nullptr) plain.parameters.push_back({"const " + form.options->name + "&", "options", "{}"});
    add(plain);
    if (form.options == nullptr) continue;
    add(leading_members_by_position(form, plain));
    add(all_members_by_position(form, plain));
    // `hann_window(n, x.options())` skips the members before them.
    Form keywords = form;
    std::erase_if(keywords.parameters, [](const Parameter& parameter) { return !parameter.keyword_only; });
    if (ends_in_tensor_options(keywords)) add(all_members_by_position(keywords, plain));
  }
  return overloads;
}

/// For people, without the first `skipped` parameters.
std::string signatures_of(const Op& op, std::size_t skipped) {
  std::vector<std::string> signatures;
  for (const Form& form : op.forms) {
    if (!form.in_cpp) continue;
    std::vector<std::string> parts;
    for (const Parameter& parameter : std::span(form.parameters).subspan(skipped)) {
      if (parameter.ignored && (!parameter.is_member || parameter.keyword_only || parameter.name == "inplace"))
        continue;
      const std::string fallback = parameter.default_text.empty() ? "" : " = " + cpp_default(parameter);
      parts.push_back(fmt::format("{}: {}{}", parameter.name, parameter.type.for_people, fallback));
    }
    signatures.push_back(fmt::format("({})", fmt::join(parts, ", ")));
  }
  return fmt::format("{}", fmt::join(signatures, " or "));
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
    if (overloads.size() > 1 || is_view(overloads[0])) write_last_resort(op);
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

  /// A template too is defined in the library alone, so that users' compilers have only its declaration to read.
  void define_template(std::string_view result, const std::string& name, const CppParameters& parameters,
                       std::string_view qualifier, const std::string& body) {
    add(kDefinitions, "template <class>\n");
    define(result, name, parameters, qualifier, body);
    CppParameters deduced = parameters;
    for (CppParameter& parameter : deduced) {
      std::string& type = parameter.type;
      if (type.ends_with("> auto")) type = type.substr(type.find('<') + 1, type.find('>') - type.find('<') - 1);
    }
    add(kDefinitions, "template {} {}<void>{}{};\n", result, name, declared(deduced, false), qualifier);
  }

  void write_overload(const std::string& name, const Overload& overload, bool has_subject) {
    const auto& [result, all, filling, arguments, is_template] = overload;
    const std::string_view head = is_template ? "template <class = void>\n" : "";
    const auto definer = is_template ? &Writer::define_template : &Writer::define;
    add(kFunctions, "{}{} {}{};\n", head, result, name, declared(all, true));
    if (!filling.empty()) {
      (this->*definer)(result, name, all, "",
                       fmt::format("\n{}  return weft::{}{};", filling, name, passed(arguments)));
    }
    if (!has_subject) return;
    const CppParameters rest = without_subject(all);
    add(kMethods, "{}{} {}{} const;\n", head, result, name, declared(rest, true));
    const std::string body = fmt::format("\n{}  return weft::{}{};", filling, name,
                                         passed(with_subject(filling.empty() ? all : arguments, "", "*this")));
    (this->*definer)(result, "Tensor::" + name, rest, " const", body);
  }

  /// GCC spends up to 20 lines on each overload that does not fit. For a deleted one it quotes one line, this one.
  void write_last_resort(const Op& op) {
    constexpr const char* kDeleted =
        "#ifndef __clang__\ntemplate <class = void>\nvoid {}(...){} = delete;  // It takes {}\n#endif\n";
    add(kFunctions, kDeleted, op.name, "", signatures_of(op, 0));
    if (op.has_subject) add(kMethods, kDeleted, op.name, " const", signatures_of(op, 1));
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
  return may_be_absent && type != "Dims" && type != "FloatOrFloats" ? "std::optional<" + type + ">" : type;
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
