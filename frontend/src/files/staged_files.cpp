#include <fcntl.h>
#include <frontend/file_io.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>

#include "files/drafts.h"

namespace weft::frontend {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const std::string& path, const std::string& reason = last_system_error()) {
  fail("{}: cannot write the file: {}", path, reason);
}

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

File opened(std::FILE* file, const std::string& path) {
  if (file == nullptr) cannot_write(path);
  return File(file);
}

void write_and_close(File file, const StagedFiles::Writer& write, bool synchronize, const std::string& path) {
  if (!write(file.get()) || std::fflush(file.get()) != 0) cannot_write(path);
  if ((synchronize && fsync(fileno(file.get())) != 0) || std::fclose(file.release()) != 0) cannot_write(path);
}

/// Null for a file that can be replaced. Replacing the one behind /dev/stdout would lose what it holds.
File open_unless_replaceable(const std::string& path, const struct stat& file) {
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat stream{};
    if (fstat(descriptor, &stream) == 0 && stream.st_dev == file.st_dev && stream.st_ino == file.st_ino) {
      return opened(fdopen(dup(descriptor), "w"), path);
    }
  }
  return S_ISREG(file.st_mode) ? nullptr : opened(std::fopen(path.c_str(), "we"), path);
}

/// Where the symbolic links lead, even if no file is there yet.
fs::path resolved(const std::string& path) {
  try {
    fs::path target = fs::weakly_canonical(fs::absolute(path));
    while (fs::is_symlink(target)) target = fs::weakly_canonical(target.parent_path() / fs::read_symlink(target));
    return target;
  } catch (const fs::filesystem_error& error) {
    cannot_write(path, error.code().message());
  }
}

/// False if the draft cannot have the old file's owner, group, mode and access list.
bool take_identity(int draft, const std::string& old_path, const struct stat& old) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  if (fchown(draft, old.st_uid, old.st_gid) != 0 || fchmod(draft, old.st_mode & ALLPERMS) != 0) return false;
  std::string list(1 << 16, '\0');
  const ssize_t size = getxattr(old_path.c_str(), kAccessList, list.data(), list.size());
  if (size > 0) return fsetxattr(draft, kAccessList, list.data(), static_cast<std::size_t>(size), 0) == 0;
  fremovexattr(draft, kAccessList);  // The folder may have passed one on.
  return true;
}

void copy_into(const std::string& target, const std::string& draft) {
  std::ifstream source(draft, std::ios::binary | std::ios::ate);
  if (!source) cannot_write(target);
  const off_t size = source.tellg();
  File file = opened(std::fopen(target.c_str(), "r+e"), target);
  // A full disk must show before the old content is touched.
  if (const int error = size > 0 ? posix_fallocate(fileno(file.get()), 0, size) : 0; error != 0) {
    cannot_write(target, std::generic_category().message(error));
  }
  const auto copy = [&](std::FILE* stream) {
    std::string block(1 << 20, '\0');
    for (source.seekg(0); source.read(block.data(), std::ssize(block)).gcount() > 0;) {
      if (std::fwrite(block.data(), static_cast<std::size_t>(source.gcount()), 1, stream) != 1) return false;
    }
    return !source.bad() && ftruncate(fileno(stream), size) == 0;
  };
  write_and_close(std::move(file), copy, true, target);
}

}  // namespace

StagedFiles::~StagedFiles() {
  for (const auto& [target, draft] : drafts_) remove_draft(draft.path);
}

void StagedFiles::add(const std::string& path, const std::vector<std::string_view>& parts) {
  add_written(path, [&](std::FILE* file) {
    return std::ranges::all_of(parts, [&](std::string_view part) {
      return part.empty() || std::fwrite(part.data(), part.size(), 1, file) == 1;
    });
  });
}

void StagedFiles::add_written(const std::string& path, const Writer& write) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists) {
    if (File stream = open_unless_replaceable(path, old)) return write_and_close(std::move(stream), write, false, path);
    if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) cannot_write(path);
  } else if (errno != ENOENT) {
    cannot_write(path);
  }
  const fs::path target = resolved(path);
  std::random_device random;
  const auto [entry, is_new] =
      drafts_.emplace(target, Draft{target.parent_path() / fmt::format(".weft-{:08x}{:08x}", random(), random())});
  if (!is_new) cannot_write(path, "it is the target of two results");
  Draft& draft = entry->second;
  // Nobody else may open it before it has the old file's mode.
  const int descriptor = create_draft(draft.path, exists ? S_IRUSR | S_IWUSR : DEFFILEMODE);
  if (descriptor < 0) cannot_write(path);
  File file = opened(fdopen(descriptor, "w"), path);
  draft.may_replace = !exists || take_identity(descriptor, target, old);
  write_and_close(std::move(file), write, exists, path);
  draft.is_complete = true;
}

void StagedFiles::commit() {
  const DraftLock lock;
  for (const auto& [target, draft] : drafts_) {
    if (!draft.is_complete) continue;
    if (!draft.may_replace) {
      copy_into(target, draft.path);
    } else if (std::rename(draft.path.c_str(), target.c_str()) != 0) {
      cannot_write(target);
    }
  }
}

void write_file(const std::string& path, const std::vector<std::string_view>& parts) {
  StagedFiles files;
  files.add(path, parts);
  files.commit();
}

}  // namespace weft::frontend
