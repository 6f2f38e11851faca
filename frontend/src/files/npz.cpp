// NumPy's archives: a zip file with NAME.npy for each array.
#include <frontend/file_io.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "files/tensor_source.h"

namespace weft::frontend {
namespace {

constexpr std::string_view kEnding = ".npy";
constexpr std::size_t kMaxNameBytes = 65'535;
constexpr std::size_t kBlockBytes = 1 << 16;

void check(int status) {
  if (status == UNZ_CRCERROR) fail("the archive is damaged: the checksum does not match");
  if (status < 0) fail("the archive is damaged, or is neither stored nor deflated (zip error {})", status);
}

/// Memory is touched only as bytes arrive, so a size that lies costs none.
std::string member_at(unzFile archive, const unz64_file_pos& position) {
  unz_file_info64 info;
  check(unzGoToFilePos64(archive, &position));
  check(unzGetCurrentFileInfo64(archive, &info, nullptr, 0, nullptr, 0, nullptr, 0));
  if ((info.flag & 1) != 0) fail("the archive is encrypted");
  check(unzOpenCurrentFile(archive));
  std::string bytes;
  bytes.reserve(std::min<std::size_t>(info.uncompressed_size, 1 << 30));
  std::array<char, kBlockBytes> block;
  while (const int count = unzReadCurrentFile(archive, block.data(), block.size())) {
    check(count);
    bytes.append(block.data(), static_cast<std::size_t>(count));
  }
  check(unzCloseCurrentFile(archive));
  if (bytes.size() != info.uncompressed_size) {
    fail("the archive is damaged: it has {} of the member's {} bytes", bytes.size(), info.uncompressed_size);
  }
  return bytes;
}

bool write_member(zipFile archive, const std::string& name, const std::vector<std::string_view>& parts) {
  constexpr uLong kNameIsUtf8 = 1 << 11;
  // The first date that zip has, so that the same tensors give the same file.
  zip_fileinfo info{};
  info.tmz_date.tm_year = 1980;
  info.tmz_date.tm_mday = 1;
  bool good = zipOpenNewFileInZip4_64(archive, name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr, /*method=*/0, 0, 0,
                                      0, 0, 0, nullptr, 0, 0, kNameIsUtf8, /*zip64=*/1) == ZIP_OK;
  for (const std::string_view part : parts) {
    for (std::size_t at = 0; good && at < part.size(); at += kBlockBytes) {
      const std::string_view block = part.substr(at, kBlockBytes);
      good = zipWriteInFileInZip(archive, block.data(), static_cast<unsigned>(block.size())) == ZIP_OK;
    }
  }
  return good && zipCloseFileInZip(archive) == ZIP_OK;
}

}  // namespace

TensorSource open_npz(const std::string& path) {
  const std::shared_ptr<void> archive(unzOpen64(path.c_str()), unzClose);
  if (!archive) fail("the archive is truncated or damaged: it has no table of contents");
  unz_global_info64 totals;
  check(unzGetGlobalInfo64(archive.get(), &totals));

  std::vector<std::string> names;
  std::map<std::string, unz64_file_pos> positions;
  std::string buffer(kMaxNameBytes, '\0');
  for (ZPOS64_T i = 0; i < totals.number_entry; ++i) {
    unz_file_info64 info;
    unz64_file_pos position;
    check(i == 0 ? unzGoToFirstFile(archive.get()) : unzGoToNextFile(archive.get()));
    check(unzGetCurrentFileInfo64(archive.get(), &info, buffer.data(), buffer.size(), nullptr, 0, nullptr, 0));
    check(unzGetFilePos64(archive.get(), &position));
    std::string name = buffer.substr(0, info.size_filename);
    if (name.ends_with("/data.pkl")) fail("this is a pickle from torch.save; use safetensors.torch.save_file");
    if (!name.ends_with(kEnding) || name.starts_with("__MACOSX/")) continue;
    name.resize(name.size() - kEnding.size());
    if (!positions.emplace(name, position).second) fail("the archive has '{}' twice", name);
    names.push_back(std::move(name));
  }
  if (names.empty() && totals.number_entry > 0)
    fail("this zip archive holds no .npy file, as one from numpy.savez does");

  return {std::move(names),
          [archive, positions = std::move(positions)](const std::string& name, std::optional<DType> wanted) {
            std::istringstream stream(member_at(archive.get(), positions.at(name)));
            return read_elements(stream, read_npy_header(stream), wanted);
          }};
}

bool write_zip(std::FILE* file, const ZipMembers& members) {
  for (const auto& [name, parts] : members) {
    if (name.size() > kMaxNameBytes || name.find('\0') != std::string::npos) {
      fail("'{:.80}' cannot be a name in a .npz file", name.c_str());
    }
  }
  // The caller opens and closes the file.
  zlib_filefunc64_def functions;
  fill_fopen64_filefunc(&functions);
  functions.opaque = file;
  functions.zopen64_file = [](voidpf opaque, const void*, int) { return opaque; };
  functions.zclose_file = [](voidpf, voidpf) { return 0; };
  zipFile archive = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &functions);
  const bool good = archive != nullptr && std::ranges::all_of(members, [&](const auto& member) {
                      return write_member(archive, member.first, member.second);
                    });
  return zipClose(archive, nullptr) == ZIP_OK && good && std::ferror(file) == 0;
}

}  // namespace weft::frontend
