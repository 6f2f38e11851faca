#include <frontend/file_io.h>
#include <sys/stat.h>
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

std::FILE* opened(std::FILE* file, const std::string& path) {
  if (file == nullptr) cannot_write(path, last_error());
  return file;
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

/// Null for a file that can be replaced. Replacing the one behind /dev/stdout would lose what it holds.
std::FILE* open_unless_replaceable(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return nullptr;
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat stream{};
    if (fstat(descriptor, &stream) == 0 && stream.st_dev == file.st_dev && stream.st_ino == file.st_ino) {
      return opened(fdopen(dup(descriptor), "w"), path);
    }
  }
  return S_ISREG(file.st_mode) ? nullptr : opened(std::fopen(path.c_str(), "we"), path);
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
  for (const auto& [target, temporary] : temporaries_) unlink(temporary.c_str());
}

void StagedFiles::add(const std::string& path, const std::vector<std::string_view>& parts) {
  if (std::FILE* stream = open_unless_replaceable(path)) {
    if (!write_and_close(stream, parts, false)) cannot_write(path, last_error());
    return;
  }
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  if (fs::exists(old) && access(path.c_str(), W_OK) != 0) cannot_write(path, last_error());
  // Through a symbolic link, replace the file and keep the link.
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) cannot_write(path, error.message());
  if (temporaries_.contains(target)) cannot_write(path, "it is the target of two results");
  std::random_device random;
  const fs::path temporary = target.parent_path() / fmt::format(".weft-{:08x}{:08x}", random(), random());
  std::FILE* file = opened(std::fopen(temporary.c_str(), "wxe"), path);
  temporaries_.emplace(target, temporary);
  if (fs::exists(old)) fs::permissions(temporary, old.permissions(), error);
  if (!write_and_close(file, parts, fs::exists(old))) cannot_write(path, last_error());
}

void StagedFiles::commit() {
  for (const auto& [target, temporary] : temporaries_) {
    if (std::rename(temporary.c_str(), target.c_str()) != 0) cannot_write(target, last_error());
  }
  temporaries_.clear();
}

void write_file(const std::string& path, const std::vector<std::string_view>& parts) {
  StagedFiles files;
  files.add(path, parts);
  files.commit();
}

}  // namespace weft::frontend
