#include "output_files.h"

#include <frontend/tensor_files.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include "commands.h"

namespace weft::cli {
namespace {

/// Whoever writes one of these expects a file. Any other ending, as in run_lr0.1, may well be a directory's.
constexpr std::array kOtherFormats{".bin",  ".ckpt", ".csv", ".gguf", ".h5",  ".hdf5", ".json",       ".mat",
                                   ".onnx", ".pkl",  ".pt",  ".pth",  ".txt", ".zip",  ".safetensor", ".tsv"};

void stage_directory(frontend::StagedFiles& files, const std::string& directory, const NamedTensors& outputs) {
  for (const auto& output : outputs) {
    const std::string& name = output.first;
    if (name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
      fail("output '{}' cannot be a file's name; write a .safetensors file instead", name);
    }
    // Refuse a dtype before the directory is made.
    frontend::in_context("output '" + name + "'", [&] { frontend::npy_header(output.second.dtype(), {}); });
  }
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) fail("{}: cannot make the directory: {}", directory, error.message());
  for (const auto& [name, tensor] : outputs) {
    frontend::stage_npy(files, std::filesystem::path(directory) / (name + ".npy"), tensor);
  }
}

}  // namespace

OutputKind output_kind(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  std::string ending = name.substr(std::min(name.rfind('.'), name.size()));
  for (char& c : ending) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (ending == ".npy") return OutputKind::Npy;
  if (ending == ".npz") return OutputKind::Npz;
  if (ending == ".safetensors") return OutputKind::Safetensors;
  if (std::error_code ignored;
      std::ranges::count(kOtherFormats, ending) > 0 && !std::filesystem::is_directory(path, ignored)) {
    throw UsageError(fmt::format("-o writes .safetensors, .npz and .npy files, but not {}; for a directory, write {}/",
                                 ending, path));
  }
  return OutputKind::Directory;
}

void stage_outputs(frontend::StagedFiles& files, const std::string& path, const NamedTensors& outputs) {
  const OutputKind kind = output_kind(path);
  if (kind == OutputKind::Safetensors) return frontend::stage_safetensors(files, path, outputs);
  if (kind == OutputKind::Npz) return frontend::stage_npz(files, path, outputs);
  if (kind == OutputKind::Directory) return stage_directory(files, path, outputs);
  if (outputs.size() != 1) {
    fail(
        "{}: a .npy file holds one tensor, but the graph has {} outputs; give -o a directory, a .npz or a .safetensors "
        "file",
        path, outputs.size());
  }
  frontend::stage_npy(files, path, outputs.begin()->second);
}

}  // namespace weft::cli
