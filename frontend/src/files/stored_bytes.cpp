#include "files/stored_bytes.h"

#include <engine/shape.h>
#include <frontend/file_io.h>
#include <runtime/backend.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <istream>

namespace weft::frontend {
namespace {

static_assert(std::endian::native == std::endian::little);

void swap_bytes(char* bytes, std::int64_t count, DType dtype) {
  const std::int64_t word = is_complex(dtype) ? size_of(dtype) / 2 : size_of(dtype);
  for (std::int64_t at = 0; at < count; at += word) std::reverse(bytes + at, bytes + at + word);
}

std::shared_ptr<void> to_row_major(const HostArray& columns) {
  const std::string_view source = columns.bytes();
  const Shape& shape = columns.shape;
  const Strides strides = row_major_strides(shape);
  const std::int64_t size = size_of(columns.dtype);
  std::shared_ptr<void> rows = runtime::allocate_host(std::ssize(source));
  std::vector<std::int64_t> position(shape.size(), 0);
  std::int64_t to = 0;
  for (std::int64_t from = 0; from < std::ssize(source); from += size) {
    std::copy_n(source.begin() + from, size, static_cast<char*>(rows.get()) + to * size);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      to += strides[axis];
      if (++position[axis] < shape[axis]) break;
      to -= strides[axis] * shape[axis];
      position[axis] = 0;
    }
  }
  return rows;
}

HostArray from_unsigned(const HostArray& source, DType dtype) {
  HostArray array{dtype, source.shape, nullptr};
  const std::int64_t count = stored_byte_count(dtype, source.shape);
  if (count == 0) return array;
  array.memory = runtime::allocate_host(count);
  const auto from_size = static_cast<std::size_t>(size_of(source.dtype));
  const auto to_size = static_cast<std::size_t>(size_of(dtype));
  const std::uint64_t largest = (std::uint64_t{1} << (8 * to_size - (dtype == DType::UInt8 ? 0 : 1))) - 1;
  auto* target = static_cast<char*>(array.memory.get());
  for (std::string_view rest = source.bytes(); !rest.empty(); rest.remove_prefix(from_size), target += to_size) {
    const std::uint64_t value = from_little_endian(rest.substr(0, from_size));
    if (value > largest) {
      throw UnsupportedTensor(
          fmt::format("the uint{} value {} does not fit in {}", 8 * from_size, value, name_of(dtype)));
    }
    std::memcpy(target, &value, to_size);
  }
  return array;
}

}  // namespace

std::string_view HostArray::bytes() const {
  return {static_cast<const char*>(memory.get()), static_cast<std::size_t>(element_count(shape) * size_of(dtype))};
}

std::int64_t stream_size(std::istream& stream) {
  stream.clear();
  if (!stream.seekg(0, std::ios::end)) fail("tensors are read from a regular file, not from a pipe");
  return stream.tellg();
}

std::string read_bytes(std::istream& stream, std::int64_t offset, std::int64_t count) {
  std::string bytes(static_cast<std::size_t>(std::clamp<std::int64_t>(stream_size(stream) - offset, 0, count)), '\0');
  if (!bytes.empty() && !stream.seekg(offset).read(bytes.data(), std::ssize(bytes))) fail("cannot read the file");
  return bytes;
}

std::uint64_t from_little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string to_little_endian(std::uint64_t value, std::size_t bytes) {
  return {reinterpret_cast<const char*>(&value), bytes};
}

std::int64_t stored_byte_count(DType dtype, const Shape& shape) {
  if (shape.size() > kMaxStoredRank) fail("the rank is {}, and the limit is {}", shape.size(), kMaxStoredRank);
  // Strides must fit too, so a size of 0 does not excuse the others.
  std::int64_t span = size_of(dtype);
  for (const std::int64_t size : shape) {
    if (size < 0) fail("shape {} has a negative size", to_string(shape));
    if (__builtin_mul_overflow(span, std::max<std::int64_t>(size, 1), &span)) {
      fail("shape {} is too large for 64-bit offsets", to_string(shape));
    }
  }
  return element_count(shape) * size_of(dtype);
}

DType signed_dtype(int bytes) { return bytes == 2 ? DType::Int16 : bytes == 4 ? DType::Int32 : DType::Int64; }

HostArray read_elements(std::istream& stream, const StoredTensor& stored, std::optional<DType> wanted) {
  if (!stored.foreign_dtype.empty()) throw UnsupportedTensor("Weft has no dtype for " + stored.foreign_dtype);
  if (stored.is_unsigned) {
    StoredTensor bits = stored;
    bits.is_unsigned = false;
    const DType roomy = stored.dtype == DType::Int16 ? DType::Int32 : DType::Int64;
    return from_unsigned(read_elements(stream, bits), wanted && is_integer(*wanted) ? *wanted : roomy);
  }
  HostArray array{stored.dtype, stored.shape, nullptr};
  const std::int64_t count = stored_byte_count(stored.dtype, stored.shape);
  if (count == 0) return array;
  array.memory = runtime::allocate_host(count);
  auto* bytes = static_cast<char*>(array.memory.get());
  if (!stream.seekg(stored.offset).read(bytes, count)) fail("cannot read {} bytes at offset {}", count, stored.offset);
  if (stored.big_endian) swap_bytes(bytes, count, stored.dtype);
  // Kernels rely on a bool being 0 or 1.
  if (stored.dtype == DType::Bool) std::replace_if(bytes, bytes + count, [](char byte) { return byte != 0; }, 1);
  if (stored.column_major) array.memory = to_row_major(array);
  return array;
}

}  // namespace weft::frontend
