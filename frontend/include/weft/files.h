// Tensors in files. Reading throws weft::Error for a truncated or inconsistent file. Saving replaces the file whole
// or not at all.
#pragma once

#include <weft/tensor.h>

#include <map>
#include <string>

namespace weft {

using NamedTensors = std::map<std::string, Tensor>;

Tensor load_npy(const std::string& path, Device device = Device::cpu());
NamedTensors load_safetensors(const std::string& path, Device device = Device::cpu());

/// NumPy has no bfloat16.
void save_npy(const std::string& path, const Tensor& tensor);
/// Safetensors has no complex128.
void save_safetensors(const std::string& path, const NamedTensors& tensors);

}  // namespace weft
