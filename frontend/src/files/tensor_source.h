// What TensorFile needs of each format.
#pragma once

#include <frontend/tensor_formats.h>

#include <cstdio>
#include <functional>

namespace weft::frontend {

struct TensorSource {
  std::vector<std::string> names;
  /// Takes one of `names`. `wanted` is as for read_elements.
  std::function<HostArray(const std::string& name, std::optional<DType> wanted)> read;
};

/// These leave it to the caller to name the file in a message.
TensorSource open_npy(const std::string& path);
TensorSource open_npz(const std::string& path);
TensorSource open_safetensors(const std::string& path);
TensorSource open_checkpoint_index(const std::string& path);

/// An uncompressed archive, as from numpy.savez. Each member is its parts, one after the other.
using ZipMembers = std::vector<std::pair<std::string, std::vector<std::string_view>>>;
bool write_zip(std::FILE* file, const ZipMembers& members);

}  // namespace weft::frontend
