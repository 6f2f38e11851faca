#pragma once

#include <weft/files.h>

namespace weft::cli {

/// Reads arguments of the forms NAME=FILE and FILE.safetensors, and returns those of `wanted` that they hold.
/// `role` is "input" or "output", for messages.
NamedTensors read_tensor_arguments(const std::vector<std::string>& arguments, const std::vector<std::string>& wanted,
                                   std::string_view role, Device device);

}  // namespace weft::cli
