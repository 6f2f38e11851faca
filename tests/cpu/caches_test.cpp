// The kernel caches and the memory pool.
#include <engine/plan.h>
#include <runtime/counters.h>
#include <sys/resource.h>
#include <weft/error.h>
#include <weft/stats.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <list>
#include <thread>

#include "cpu/linker.h"
#include "disk_cache.h"
#include "harness.h"
#include "support/process.h"

using namespace weft;
using namespace weft::test;
using namespace weft::engine;
using runtime::DiskCache;
using testing::Folder;
using testing::holds_in_child;
namespace fs = std::filesystem;

namespace {

/// Each number gives another kernel, which no other test has.
NodePtr chain(Inputs& inputs, unsigned number, std::int64_t length = 100) {
  const NodePtr x = inputs.whole(DType::Int16, {length});
  NodePtr result = elementwise(Op::Not, {x});
  for (unsigned bit = 0; bit < 12; ++bit)
    result = elementwise((number >> bit & 1) != 0 ? Op::Add : Op::Mul, {result, x});
  return result;
}

/// How many kernels a run compiles, or -1 if its result is wrong.
std::int64_t compiles_for(unsigned number, std::int64_t length = 100) {
  Inputs inputs;
  const NodePtr result = chain(inputs, number, length);
  const std::int64_t before = stats().compiled;
  return inputs.run(result) == inputs.run(result, runtime::reference_backend()) ? stats().compiled - before : -1;
}

std::int64_t page_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

}  // namespace

TEST_CASE("the disk cache gives back what it was given, or nothing") {
  const Folder folder;
  const DiskCache cache(folder.path);
  const std::string bytes("code\0\xff", 6);
  cache.write("key", bytes);
  REQUIRE(cache.read("key") == bytes);
  REQUIRE(!cache.read("ke"));
  const fs::path entry = folder.files().at(0);
  CHECK(fs::status(entry).permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  SECTION("cut short") { fs::resize_file(entry, fs::file_size(entry) - 1); }
  SECTION("empty") { fs::resize_file(entry, 0); }
  SECTION("one byte changed") { std::fstream(entry).seekp(-2, std::ios::end).put('x'); }
  SECTION("writable by others") { fs::permissions(entry, fs::perms::others_write, fs::perm_options::add); }
  SECTION("another key's entry") {
    const Folder other;
    DiskCache(other.path).write("yek", bytes);
    fs::rename(other.files().at(0), entry);
  }
  SECTION("folder deleted") { fs::remove_all(folder.path); }

  CHECK(!cache.read("key"));
  cache.write("key", bytes);
  CHECK(cache.read("key") == bytes);
}

TEST_CASE("the disk cache stays within its limit, and removes only its own files") {
  const Folder folder;
  std::ofstream(folder.path / "notes.txt") << "mine";
  const DiskCache cache(folder.path, 64 * 4096);
  for (int i = 0; i < 200; ++i) cache.write(std::to_string(i), "code");
  CHECK(folder.files().size() <= 64);
  CHECK(folder.files().size() >= 32);
  CHECK(fs::exists(folder.path / "notes.txt"));
}

TEST_CASE("a second process compiles only what the cache has lost") {
  const Folder folder;
  const Variable cache("WEFT_CACHE_DIR", folder.path);
  CHECK(holds_in_child([] { return compiles_for(1) == 1 && compiles_for(1, 123) == 0; }));
  CHECK(holds_in_child([] { return compiles_for(1) == 0; }));
  fs::resize_file(folder.files().at(0), 500);
  CHECK(holds_in_child([] { return compiles_for(1) == 1; }));
  CHECK(holds_in_child([] { return compiles_for(1) == 0; }));

  const Variable unusable("WEFT_CACHE_DIR", folder.files().at(0) / "below-a-file");
  CHECK(holds_in_child([] { return compiles_for(1) == 1 && compiles_for(1) == 0; }));
}

TEST_CASE("threads compile a kernel once, and a fork in their midst still compiles") {
  const Folder folder;
  const Variable cache("WEFT_CACHE_DIR", folder.path);
  const std::int64_t before = stats().compiled;
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (unsigned number = 10; number < 20; ++number) wrong += compiles_for(number, 200'000) < 0 ? 1 : 0;
      });
    }
    for (unsigned number = 20; number < 25; ++number)
      CHECK(holds_in_child([&] { return compiles_for(number, 200'000) == 1; }));
  }
  CHECK(wrong == 0);
  CHECK(stats().compiled - before == 10);
}

TEST_CASE("a routine's memory is freed with it") {
  const KernelPlan plan = make_plan({{{iota(100)}}}, {});
  const std::string object = codegen::cpu::compile_object({.code = &plan.codes.at(0)});
  const auto executable_mappings = [] {
    std::ifstream maps("/proc/self/maps");
    int count = 0;
    for (std::string line; std::getline(maps, line);) count += line.find(" r-xp ") != std::string::npos ? 1 : 0;
    return count;
  };
  const int before = executable_mappings();
  std::list<runtime::cpu::LinkedRoutine> routines;
  for (int i = 0; i < 50; ++i) routines.emplace_back(object);
  CHECK(executable_mappings() > before);
  routines.clear();
  CHECK(executable_mappings() == before);
}

TEST_CASE("host memory is aligned, counted and reused") {
  const std::int64_t before = runtime::memory_in_use();
  for (const std::int64_t bytes : {0, 1, 5000, 70'000, 9 << 20}) {
    const auto memory = runtime::allocate_host(bytes);
    CHECK(reinterpret_cast<std::uintptr_t>(memory.get()) % 64 == 0);
    CHECK(runtime::memory_in_use() == before + bytes);
  }
  CHECK(runtime::memory_in_use() == before);

  const auto fill = [] { std::memset(runtime::allocate_host(1 << 20).get(), 1, 1 << 20); };
  fill();
  const std::int64_t faults = page_faults();
  for (int i = 0; i < 10; ++i) fill();
  CHECK(page_faults() - faults < 256);

  CHECK_THROWS_WITH(runtime::allocate_host(std::int64_t{1} << 50), ContainsSubstring("out of memory"));
  CHECK_THROWS_AS(runtime::allocate_host(INT64_MAX), Error);
  CHECK(runtime::memory_in_use() == before);
}
