// An entry is one file: a checksum of the rest, the build's identity, the key's length, the key and the bytes.
#include "disk_cache.h"

#include <engine/shape.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <span>
#include <vector>

/// The linker's name for this library's own ELF header.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start[];

namespace weft::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kDigestLength = 16;
constexpr std::string_view kSuffix = ".weft-kernel";
constexpr std::int64_t kDiskBlock = 4096;

std::uint64_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }
std::string digest_of(std::string_view text) { return fmt::format("{:016x}", hash_of(text)); }

/// The library's notes hold its build id, which changes with any change to the code generators.
std::string build_identity() {
  const auto* image = reinterpret_cast<const char*>(__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(image + __ehdr_start->e_phoff), __ehdr_start->e_phnum);
  std::string notes;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_NOTE) notes.append(image + segment.p_vaddr, segment.p_memsz);
  }
  return digest_of(notes);
}

std::string heading_for(std::string_view key) { return fmt::format("{} {}\n{}", build_identity(), key.size(), key); }
std::string file_name_for(std::string_view heading) { return digest_of(heading).append(kSuffix); }

fs::path default_folder() {
  const auto variable = [](const char* name) {
    const char* value = secure_getenv(name);
    return fs::path(value == nullptr ? "" : value);
  };
  if (fs::path chosen = variable("WEFT_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path caches = variable("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "weft";
  if (const fs::path home = variable("HOME"); home.is_absolute()) return home / ".cache" / "weft";
  return {};
}

void create_private_folders(const fs::path& folder) {
  fs::path prefix;
  for (const fs::path& part : folder) mkdir((prefix /= part).c_str(), S_IRWXU);
}

/// Entries are run as code. So one that anybody could have written is not read, nor in the user's own cache one that
/// another user could.
std::string read_if_trusted(int file, std::int64_t limit_bytes, bool is_shipped) {
  struct stat status{};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > limit_bytes) return {};
  if ((status.st_mode & S_IWOTH) != 0) return {};
  if (!is_shipped && (status.st_uid != geteuid() || (status.st_mode & S_IWGRP) != 0)) return {};
  std::string content(static_cast<std::size_t>(status.st_size), '\0');
  if (::read(file, content.data(), content.size()) != status.st_size) return {};
  if (!is_shipped) futimens(file, nullptr);  // Eviction goes by the time of last use.
  return content;
}

}  // namespace

DiskCache::DiskCache() : DiskCache(default_folder()) {}

DiskCache::DiskCache(fs::path folder, std::int64_t limit_bytes)
    : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}

DiskCache DiskCache::shipped(fs::path folder) {
  DiskCache cache(std::move(folder));
  cache.is_shipped_ = true;
  return cache;
}

std::optional<std::string> DiskCache::read(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const std::string heading = heading_for(key);
  // Some packaging tools install each file as a link.
  const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | (is_shipped_ ? 0 : O_NOFOLLOW);
  const int file = open((folder_ / file_name_for(heading)).c_str(), flags);
  if (file < 0) return std::nullopt;
  const std::string content = read_if_trusted(file, limit_bytes_, is_shipped_);
  close(file);

  const std::string_view rest = std::string_view(content).substr(std::min(kDigestLength, content.size()));
  if (!content.starts_with(digest_of(rest)) || !rest.starts_with(heading)) return std::nullopt;
  return std::string(rest.substr(heading.size()));
}

bool DiskCache::write(std::string_view key, std::string_view bytes) const {
  if (folder_.empty()) return true;
  const std::string heading = heading_for(key);
  std::string content = heading + std::string(bytes);
  content.insert(0, digest_of(content));

  create_private_folders(folder_);
  const fs::path path = folder_ / file_name_for(heading);
  std::string draft = path.string() + ".XXXXXX";
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) return false;
  if (is_shipped_) fchmod(file, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
  errno = ENOSPC;  // A short write sets none.
  const bool is_whole = ::write(file, content.data(), content.size()) == std::ssize(content);
  if (close(file) != 0 || !is_whole || rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
    return false;
  }

  // Listing the folder is slow. Drawing lots by size does it once for each 64th of the limit, with no shared counter.
  const auto lot = static_cast<std::int64_t>(hash_of(heading) >> 1) % ceil_div(limit_bytes_, 64);
  if (!is_shipped_ && lot < round_up(std::ssize(content), kDiskBlock)) evict_oldest();
  return true;
}

void DiskCache::evict_oldest() const {
  struct Entry {
    std::pair<std::int64_t, std::int64_t> last_use;
    std::int64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error); file != fs::directory_iterator(); file.increment(error)) {
    // The folder may hold the user's own files too. Drafts that a killed process left do match.
    if (file->path().filename().string().find(kSuffix) != kDigestLength) continue;
    if (struct stat status{}; lstat(file->path().c_str(), &status) == 0) {
      entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, round_up(status.st_size, kDiskBlock), *file});
    }
  }
  std::ranges::sort(entries, std::greater{}, &Entry::last_use);
  std::int64_t room = limit_bytes_ - limit_bytes_ / 8;  // The rest is for what is written until the next listing.
  for (const Entry& entry : entries) {
    room -= entry.bytes;
    if (room < 0) unlink(entry.path.c_str());
  }
}

}  // namespace weft::runtime
