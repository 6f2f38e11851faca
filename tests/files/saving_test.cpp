// Replacing files.
#include <frontend/file_io.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/weft.h>

#include <csignal>

#include "scratch_folder.h"
#include "support/catch.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr Device kDevice = Device::reference();

/// As waitpid gives it.
int status_of_child(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      work();
    } catch (...) {
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

std::pair<uid_t, gid_t> owner_of(const std::string& path) {
  struct stat file{};
  REQUIRE(stat(path.c_str(), &file) == 0);
  return {file.st_uid, file.st_gid};
}

TEST_CASE("files change together or not at all") {
  const ScratchFolder folder;
  frontend::write_file(folder / "old", {"kept"});
  {
    frontend::StagedFiles files;
    files.add(folder / "old", {"lost"});
    CHECK_THROWS_WITH(files.add(folder / "no/such/folder", {"x"}), ContainsSubstring("no/such/folder: cannot write"));
  }
  const Tensor faulty = tensor({1}, {.device = kDevice}).floor_divide(tensor({0}, {.device = kDevice}));
  CHECK_THROWS_AS(save_npy(folder / "old", faulty), Error);
  CHECK(frontend::read_text(folder / "old", 100) == "kept");
  CHECK(folder.file_count() == 1);
}

TEST_CASE("replacing a file keeps its permissions and the links to it") {
  const ScratchFolder folder;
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
  const ScratchFolder folder;
  fs::create_symlink("file", folder / "near");
  fs::create_symlink("near", folder / "far");
  frontend::write_file(folder / "far", {"new"});
  CHECK((fs::is_symlink(folder / "far") && fs::is_symlink(folder / "near")));
  CHECK(frontend::read_text(folder / "file", 100) == "new");
  fs::create_symlink("loop", folder / "loop");
  CHECK_THROWS_WITH(frontend::write_file(folder / "loop", {"new"}), ContainsSubstring("symbolic links"));
}

TEST_CASE("replacing a file keeps its owner, whoever writes") {
  const ScratchFolder folder;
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
  CHECK(status_of_child([&] {
          ensure(setuid(4321) == 0, "cannot change the user");
          frontend::write_file(path, {"by another"});
        }) == 0);
  CHECK(frontend::read_text(path, 100) == "by another");
  CHECK(owner_of(path) == std::pair<uid_t, gid_t>(1234, 5678));
  CHECK(folder.file_count() == 1);
}

TEST_CASE("a signal that ends the process leaves no draft") {
  const int number = GENERATE(SIGINT, SIGTERM, SIGHUP);
  const ScratchFolder folder;
  frontend::write_file(folder / "old", {"kept"});
  const int status = status_of_child([&] {
    std::signal(number, SIG_DFL);
    frontend::StagedFiles files;
    files.add(folder / "old", {"lost"});
    files.add(folder / "new", {"lost"});
    std::raise(number);
  });
  CHECK((WIFSIGNALED(status) && WTERMSIG(status) == number));
  CHECK(frontend::read_text(folder / "old", 100) == "kept");
  CHECK(folder.file_count() == 1);
}

TEST_CASE("saving leaves a host's signals as they were") {
  const ScratchFolder folder;
  CHECK(status_of_child([&] {
          std::signal(SIGINT, SIG_IGN);
          std::signal(SIGTERM, SIG_DFL);
          {
            frontend::StagedFiles files;
            files.add(folder / "file", {"new"});
            std::raise(SIGINT);
            files.commit();
          }
          ensure(std::signal(SIGTERM, SIG_DFL) == SIG_DFL, "a handler stayed");
        }) == 0);
  CHECK(frontend::read_text(folder / "file", 100) == "new");
}

}  // namespace
}  // namespace weft
