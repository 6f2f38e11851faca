// The safetensors format: the length of a JSON header, that header, and the tensors' bytes with no gaps.
#include <engine/shape.h>
#include <frontend/file_io.h>
#include <frontend/json.h>

#include <algorithm>
#include <array>
#include <istream>

#include "files/stored_bytes.h"
#include "files/tensor_source.h"

namespace weft::frontend {
namespace {

constexpr std::int64_t kLengthBytes = 8;
constexpr std::string_view kLfsPointer = "version https://git-lfs";
constexpr std::string_view kMetadataKey = "__metadata__";
/// In the order of DType.
constexpr std::array<std::string_view, 12> kTypeNames{"BOOL", "U8",   "I8",  "I16", "I32", "I64",
                                                      "F16",  "BF16", "F32", "F64", "C64", ""};

/// Within the bytes that follow the header.
struct Extent {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  auto operator<=>(const Extent&) const = default;
};

std::vector<std::int64_t> counts_at(const Json& entry, std::string_view key) {
  const Json* value = entry.find(key);
  if (value == nullptr || value->as<JsonArray>() == nullptr) fail("'{}' is missing or is not a list", key);
  std::vector<std::int64_t> counts;
  for (const Json& item : *value->as<JsonArray>()) {
    const auto* count = item.as<std::int64_t>();
    if (count == nullptr || *count < 0) fail("'{}' must hold integers from 0 up, but is {}", key, describe(*value));
    counts.push_back(*count);
  }
  return counts;
}

Extent read_entry(const Json& entry, StoredTensor& stored) {
  const Json* dtype = entry.find("dtype");
  const auto* type_name = dtype != nullptr ? dtype->as<std::string>() : nullptr;
  if (type_name == nullptr || type_name->empty()) fail("'dtype' is missing or is not a name");
  stored.shape = counts_at(entry, "shape");
  const std::vector<std::int64_t> offsets = counts_at(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) fail("'data_offsets' must be a start and an end after it");
  const Extent extent{offsets[0], offsets[1]};

  const auto* known = std::ranges::find(kTypeNames, *type_name);
  stored.is_unsigned = *type_name == "U16" || *type_name == "U32" || *type_name == "U64";
  if (known == kTypeNames.end() && !stored.is_unsigned) {
    stored.foreign_dtype = *type_name;
    return extent;
  }
  stored.dtype = stored.is_unsigned ? signed_dtype(std::stoi(type_name->substr(1)) / 8)
                                    : static_cast<DType>(known - kTypeNames.begin());
  if (const std::int64_t needed = stored_byte_count(stored.dtype, stored.shape); needed != extent.end - extent.begin) {
    fail("{} {} takes {} bytes, but its data_offsets span {}", name_of(stored.dtype), to_string(stored.shape), needed,
         extent.end - extent.begin);
  }
  return extent;
}

void check_tiling(std::vector<Extent> extents, std::int64_t present) {
  std::ranges::sort(extents);
  std::int64_t covered = 0;
  for (const Extent& extent : extents) {
    if (extent.begin != covered) {
      fail("the file is inconsistent: a tensor starts at byte {}, but the one before ends at {}", extent.begin,
           covered);
    }
    covered = extent.end;
  }
  if (covered != present) {
    fail("the file is inconsistent: its tensors take {} bytes, but {} follow the header", covered, present);
  }
}

std::string header_text(std::istream& stream) {
  const std::int64_t size = stream_size(stream);
  if (size <= kLengthBytes) fail("not a tensor file, or a truncated one: it has only {} bytes", size);
  const std::uint64_t length = from_little_endian(read_bytes(stream, 0, kLengthBytes));
  const bool fits = std::cmp_less_equal(length, size - kLengthBytes);
  if (read_bytes(stream, 0, std::ssize(kLfsPointer)) == kLfsPointer) {
    fail("this is a Git LFS pointer, and not the file that it points to; run `git lfs pull`");
  }
  if (read_bytes(stream, 0, std::ssize(kZipMagic)) == kZipMagic) {
    fail("this is a zip archive, as from torch.save; use safetensors.torch.save_file");
  }
  if (!fits && read_bytes(stream, kLengthBytes, 1) != "{") fail("this is neither a safetensors file nor one of NumPy");
  if (!fits) fail("the file is truncated: it has {} bytes, and its header alone {}", size, length);
  if (length > kMaxHeaderBytes) fail("the header has {} bytes, and the limit is {}", length, kMaxHeaderBytes);
  return read_bytes(stream, kLengthBytes, static_cast<std::int64_t>(length));
}

}  // namespace

std::vector<StoredTensor> read_safetensors_header(std::istream& stream) {
  const std::string text = header_text(stream);
  const Json header = in_context("the safetensors header", [&] { return parse_json(text); });
  if (header.as<JsonObject>() == nullptr) fail("the safetensors header is {}, not an object", describe(header));
  const std::int64_t start = kLengthBytes + std::ssize(text);
  const std::int64_t present = stream_size(stream) - start;

  std::vector<StoredTensor> tensors;
  std::vector<Extent> extents;
  for (const auto& member : *header.as<JsonObject>()) {
    if (member.first == kMetadataKey) continue;
    StoredTensor stored{.name = member.first};
    const Extent extent = in_context("tensor '" + stored.name + "'", [&] { return read_entry(member.second, stored); });
    if (extent.end > present) {
      fail("the file is truncated: tensor '{}' ends at byte {} after the header, but only {} are there", stored.name,
           extent.end, present);
    }
    stored.offset = start + extent.begin;
    tensors.push_back(std::move(stored));
    extents.push_back(extent);
  }
  check_tiling(std::move(extents), present);
  return tensors;
}

TensorSource open_safetensors(const std::string& path) {
  const std::shared_ptr<std::istream> stream = open_for_reading(path);
  std::vector<std::string> names;
  std::map<std::string, StoredTensor> tensors;
  for (StoredTensor& stored : read_safetensors_header(*stream)) {
    tensors.emplace(names.emplace_back(stored.name), std::move(stored));
  }
  return {std::move(names),
          [stream, tensors = std::move(tensors)](const std::string& name, std::optional<DType> wanted) {
            return read_elements(*stream, tensors.at(name), wanted);
          }};
}

std::string safetensors_header(const std::vector<StoredTensor>& tensors) {
  JsonObject header;
  std::int64_t offset = 0;
  for (const StoredTensor& tensor : tensors) {
    const std::string type_name(kTypeNames.at(static_cast<std::size_t>(tensor.dtype)));
    if (type_name.empty()) {
      fail("'{}' is {}, which does not fit in a safetensors file; write .npy or .npz instead", tensor.name,
           name_of(tensor.dtype));
    }
    if (tensor.name == kMetadataKey) fail("safetensors reserves the name '{}'", kMetadataKey);
    const std::int64_t end = checked_add(offset, stored_byte_count(tensor.dtype, tensor.shape));
    header.emplace_back(tensor.name, JsonObject{{"dtype", type_name},
                                                {"shape", JsonArray(tensor.shape.begin(), tensor.shape.end())},
                                                {"data_offsets", JsonArray{offset, end}}});
    offset = end;
  }
  std::string text = to_text(std::move(header));
  text.resize(static_cast<std::size_t>(round_up(std::ssize(text), 8)), ' ');
  return to_little_endian(text.size(), kLengthBytes) + text;
}

}  // namespace weft::frontend
