#include <frontend/file_io.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <utility>

namespace weft::frontend {

namespace fs = std::filesystem;

std::string last_system_error() { return std::generic_category().message(errno); }

std::unique_ptr<std::istream> open_for_reading(const std::string& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) fail("this is a directory, not a file");
  auto stream = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*stream) fail("cannot open the file: {}", last_system_error());
  return stream;
}

std::string read_text(const std::string& path, std::int64_t max_bytes) {
  const std::unique_ptr<std::istream> stream = open_for_reading(path);
  const auto check_size = [&](std::uintmax_t bytes) {
    if (std::cmp_greater(bytes, max_bytes)) fail("the file is larger than the limit of {} MiB", max_bytes >> 20);
  };
  std::error_code has_no_size;
  if (const std::uintmax_t bytes = fs::file_size(path, has_no_size); !has_no_size) check_size(bytes);
  std::string text;
  std::array<char, 1 << 16> block;
  while (stream->read(block.data(), block.size()).gcount() > 0) {
    text.append(block.data(), static_cast<std::size_t>(stream->gcount()));
    check_size(text.size());
  }
  if (stream->bad()) fail("cannot read the file: {}", last_system_error());
  return text;
}

}  // namespace weft::frontend
