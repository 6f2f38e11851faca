// Each signature becomes a list of parameters, and a function that converts a call's arguments and passes them on.
#include <fmt/format.h>

#include "writers.h"

namespace weft::op_generator {
namespace {

std::string parameter_row(const Parameter& parameter) {
  return fmt::format(R"x(    {{"{}", "{}", Converter<{}>::matches, R"({})", {}, {}, {}}},)x", parameter.name,
                     parameter.type.for_people, parameter.type.cpp, parameter.default_text, parameter.takes_none,
                     parameter.keyword_only, parameter.spreads);
}

std::string argument(const Form& form, std::size_t position) {
  const Parameter& parameter = form.parameters[position];
  if (parameter.default_text.empty() && !parameter.takes_none) {
    return fmt::format("arguments.get<{}>({})", parameter.type.cpp, position);
  }
  return fmt::format("arguments.get_or<{}, {}>({}, {})", parameter.type.cpp,
                     cpp_type(parameter.is_member ? form.options->member(parameter.name) : parameter), position,
                     cpp_default(parameter));
}

std::string call_body(const Form& form) {
  std::string filling = form.options != nullptr ? fmt::format("  {} options;\n", form.options->name) : "";
  std::vector<std::string> arguments;
  for (std::size_t i = 0; i < form.parameters.size(); ++i) {
    const Parameter& parameter = form.parameters[i];
    if (parameter.ignored) continue;
    if (parameter.is_member) {
      filling += fmt::format("  options.{} = {};\n", parameter.name, argument(form, i));
    } else {
      arguments.push_back(argument(form, i));
    }
  }
  if (form.options != nullptr) arguments.emplace_back("options");
  return fmt::format("{}  return result_value({}({}));\n", filling, form.callee, fmt::join(arguments, ", "));
}

}  // namespace

void write_table(const Declarations& declarations, Files& files) {
  std::string definitions;
  std::string rows;
  for (const Op& op : declarations.ops) {
    std::vector<std::string> forms;
    for (const Form& form : op.forms) {
      if (!form.in_table) continue;
      const std::string id = fmt::format("{}_{}", op.name, forms.size());
      definitions += fmt::format("constexpr OpForm::Parameter parameters_of_{}[] = {{\n", id);
      for (const Parameter& parameter : form.parameters) definitions += parameter_row(parameter) + '\n';
      definitions += fmt::format("}};\nValue call_{}(const BoundArguments& arguments) {{\n{}}}\n", id, call_body(form));
      forms.push_back(fmt::format("{{parameters_of_{0}, \"{1}\", call_{0}}}", id, form.result.for_people));
    }
    if (forms.empty()) continue;
    definitions += fmt::format("constexpr OpForm forms_of_{}[] = {{{}}};\n\n", op.name, fmt::join(forms, ", "));
    rows += fmt::format("    {{\"{0}\", \"{1}\", R\"text({2})text\", forms_of_{0}}},\n", op.name, op.family,
                        fmt::join(op.summary_lines, " "));
    if (!op.in_place) continue;
    rows += fmt::format("    {{\"{0}_\", \"{1}\", \"The in-place form of {0}.\", forms_of_{0}, true}},\n", op.name,
                        op.family);
  }
  files["op_table.cpp"] = fmt::format(R"(#include "table/arguments.h"
#include "table/by_name.h"

namespace weft::frontend {{
namespace {{

{}constexpr OpInfo kOps[] = {{
{}}};

}}  // namespace

std::span<const OpInfo> all_ops() {{ return kOps; }}

}}  // namespace weft::frontend
)",
                                      definitions, rows);
}

}  // namespace weft::op_generator
