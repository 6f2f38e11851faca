// NumPy's format: a magic string, a version, and a Python dict that describes the elements after it.
#include <engine/shape.h>
#include <fmt/format.h>
#include <frontend/file_io.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <istream>
#include <set>

#include "files/stored_bytes.h"
#include "files/tensor_source.h"

namespace weft::frontend {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
/// In the order of DType.
constexpr std::array<std::string_view, 12> kTypeCodes{"b1", "u1", "i1", "i2", "i4", "i8",
                                                      "f2", "",   "f4", "f8", "c8", "c16"};

class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  StoredTensor parse() {
    StoredTensor stored;
    std::set<std::string_view> seen;
    expect("{");
    items_until("}", [&] {
      const std::string_view key = quoted();
      if (!seen.insert(key).second) fail("the header has the key '{:.40}' twice", key);
      expect(":");
      if (key == "descr") {
        read_dtype(stored);
      } else if (key == "fortran_order") {
        stored.column_major = accept("True");
        if (!stored.column_major) expect("False");
      } else if (key == "shape") {
        expect("(");
        items_until(")", [&] { stored.shape.push_back(integer()); });
      } else {
        fail("the header has the unknown key '{:.40}'", key);
      }
    });
    if (seen.size() != 3) fail("the header needs the keys 'descr', 'fortran_order' and 'shape'");
    skip_space();
    if (!rest_.empty()) malformed("its end");
    return stored;
  }

 private:
  void read_dtype(StoredTensor& stored) {
    if (accept("[")) throw UnsupportedTensor("this is a structured array; save each field as an array of its own");
    const std::string_view descr = quoted();
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* found = std::ranges::find(kTypeCodes, code);
    stored.is_unsigned = code == "u2" || code == "u4" || code == "u8";
    if (!stored.is_unsigned && (code.empty() || found == kTypeCodes.end())) {
      throw UnsupportedTensor(
          fmt::format("Weft has no dtype for NumPy's '{:.40}'; it reads bools, integers, floats and complex", descr));
    }
    stored.dtype = stored.is_unsigned ? signed_dtype(code[1] - '0') : static_cast<DType>(found - kTypeCodes.begin());
    stored.big_endian = descr.starts_with('>');
  }

  template <class ReadItem>
  void items_until(std::string_view closer, ReadItem read_item) {
    while (!accept(closer)) {
      read_item();
      if (!accept(",")) return expect(closer);
    }
  }

  std::string_view quoted() {
    const char quote = accept("'") ? '\'' : '"';
    if (quote == '"') expect("\"");
    const std::size_t end = rest_.find(quote);
    if (end == std::string_view::npos) malformed("a closing quote");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::int64_t integer() {
    skip_space();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{}) malformed("a size");
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // Python 2 wrote long integers so.
    return value;
  }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed(token);
  }

  [[noreturn]] void malformed(std::string_view wanted) const {
    fail("the header is malformed: expected {} at \"{:.20}\"", wanted, rest_);
  }

  std::string_view rest_;
};

}  // namespace

bool is_npy(std::istream& stream) { return read_bytes(stream, 0, std::ssize(kMagic)) == kMagic; }

StoredTensor read_npy_header(std::istream& stream) {
  if (!is_npy(stream)) fail("not a .npy file: it does not start with \\x93NUMPY");
  const std::int64_t size = stream_size(stream);
  const std::string lead = read_bytes(stream, 0, 12);
  if (lead.size() < 12) fail("the file is truncated: it ends after {} bytes, inside its header", size);
  const int version = static_cast<unsigned char>(lead[6]);
  if (version < 1 || version > 3) fail("the .npy version is {}, and Weft reads versions 1 to 3", version);
  const std::int64_t start = version == 1 ? 10 : 12;
  const auto length = static_cast<std::int64_t>(from_little_endian(lead.substr(8, version == 1 ? 2 : 4)));
  if (start + length > size)
    fail("the file is truncated: it has {} bytes, and its header alone {}", size, start + length);
  if (length > kMaxHeaderBytes) fail("the header has {} bytes, and the limit is {}", length, kMaxHeaderBytes);

  StoredTensor stored = HeaderParser(read_bytes(stream, start, length)).parse();
  stored.offset = start + length;
  const std::int64_t needed = stored_byte_count(stored.dtype, stored.shape);
  if (const std::int64_t present = size - stored.offset; present != needed) {
    fail("the file is {}: {} {} takes {} bytes, but {} follow the header",
         present < needed ? "truncated" : "inconsistent", name_of(stored.dtype), to_string(stored.shape), needed,
         present);
  }
  return stored;
}

TensorSource open_npy(const std::string& path) {
  const std::shared_ptr<std::istream> stream = open_for_reading(path);
  return {{""}, [stream, stored = read_npy_header(*stream)](const std::string&, std::optional<DType> wanted) {
            return read_elements(*stream, stored, wanted);
          }};
}

std::string npy_header(DType dtype, const Shape& shape) {
  const std::string_view code = kTypeCodes.at(static_cast<std::size_t>(dtype));
  if (code.empty()) fail("{} does not fit in a .npy or .npz file; write a .safetensors file instead", name_of(dtype));
  stored_byte_count(dtype, shape);
  std::string dict =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", size_of(dtype) == 1 ? '|' : '<',
                  code, fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  constexpr std::int64_t kLeadBytes = 10;
  dict.resize(static_cast<std::size_t>(round_up(kLeadBytes + std::ssize(dict) + 1, 64) - kLeadBytes), ' ');
  dict.back() = '\n';
  return std::string(kMagic) + to_little_endian(1, 2) + to_little_endian(dict.size(), 2) + dict;
}

}  // namespace weft::frontend
