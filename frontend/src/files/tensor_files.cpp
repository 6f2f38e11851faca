#include <fmt/format.h>
#include <frontend/binding.h>
#include <frontend/tensor_access.h>
#include <frontend/tensor_files.h>
#include <runtime/backend.h>
#include <runtime/evaluate.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <istream>
#include <list>

#include "files/stored_bytes.h"
#include "files/tensor_source.h"
#include "tensor/impl.h"

namespace weft {
namespace frontend {
namespace {

/// Anything but a checkpoint's folder stands for itself.
std::string file_meant_by(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return path;
  for (const std::string_view ending : {".safetensors.index.json", ".safetensors"}) {
    std::vector<std::string> files;
    for (const fs::path& file : fs::directory_iterator(path, ignored)) {
      const std::string name = file.filename();
      if (name.ends_with(ending) && !name.starts_with('.')) files.push_back(file);
    }
    std::ranges::sort(files);
    if (files.size() > 1)
      fail("{}: this directory has several checkpoints; name one of {}", path, fmt::join(files, ", "));
    if (files.size() == 1) return files[0];
  }
  return path;
}

TensorFormat format_of(const std::string& path) {
  const std::unique_ptr<std::istream> stream = open_for_reading(path);
  if (is_npy(*stream)) return TensorFormat::Npy;
  const std::string start = read_bytes(*stream, 0, 4096);
  if (start.starts_with(kZipMagic) || start.starts_with("PK\5\6")) return TensorFormat::Npz;
  // A safetensors file has a length of under 2^32 before its JSON, and text has no two zero bytes in a row.
  const bool is_text = start.size() >= 8 && (start[6] != '\0' || start[7] != '\0');
  const bool is_json = is_text && start.find('{') != std::string::npos && start.find('"') != std::string::npos;
  return is_json ? TensorFormat::CheckpointIndex : TensorFormat::Safetensors;
}

TensorFile open_as(const std::string& path, TensorFormat expected) {
  static constexpr std::array kAdvice{"a .npy file, so use load_npy", "a .npz file from numpy.savez, so use load_npz",
                                      "a safetensors file, so use load_safetensors"};
  TensorFile file(path);
  const TensorFormat found = file.format() == TensorFormat::CheckpointIndex ? TensorFormat::Safetensors : file.format();
  if (found != expected) fail("{}: this is {}", path, kAdvice.at(static_cast<std::size_t>(found)));
  return file;
}

NamedTensors read_all(const TensorFile& file, Device device) {
  NamedTensors tensors;
  for (const std::string& name : file.names()) {
    try {
      tensors.emplace(name, file.read(name, device));
    } catch (const UnsupportedTensor& error) {
      tensors.emplace(name,
                      deferred_tensor([message = std::string(error.what())]() -> Tensor { throw Error(message); }));
    }
  }
  return tensors;
}

}  // namespace

Tensor from_host(HostArray array, Device device) {
  const DType dtype = storage_dtype(array.dtype);
  const Shape shape = storage_shape(array.shape, array.dtype);
  engine::NodePtr node =
      device.is_cuda() ? runtime::upload(dtype, shape, array.memory.get(), device)
                       : runtime::adopt(dtype, shape, std::move(array.memory), runtime::Storage::Access::Borrowed);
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

TensorFile::TensorFile(const std::string& path)
    : path_(file_meant_by(path)), format_(in_context(path_, [&] { return format_of(path_); })) {
  static constexpr std::array kOpeners{open_npy, open_npz, open_safetensors, open_checkpoint_index};
  source_ = in_context(
      path_, [&] { return std::make_shared<TensorSource>(kOpeners.at(static_cast<std::size_t>(format_))(path_)); });
}

const std::vector<std::string>& TensorFile::names() const { return source_->names; }

std::string TensorFile::named_or_only(const std::string& name) const {
  if (names().size() == 1) return names()[0];
  const auto matches = in_context(path_, [&] { return match_names({name}, names()); });
  if (matches.empty()) fail("{}: none of its {} tensors is named '{}'", path_, names().size(), name);
  return matches.begin()->second;
}

Tensor TensorFile::read(const std::string& name, Device device, std::optional<DType> wanted) const {
  const std::string context = name.empty() ? path_ : fmt::format("{}: tensor '{}'", path_, name);
  return from_host(in_context(context, [&] { return source_->read(name, wanted); }), device);
}

void stage_npy(StagedFiles& files, const std::string& path, const Tensor& tensor) {
  const std::string header = in_context(path, [&] { return npy_header(tensor.dtype(), tensor.shape()); });
  files.add(path, {header, to_host(tensor).bytes()});
}

void stage_npz(StagedFiles& files, const std::string& path, const NamedTensors& tensors) {
  std::list<std::string> headers;
  ZipMembers members;
  for (const auto& [name, tensor] : tensors) {
    const auto header = [&x = tensor] { return npy_header(x.dtype(), x.shape()); };
    members.push_back({name + ".npy", {headers.emplace_back(in_context(fmt::format("{}: '{}'", path, name), header))}});
  }
  const std::vector<Tensor> all = tensors_of(tensors);
  eval_row_major(all);
  std::vector<HostArray> arrays;
  for (std::size_t i = 0; i < all.size(); ++i)
    members[i].second.push_back(arrays.emplace_back(to_host(all[i])).bytes());
  files.add_written(path, [&](std::FILE* file) { return write_zip(file, members); });
}

void stage_safetensors(StagedFiles& files, const std::string& path, const NamedTensors& tensors) {
  std::vector<StoredTensor> listed;
  listed.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) {
    listed.push_back({.name = name, .dtype = tensor.dtype(), .shape = tensor.shape()});
  }
  // With the widest elements first, every tensor is aligned for readers that map the file.
  std::ranges::sort(listed, {}, [](const StoredTensor& tensor) {
    return std::pair(-size_of(tensor.dtype), std::string_view(tensor.name));
  });
  const std::string header = in_context(path, [&] { return safetensors_header(listed); });
  eval_row_major(tensors_of(tensors));
  std::vector<HostArray> arrays;
  std::vector<std::string_view> parts{header};
  for (const StoredTensor& stored : listed) {
    parts.push_back(arrays.emplace_back(to_host(tensors.at(stored.name))).bytes());
  }
  files.add(path, parts);
}

}  // namespace frontend

Tensor load_npy(const std::string& path, Device device) {
  return frontend::open_as(path, frontend::TensorFormat::Npy).read("", device);
}

NamedTensors load_npz(const std::string& path, Device device) {
  return frontend::read_all(frontend::open_as(path, frontend::TensorFormat::Npz), device);
}

NamedTensors load_safetensors(const std::string& path, Device device) {
  return frontend::read_all(frontend::open_as(path, frontend::TensorFormat::Safetensors), device);
}

void save_npy(const std::string& path, const Tensor& tensor) {
  frontend::StagedFiles files;
  frontend::stage_npy(files, path, tensor);
  files.commit();
}

void save_npz(const std::string& path, const NamedTensors& tensors) {
  frontend::StagedFiles files;
  frontend::stage_npz(files, path, tensors);
  files.commit();
}

void save_safetensors(const std::string& path, const NamedTensors& tensors) {
  frontend::StagedFiles files;
  frontend::stage_safetensors(files, path, tensors);
  files.commit();
}

}  // namespace weft
