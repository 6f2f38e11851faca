#pragma once

#include <frontend/tensor_files.h>

namespace weft::cli {

/// A tensor that has not been read yet.
struct TensorInFile {
  frontend::TensorFile file;
  /// As the file spells it.
  std::string name;
};

/// Takes arguments of the forms NAME=FILE and FILE, and finds those of `wanted` that they hold.
/// `role` is "input" or "output", for messages.
std::map<std::string, TensorInFile> find_tensors(const std::vector<std::string>& arguments,
                                                 const std::vector<std::string>& wanted, std::string_view role);

}  // namespace weft::cli
