// The .npy and safetensors formats.
#pragma once

#include <weft/dtype.h>

#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::frontend {

/// Row-major elements in host memory.
struct HostArray {
  DType dtype = DType::Float32;
  Shape shape;
  /// Null if there are no elements.
  std::shared_ptr<void> memory;

  [[nodiscard]] std::string_view bytes() const;
};

/// What a file's header says of one tensor. The header's reader has checked that the file holds these bytes.
struct StoredTensor {
  /// Empty in a .npy file.
  std::string name = {};
  DType dtype = DType::Float32;
  /// The file's word for a dtype that Weft lacks. Such a tensor may be listed, but not read.
  std::string foreign_dtype = {};
  Shape shape = {};
  std::int64_t offset = 0;
  bool big_endian = false;
  bool column_major = false;
  /// The elements are uint16, uint32 or uint64, and `dtype` is the signed one of their size.
  bool is_unsigned = false;
};

constexpr std::size_t kMaxStoredRank = 64;
constexpr std::int64_t kMaxHeaderBytes = 100'000'000;

/// Streams must be seekable, and all functions throw weft::Error for a file that is truncated or inconsistent.
bool is_npy(std::istream& stream);
StoredTensor read_npy_header(std::istream& stream);
std::vector<StoredTensor> read_safetensors_header(std::istream& stream);
/// Unsigned elements that Weft has no dtype for become `wanted` if that is an integer dtype, and else the smallest that
/// holds their range, or int64. Throws UnsupportedTensor if one does not fit, and for a foreign dtype.
HostArray read_elements(std::istream& stream, const StoredTensor& stored, std::optional<DType> wanted = {});

/// What comes before the elements. The tensors of a safetensors file follow in the order given.
/// These throw weft::Error for a dtype that the format lacks.
std::string npy_header(DType dtype, const Shape& shape);
std::string safetensors_header(const std::vector<StoredTensor>& tensors);

}  // namespace weft::frontend
