// What -o writes.
#pragma once

#include <frontend/file_io.h>
#include <weft/files.h>

namespace weft::cli {

enum class OutputKind : std::uint8_t { Npy, Npz, Safetensors, Directory };

/// By the path's ending, in any case. Throws UsageError for the ending of a format that Weft does not write.
OutputKind output_kind(const std::string& path);

void stage_outputs(frontend::StagedFiles& files, const std::string& path, const NamedTensors& outputs);

}  // namespace weft::cli
