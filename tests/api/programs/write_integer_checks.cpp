// usage: write_integer_checks OPS.DEF OUTPUT
// Writes a static_assert for each way in which C++ can pass a dim, a size or a count to an op of ops.def.
#include <fmt/format.h>

#include <fstream>
#include <map>
#include <set>

#include "declarations.h"

namespace {

using namespace weft::op_generator;

/// An argument of each type that a required parameter has.
const std::map<std::string_view, std::string> kSamples{{"Tensor", "x"},
                                                       {"Tensors", "{x, x}"},
                                                       {"Operand", "x"},
                                                       {"Number", "1"},
                                                       {"int", "1"},
                                                       {"float", "1"},
                                                       {"bool", "true"},
                                                       {"str", "\"\""},
                                                       {"Shape", "{1, 1}"},
                                                       {"Dims", "{1, 1}"},
                                                       {"DType", "weft::kFloat"},
                                                       {"Device", "weft::kCPU"},
                                                       {"FloatOrFloats", "1.0"},
                                                       {"ConvPadding", "0"}};

std::vector<std::string> spellings(const Type& type) {
  if (type.name == "int") return {"n"};
  if (type.name == "Shape") return {"{n}", "{n, 2}", "{2, n}"};
  if (type.name == "Dims") return {"n", "{n}", "{n, 2}", "{2, n}"};
  return {};
}

/// The lists of arguments in which `n` stands for the parameter, or for a part of it.
std::vector<std::vector<std::string>> arguments_with(const Form& form, const Parameter& tested) {
  std::vector<std::vector<std::string>> lists;
  const auto add = [&](const std::string& argument, bool by_position) {
    std::vector<std::string>& list = lists.emplace_back();
    for (const Parameter& parameter : form.parameters) {
      if (parameter.is_member ? !by_position || &parameter >= &tested : parameter.ignored) continue;
      list.push_back(&parameter == &tested ? argument : kSamples.at(parameter.type.name));
    }
    if (tested.is_member) list.push_back(argument);
  };
  for (const std::string& value : spellings((tested.is_member ? form.options->member(tested.name) : tested).type)) {
    if (tested.is_member) add(fmt::format("{{.{} = {}}}", tested.name, value), false);
    add(value, tested.is_member);
  }
  return lists;
}

std::set<std::string> calls_of(const Op& op) {
  std::set<std::string> calls;
  for (const Form& form : op.forms) {
    if (!form.in_cpp) continue;
    for (const Parameter& parameter : form.parameters) {
      if (parameter.ignored) continue;
      for (const std::vector<std::string>& list : arguments_with(form, parameter)) {
        for (const std::string& name : {op.name, op.in_place ? op.name + "_" : op.name}) {
          calls.insert(fmt::format("weft::{}({})", name, fmt::join(list, ", ")));
          if (op.has_subject)
            calls.insert(fmt::format("x.{}({})", name, fmt::join(list.begin() + 1, list.end(), ", ")));
        }
      }
    }
  }
  return calls;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  // PyTorch reads this bool as `unbiased`.
  const std::set<std::string> take_a_bool{"x.var(n)", "x.std(n)", "weft::var(x, n)", "weft::std(x, n)"};
  const Declarations declarations = read_declarations(argv[1]);
  std::ofstream file(argv[2]);
  file << "#include \"api/integer_checks.h\"\n";
  for (const Op& op : declarations.ops) {
    for (const std::string& call : calls_of(op)) {
      file << fmt::format("WEFT_TAKES({}, {});\n", take_a_bool.contains(call) ? "kIntegers | kBool" : "kIntegers",
                          call);
    }
  }
  return file.flush() ? 0 : 1;
}
