// What the readers of both tensor formats share.
#pragma once

#include <frontend/tensor_formats.h>

namespace weft::frontend {

std::int64_t stream_size(std::istream& stream);
/// Up to `count` bytes.
std::string read_bytes(std::istream& stream, std::int64_t offset, std::int64_t count);
std::uint64_t from_little_endian(std::string_view bytes);
std::string to_little_endian(std::uint64_t value, std::size_t bytes);

/// Checks the rank and the sizes too.
std::int64_t stored_byte_count(DType dtype, const Shape& shape);
/// Throws with advice if the stream is an archive of NumPy or PyTorch.
void refuse_archives(std::istream& stream);

}  // namespace weft::frontend
