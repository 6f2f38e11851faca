#include "tensor_arguments.h"

#include <frontend/binding.h>
#include <frontend/suggest.h>

#include <filesystem>
#include <set>

#include "commands.h"

namespace weft::cli {
namespace {

struct TensorArgument {
  std::string name;
  std::string path;
};

TensorArgument split(const std::string& argument) {
  const std::size_t sign = argument.find('=');
  // Paths such as runs/lr=0.1/weights.safetensors are common.
  std::error_code ignored;
  if (sign == std::string::npos || argument.find('/') < sign || std::filesystem::exists(argument, ignored)) {
    return {"", argument};
  }
  if (sign == 0 || sign + 1 == argument.size()) throw UsageError("expected NAME=FILE, but got '" + argument + "'");
  return {argument.substr(0, sign), argument.substr(sign + 1)};
}

}  // namespace

std::map<std::string, TensorInFile> find_tensors(const std::vector<std::string>& arguments,
                                                 const std::vector<std::string>& wanted, std::string_view role) {
  const std::set<std::string_view> is_wanted(wanted.begin(), wanted.end());
  std::map<std::string, TensorInFile> tensors;
  for (const std::string& text : arguments) {
    const TensorArgument argument = split(text);
    const std::string named =
        is_wanted.contains(argument.name) ? argument.name : frontend::as_identifier(argument.name);
    if (!argument.name.empty() && !is_wanted.contains(named)) {
      fail("the graph has no {} '{}'{}", role, argument.name,
           frontend::suggestion(argument.name, {wanted.begin(), wanted.end()}));
    }
    const frontend::TensorFile file(argument.path);
    const auto take = [&](const std::string& name, const std::string& spelling) {
      if (tensors.emplace(name, TensorInFile{file, spelling}).second) return;
      fail("{} '{}' is given twice, the second time in {}{}", role, name, argument.path,
           role == "input" ? "; to replace a weight, give the weights with -w and the new value with -i" : "");
    };
    if (!argument.name.empty()) {
      take(named, file.named_or_only(argument.name));
    } else if (file.format() == frontend::TensorFormat::Npy) {
      throw UsageError(fmt::format("a .npy file does not say which {} it holds; write {}={}", role,
                                   wanted.size() == 1 ? wanted[0] : "NAME", argument.path));
    } else {
      const auto matches =
          frontend::in_context(argument.path, [&] { return frontend::match_names(wanted, file.names()); });
      for (const auto& [name, spelling] : matches) take(name, spelling);
    }
  }
  return tensors;
}

}  // namespace weft::cli
