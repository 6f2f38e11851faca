#include <frontend/tensor_access.h>
#include <frontend/tensor_files.h>
#include <runtime/backend.h>
#include <runtime/evaluate.h>

#include <algorithm>
#include <istream>

namespace weft {
namespace frontend {

Tensor from_host(HostArray array, Device device) {
  const DType dtype = storage_dtype(array.dtype);
  const Shape shape = storage_shape(array.shape, array.dtype);
  engine::NodePtr node = device.is_cuda()
                             ? runtime::upload(dtype, shape, array.memory.get(), device)
                             : engine::data(dtype, shape, {std::move(array.memory), 0, row_major_strides(shape)});
  return make_tensor(std::move(node), array.dtype, device);
}

HostArray to_host(const Tensor& tensor) {
  HostArray array{tensor.dtype(), tensor.shape(), nullptr};
  if (tensor.numel() == 0) return array;
  if (tensor.device().is_cuda()) {
    array.memory = runtime::allocate_host(checked_mul(tensor.numel(), size_of(array.dtype)));
    tensor.copy_to_host(array.memory.get());
  } else {
    array.memory = runtime::row_major_memory(node_of(tensor), tensor.device());
  }
  return array;
}

TensorFile::TensorFile(std::string path) : path_(std::move(path)) {
  in_context(path_, [&] {
    stream_ = open_for_reading(path_);
    is_npy_ = frontend::is_npy(*stream_);
    tensors_ = is_npy_ ? std::vector{read_npy_header(*stream_)} : read_safetensors_header(*stream_);
  });
}

TensorFile::~TensorFile() = default;

const StoredTensor& TensorFile::named_or_only(std::string_view name) const {
  const auto found = std::ranges::find(tensors_, name, &StoredTensor::name);
  if (found != tensors_.end()) return *found;
  if (tensors_.size() != 1) fail("{}: none of its {} tensors is named '{}'", path_, tensors_.size(), name);
  return tensors_[0];
}

Tensor TensorFile::read(const StoredTensor& stored, Device device) const {
  return from_host(in_context(path_, [&] { return read_elements(*stream_, stored); }), device);
}

void stage_npy(StagedFiles& files, const std::string& path, const Tensor& tensor) {
  const std::string header = in_context(path, [&] { return npy_header(tensor.dtype(), tensor.shape()); });
  files.add(path, {header, to_host(tensor).bytes()});
}

void stage_safetensors(StagedFiles& files, const std::string& path, const NamedTensors& tensors) {
  std::vector<StoredTensor> listed;
  std::vector<Tensor> all;
  for (const auto& [name, tensor] : tensors) {
    listed.push_back({.name = name, .dtype = tensor.dtype(), .shape = tensor.shape()});
    all.push_back(tensor);
  }
  // With the widest elements first, every tensor is aligned for readers that map the file.
  std::ranges::sort(listed, {}, [](const StoredTensor& tensor) {
    return std::pair(-size_of(tensor.dtype), std::string_view(tensor.name));
  });
  const std::string header = in_context(path, [&] { return safetensors_header(listed); });
  frontend::eval_row_major(all);
  std::vector<HostArray> arrays;
  std::vector<std::string_view> parts{header};
  for (const StoredTensor& stored : listed) {
    parts.push_back(arrays.emplace_back(to_host(tensors.at(stored.name))).bytes());
  }
  files.add(path, parts);
}

}  // namespace frontend

Tensor load_npy(const std::string& path, Device device) {
  const frontend::TensorFile file(path);
  if (!file.is_npy()) fail("{}: this is a safetensors file, so use load_safetensors", path);
  return file.read(file.tensors()[0], device);
}

NamedTensors load_safetensors(const std::string& path, Device device) {
  const frontend::TensorFile file(path);
  if (file.is_npy()) fail("{}: this is a .npy file, so use load_npy", path);
  NamedTensors tensors;
  for (const frontend::StoredTensor& stored : file.tensors()) tensors.emplace(stored.name, file.read(stored, device));
  return tensors;
}

void save_npy(const std::string& path, const Tensor& tensor) {
  frontend::StagedFiles files;
  frontend::stage_npy(files, path, tensor);
  files.commit();
}

void save_safetensors(const std::string& path, const NamedTensors& tensors) {
  frontend::StagedFiles files;
  frontend::stage_safetensors(files, path, tensors);
  files.commit();
}

}  // namespace weft
