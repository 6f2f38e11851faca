// Replacing files.
#include <frontend/file_io.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/weft.h>

#include <csignal>

#include "support/catch.h"
#include "support/process.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr Device kDevice = Device::reference();

std::pair<uid_t, gid_t> owner_of(const std::string& path) {
  struct stat file{};
  REQUIRE(stat(path.c_str(), &file) == 0);
  return {file.st_uid, file.st_gid};
}

TEST_CASE("files change together or not at all") {
  const testing::Folder folder;
  frontend::write_file(folder / "old", {"kept"});
  {
    frontend::StagedFiles files;
    files.add(folder / "old", {"lost"});
    CHECK_THROWS_WITH(files.add(folder / "no/such/folder", {"x"}), ContainsSubstring("no/such/folder: cannot write"));
  }
  const Tensor faulty = tensor({1}, {.device = kDevice}).floor_divide(tensor({0}, {.device = kDevice}));
  CHECK_THROWS_AS(save_npy(folder / "old", faulty), Error);
  CHECK(frontend::read_text(folder / "old", 100) == "kept");
  CHECK(folder.files().size() == 1);
}

TEST_CASE("replacing a file keeps its permissions and the links to it") {
  const testing::Folder folder;
  frontend::write_file(folder / "file", {"old"});
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder / "file", owner_only);
  fs::create_symlink("file", folder / "link");
  frontend::write_file(folder / "link", {"new"});
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(frontend::read_text(folder / "file", 100) == "new");
  CHECK(fs::status(folder / "file").permissions() == owner_only);
}

TEST_CASE("a link to a file that is not there yet stays a link") {
  const testing::Folder folder;
  fs::create_symlink("file", folder / "near");
  fs::create_symlink("near", folder / "far");
  frontend::write_file(folder / "far", {"new"});
  CHECK((fs::is_symlink(folder / "far") && fs::is_symlink(folder / "near")));
  CHECK(frontend::read_text(folder / "file", 100) == "new");
  fs::create_symlink("loop", folder / "loop");
  CHECK_THROWS_WITH(frontend::write_file(folder / "loop", {"new"}), ContainsSubstring("symbolic links"));
}

TEST_CASE("replacing a file keeps its owner, whoever writes") {
  const testing::Folder folder;
  const std::string path = folder / "file";
  frontend::write_file(path, {"old"});
  if (chown(path.c_str(), 1234, 5678) != 0) {
    WARN("only root can make a file of another owner");
    return;
  }
  frontend::write_file(path, {"by root, at length"});
  CHECK(owner_of(path) == std::pair<uid_t, gid_t>(1234, 5678));

  fs::permissions(folder / "", fs::perms::all);
  fs::permissions(path, fs::perms::all);
  CHECK(testing::holds_in_child([&] {
    if (setuid(4321) != 0) return false;
    frontend::write_file(path, {"by another"});
    return true;
  }));
  CHECK(frontend::read_text(path, 100) == "by another");
  CHECK(owner_of(path) == std::pair<uid_t, gid_t>(1234, 5678));
  CHECK(folder.files().size() == 1);
}

TEST_CASE("a signal that ends the process leaves no draft") {
  const int number = GENERATE(SIGINT, SIGTERM, SIGHUP);
  const testing::Folder folder;
  frontend::write_file(folder / "old", {"kept"});
  const int status = testing::status_of_child([&] {
    std::signal(number, SIG_DFL);
    frontend::StagedFiles files;
    files.add(folder / "old", {"lost"});
    files.add(folder / "new", {"lost"});
    return std::raise(number) == 0;
  });
  CHECK((WIFSIGNALED(status) && WTERMSIG(status) == number));
  CHECK(frontend::read_text(folder / "old", 100) == "kept");
  CHECK(folder.files().size() == 1);
}

TEST_CASE("saving leaves a host's signals as they were") {
  const testing::Folder folder;
  CHECK(testing::holds_in_child([&] {
    std::signal(SIGINT, SIG_IGN);
    std::signal(SIGTERM, SIG_DFL);
    {
      frontend::StagedFiles files;
      files.add(folder / "file", {"new"});
      std::raise(SIGINT);
      files.commit();
    }
    return std::signal(SIGTERM, SIG_DFL) == SIG_DFL;
  }));
  CHECK(frontend::read_text(folder / "file", 100) == "new");
}

}  // namespace
}  // namespace weft
