// Between tensors and the files that hold them.
#pragma once

#include <frontend/file_io.h>
#include <frontend/tensor_formats.h>
#include <weft/files.h>

namespace weft::frontend {

/// Neither copies on the CPU.
Tensor from_host(HostArray array, Device device);
HostArray to_host(const Tensor& tensor);

/// An open .npy or safetensors file, told apart by its content. Only the tensors that are asked for are read.
class TensorFile {
 public:
  explicit TensorFile(std::string path);
  ~TensorFile();

  /// A .npy file holds one, without a name.
  [[nodiscard]] const std::vector<StoredTensor>& tensors() const { return tensors_; }
  [[nodiscard]] bool is_npy() const { return is_npy_; }
  /// The tensor of that name, or else the only one.
  [[nodiscard]] const StoredTensor& named_or_only(std::string_view name) const;
  [[nodiscard]] Tensor read(const StoredTensor& stored, Device device) const;

 private:
  std::string path_;
  std::unique_ptr<std::istream> stream_;
  bool is_npy_ = false;
  std::vector<StoredTensor> tensors_;
};

void stage_npy(StagedFiles& files, const std::string& path, const Tensor& tensor);
void stage_safetensors(StagedFiles& files, const std::string& path, const NamedTensors& tensors);

}  // namespace weft::frontend
