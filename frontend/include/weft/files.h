// Tensors in files. Reading throws weft::Error for a truncated or inconsistent file. Saving replaces the file whole
// or not at all.
#pragma once

#include <weft/tensor.h>

#include <map>
#include <string>

namespace weft {

using NamedTensors = std::map<std::string, Tensor>;

/// uint16 becomes int32, and uint32 and uint64 become int64.
Tensor load_npy(const std::string& path, Device device = Device::cpu());
/// In these two, a tensor that no dtype of Weft's can hold throws weft::Error only once it is used.
NamedTensors load_npz(const std::string& path, Device device = Device::cpu());
/// It also takes the index of a sharded checkpoint, or a checkpoint's folder.
NamedTensors load_safetensors(const std::string& path, Device device = Device::cpu());

/// NumPy has no bfloat16.
void save_npy(const std::string& path, const Tensor& tensor);
void save_npz(const std::string& path, const NamedTensors& tensors);
/// Safetensors has no complex128.
void save_safetensors(const std::string& path, const NamedTensors& tensors);

}  // namespace weft
