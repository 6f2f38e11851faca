#include <frontend/file_io.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <random>
#include <utility>

namespace weft::frontend {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

[[noreturn]] void cannot_write(const std::string& path, const std::string& reason) {
  fail("{}: cannot write the file: {}", path, reason);
}

/// Closes the file. Returns false, with errno set, if anything failed.
bool write_and_close(std::FILE* file, const std::vector<std::string_view>& parts, bool synchronize) {
  bool good = true;
  for (const std::string_view part : parts) {
    good = good && (part.empty() || std::fwrite(part.data(), 1, part.size(), file) == part.size());
  }
  good = good && std::fflush(file) == 0 && (!synchronize || fsync(fileno(file)) == 0);
  return std::fclose(file) == 0 && good;
}

}  // namespace

std::unique_ptr<std::istream> open_for_reading(const std::string& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) fail("this is a directory, not a file");
  auto stream = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*stream) fail("cannot open the file: {}", last_error());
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
  if (stream->bad()) fail("cannot read the file: {}", last_error());
  return text;
}

StagedFiles::~StagedFiles() {
  for (const File& file : files_) unlink(file.temporary.c_str());
}

void StagedFiles::add(const std::string& path, const std::vector<std::string_view>& parts) {
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    std::FILE* file = std::fopen(path.c_str(), "we");
    if (file == nullptr || !write_and_close(file, parts, false)) cannot_write(path, last_error());
    return;
  }
  if (fs::exists(old) && access(path.c_str(), W_OK) != 0) cannot_write(path, last_error());
  // Through a symbolic link, replace the file and keep the link.
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) cannot_write(path, error.message());
  std::random_device random;
  const fs::path temporary = target.parent_path() / fmt::format(".weft-{:08x}{:08x}", random(), random());
  std::FILE* file = std::fopen(temporary.c_str(), "wxe");
  if (file == nullptr) cannot_write(path, last_error());
  files_.push_back({temporary, target});
  if (fs::exists(old)) fs::permissions(temporary, old.permissions(), error);
  if (!write_and_close(file, parts, fs::exists(old))) cannot_write(path, last_error());
}

void StagedFiles::commit() {
  for (const File& file : files_) {
    if (std::rename(file.temporary.c_str(), file.target.c_str()) != 0) cannot_write(file.target, last_error());
  }
  files_.clear();
}

void write_file(const std::string& path, const std::vector<std::string_view>& parts) {
  StagedFiles files;
  files.add(path, parts);
  files.commit();
}

}  // namespace weft::frontend
