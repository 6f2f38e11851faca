// Each side of a test runs in a child, so that neither finds the other's kernels in memory.
#include <weft/c_api.h>
#include <weft/weft.h>

#include <cstdlib>

#include "support/catch.h"
#include "support/process.h"

namespace {

using namespace weft;
using testing::Folder;
namespace fs = std::filesystem;

constexpr std::int64_t kLongest = 70;

/// As on another machine: no cache of its own, and another number of threads.
template <class Work>
bool holds_elsewhere(int threads, const Work& work) {
  return testing::holds_in_child([&] {
    setenv("WEFT_CACHE_DIR", "/dev/null", 1);
    set_num_threads(threads);
    return work();
  });
}

/// Its kernels change with the length, and in float64 with a tanh no other test has them.
Tensor attend(const Tensor& x) {
  const Tensor weights = x.matmul(x.t()).tanh().softmax(-1);
  return cat({x, weights.matmul(x)}, 0).cumsum(0);
}

Tensor rows(std::int64_t length) { return tensor(std::vector<double>(length * 24, 0.25), {length, 24}); }

void run_lazily(std::int64_t length) { attend(rows(length)).eval(); }
void make_plan(std::int64_t length) { std::ignore = Plan(attend, {{kDouble, {length, 24}}}); }

template <class Work>
std::int64_t compiles_over_the_range(const Work& work) {
  const std::int64_t before = stats().compiled;
  for (std::int64_t length = 1; length <= kLongest; ++length) work(length);
  return stats().compiled - before;
}

GraphFile lookup_graph() {
  return GraphFile::parse(R"({"weft": 1,
    "inputs": {"table": {"dtype": "float64", "shape": ["words", 24]}, "ids": {"dtype": "int64", "shape": ["n"]}},
    "nodes": [{"id": "unit", "op": "softmax", "args": ["%table", 1]},
              {"id": "slot", "op": "floor_divide", "args": [4, "%ids"]},
              {"id": "x", "op": "index_select", "args": ["%unit", 0, "%slot"]},
              {"id": "y", "op": "logcumsumexp", "args": ["%x", 0]}],
    "outputs": {"y": "%y"}})");
}

}  // namespace

TEST_CASE("After compiling ahead, no size in the range compiles in another process", "[ahead]") {
  const auto work = GENERATE(&run_lazily, &make_plan);
  const Folder folder;
  const std::string built = folder / "built/kernels";
  const std::string shipped = folder / "shipped";
  REQUIRE(holds_elsewhere(1, [&] {
    // The kernels of these sizes are then in every cache in memory, and must be shipped all the same.
    work(1);
    work(kLongest);
    return compile_ahead(built, {{"n", 1, kLongest}}, [&](const Sizes& sizes) { work(sizes.at("n")); }) > 2;
  }));
  fs::rename(built, shipped);
  fs::permissions(shipped, fs::perms::owner_write, fs::perm_options::remove);

  CHECK(holds_elsewhere(3, [&] {
    use_kernels(shipped);
    return compiles_over_the_range(work) == 0;
  }));
  // The two ends of the range would not have been enough.
  CHECK(holds_elsewhere(3, [&] {
    work(1);
    work(kLongest);
    return compiles_over_the_range(work) > 0;
  }));
  fs::permissions(shipped, fs::perms::owner_write, fs::perm_options::add);
}

TEST_CASE("A graph file is compiled ahead for its runs and for its plans, also from C", "[ahead]") {
  const Folder folder;
  const GraphFile graph = lookup_graph();
  REQUIRE(holds_elsewhere(
      1, [&] { return compile_ahead(folder.path, {{"n", 1, kLongest}}, graph, {{"table", rows(5)}}) > 0; }));
  const auto serve = [&](std::int64_t length) {
    const Tensor ids = tensor(std::vector<std::int64_t>(length, 2));
    std::ignore = graph.run({{"table", rows(5)}, {"ids", ids}});
    std::ignore = Plan(graph, {{"table", rows(5)}}, {{kLong, {length}}});
  };
  CHECK(holds_elsewhere(2, [&] { return compiles_over_the_range(serve) > 0; }));
  CHECK(holds_elsewhere(
      2, [&] { return weft_use_kernels(folder.path.c_str()) == WEFT_OK && compiles_over_the_range(serve) == 0; }));

  const Folder from_c;
  REQUIRE(holds_elsewhere(1, [&] {
    weft_graph* square = nullptr;
    weft_graph_parse(R"({"weft": 1, "inputs": {"x": {"dtype": "float64", "shape": ["n", 24]}},
      "nodes": [{"id": "y", "op": "erf", "args": ["%x"]}], "outputs": {"y": "%y"}})",
                     &square);
    const weft_size_range ranges[] = {{"n", 1, kLongest, 0}};
    const auto work = [](void*, const std::int64_t* sizes) -> weft_status {
      run_lazily(sizes[0]);
      return WEFT_OK;
    };
    return weft_compile_graph_ahead(from_c.path.c_str(), ranges, 1, square, nullptr, nullptr) == WEFT_OK &&
           weft_compile_ahead(from_c.path.c_str(), ranges, 1, work, nullptr) == WEFT_OK;
  }));
  CHECK(holds_elsewhere(2, [&] {
    use_kernels(from_c.path);
    return compiles_over_the_range(run_lazily) == 0 &&
           compiles_over_the_range([](std::int64_t length) { rows(length).erf().eval(); }) == 0;
  }));
}

TEST_CASE("Compiling ahead visits every combination, and refuses bad ranges before any work", "[ahead]") {
  const Folder folder;
  std::vector<std::int64_t> seen;
  const auto note = [&](const Sizes& sizes) { seen.push_back(sizes.at("batch") * 100 + sizes.at("n")); };
  CHECK(compile_ahead(folder.path, {{"n", 8, 30, 8}, {"batch", 1, 2}}, note) == 0);
  CHECK(seen == std::vector<std::int64_t>{224, 216, 208, 124, 116, 108});

  seen.clear();
  const std::string unused = folder / "unused";
  const auto with = [&](const std::vector<SizeRange>& ranges) { compile_ahead(unused, ranges, note); };
  CHECK_THROWS_WITH(with({{"n", 1, 512}, {"batch", 1, 129}}), ContainsSubstring("more than 65536 combinations"));
  CHECK_THROWS_WITH(with({{"n", 0, INT64_MAX}}), ContainsSubstring("more than 65536 combinations"));
  CHECK_THROWS_WITH(with({{"n", 5, 4}}), ContainsSubstring("goes from 5 to 4"));
  CHECK_THROWS_WITH(with({{"n", 1, 4, 0}}), ContainsSubstring("in steps of 0"));
  CHECK_THROWS_WITH(with({{"n", 1, 4}, {"n", 8, 9}}), ContainsSubstring("two ranges"));
  const GraphFile graph = lookup_graph();
  CHECK_THROWS_WITH(compile_ahead(unused, {{"n", 1, 2}}, graph), ContainsSubstring("'words' needs a range"));
  CHECK_THROWS_WITH(compile_ahead(unused, {{"word", 1, 2}}, graph), ContainsSubstring("no size 'word'"));
  CHECK_THROWS_WITH(compile_ahead(unused, {{"words", 1, 2}}, graph, {{"table", rows(5)}}),
                    ContainsSubstring("fix the size 'words' at 5"));
  CHECK(seen.empty());
  CHECK(!fs::exists(unused));
}

TEST_CASE("A folder that is unfinished, open to all or for another target is refused", "[ahead]") {
  const Folder folder;
  const std::string kernels = folder / "kernels";
  const auto cut = [](const Sizes& sizes) { rows(3).narrow(0, 0, sizes.at("n")).sum().eval(); };
  CHECK_THROWS_WITH(use_kernels(kernels), ContainsSubstring("No such file"));
  CHECK_THROWS_WITH(compile_ahead(kernels, {{"n", 1, 4}}, cut), ContainsSubstring("compiling ahead for n = 4: narrow"));
  CHECK_THROWS_WITH(use_kernels(kernels), ContainsSubstring("holds no kernels that this build"));
  CHECK_THROWS_WITH(compile_ahead(kernels, {}, [&](const Sizes&) { compile_ahead(kernels, {}, cut); }),
                    ContainsSubstring("already"));
  const auto lose_folder = [&](const Sizes&) {
    fs::remove_all(kernels);
    std::ofstream(kernels) << "no folder";
    rows(3).sum().eval();
  };
  CHECK_THROWS_WITH(compile_ahead(kernels, {}, lose_folder), ContainsSubstring("cannot write to"));
  fs::remove(kernels);

  REQUIRE(holds_elsewhere(1, [&] {
    setenv("WEFT_CPU_TARGET", "sse2", 1);
    return compile_ahead(kernels, {{"n", 3, 3}}, cut) > 0;
  }));
  if (__builtin_cpu_supports("x86-64-v3") && std::getenv("WEFT_CPU_TARGET") == nullptr) {
    CHECK_THROWS_WITH(use_kernels(kernels), ContainsSubstring("holds kernels for sse2"));
  }
  fs::permissions(kernels, fs::perms::others_write, fs::perm_options::add);
  CHECK_THROWS_WITH(use_kernels(kernels), ContainsSubstring("any user may write to this folder"));
}
