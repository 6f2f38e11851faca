// Between tensors and the files that hold them.
#pragma once

#include <frontend/file_io.h>
#include <frontend/tensor_formats.h>
#include <weft/files.h>

namespace weft::frontend {

/// Neither copies on the CPU.
Tensor from_host(HostArray array, Device device);
HostArray to_host(const Tensor& tensor);

enum class TensorFormat : std::uint8_t { Npy, Npz, Safetensors, CheckpointIndex };

struct TensorSource;

/// An open file of tensors, whose content tells its format. Only the tensors that are asked for are read.
class TensorFile {
 public:
  /// A checkpoint's folder stands for its index, or for its only safetensors file.
  explicit TensorFile(const std::string& path);

  [[nodiscard]] TensorFormat format() const { return format_; }
  /// A .npy file holds one tensor, whose name is empty.
  [[nodiscard]] const std::vector<std::string>& names() const;
  /// The file's spelling of that name, or else its only name.
  [[nodiscard]] std::string named_or_only(const std::string& name) const;
  /// Takes one of names(). `wanted` is as for read_elements.
  [[nodiscard]] Tensor read(const std::string& name, Device device, std::optional<DType> wanted = {}) const;

 private:
  std::string path_;
  TensorFormat format_;
  std::shared_ptr<const TensorSource> source_;
};

void stage_npy(StagedFiles& files, const std::string& path, const Tensor& tensor);
void stage_npz(StagedFiles& files, const std::string& path, const NamedTensors& tensors);
void stage_safetensors(StagedFiles& files, const std::string& path, const NamedTensors& tensors);

}  // namespace weft::frontend
