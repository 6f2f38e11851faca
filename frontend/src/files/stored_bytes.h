// What the readers of the tensor formats share.
#pragma once

#include <frontend/tensor_formats.h>

namespace weft::frontend {

constexpr std::string_view kZipMagic = "PK\3\4";

std::int64_t stream_size(std::istream& stream);
/// Up to `count` bytes.
std::string read_bytes(std::istream& stream, std::int64_t offset, std::int64_t count);
std::uint64_t from_little_endian(std::string_view bytes);
std::string to_little_endian(std::uint64_t value, std::size_t bytes);

/// Checks the rank and the sizes too.
std::int64_t stored_byte_count(DType dtype, const Shape& shape);
/// For the bytes of one element, from 2 to 8.
DType signed_dtype(int bytes);

}  // namespace weft::frontend
