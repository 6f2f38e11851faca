#include "tensor_arguments.h"

#include <frontend/suggest.h>
#include <frontend/tensor_files.h>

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

NamedTensors read_tensor_arguments(const std::vector<std::string>& arguments, const std::vector<std::string>& wanted,
                                   std::string_view role, Device device) {
  const std::set<std::string_view> is_wanted(wanted.begin(), wanted.end());
  NamedTensors tensors;
  for (const std::string& text : arguments) {
    const TensorArgument argument = split(text);
    if (!argument.name.empty() && !is_wanted.contains(argument.name)) {
      fail("the graph has no {} '{}'{}", role, argument.name,
           frontend::suggestion(argument.name, {wanted.begin(), wanted.end()}));
    }
    const frontend::TensorFile file(argument.path);
    const auto take = [&](const std::string& name, const frontend::StoredTensor& stored) {
      if (tensors.contains(name)) fail("{} '{}' is given twice, the second time in {}", role, name, argument.path);
      tensors.emplace(name, file.read(stored, device));
    };
    if (!argument.name.empty()) {
      take(argument.name, file.named_or_only(argument.name));
    } else if (file.is_npy()) {
      throw UsageError(fmt::format("a .npy file does not say which {} it holds; write {}={}", role,
                                   wanted.size() == 1 ? wanted[0] : "NAME", argument.path));
    } else {
      for (const frontend::StoredTensor& stored : file.tensors()) {
        if (is_wanted.contains(stored.name)) take(stored.name, stored);
      }
    }
  }
  return tensors;
}

}  // namespace weft::cli
