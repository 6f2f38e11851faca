#include <sys/prctl.h>
#include <weft/c_api.h>
#include <weft/weft.h>

#include <thread>

#include "cpu/block_pool.h"
#include "helpers.h"

namespace {

using namespace weft;
using namespace weft::testing;
using runtime::cpu::Block;
using runtime::cpu::BlockPool;

/// Fills 240 MiB and frees it. Returns what was resident before.
std::int64_t use_much_memory() {
  (arange(1 << 21) + 1).eval();
  const std::int64_t before = ProcessMemory().resident;
  std::vector<Tensor> tensors(15);
  for (Tensor& tensor : tensors) tensor = (arange(1 << 21) + 1).eval();
  expect(ProcessMemory().resident > before + 200 * kMegabyte);
  return before;
}

/// Several kernels and a library call, with enough work for threads.
bool computes_right() {
  const Tensor x = (arange(1 << 18) % 2).view({512, 512}).to(DType::Float32);
  return (x.matmul(x).cumsum(0).amax(1) + x.exp().log().round().sum(1)).amax().item<int>() == 256 * 512 + 256;
}

}  // namespace

TEST_CASE("release_idle_memory gives back all that is idle", "[memory]") {
  check_in_child([] {
    const Tensor kept = arange(1 << 20).eval();
    const std::int64_t before = use_much_memory();
    expect(weft_release_idle_memory(WEFT_CPU) == WEFT_OK);
    expect(ProcessMemory().resident < before);
    expect(kept[-1].item<int>() == (1 << 20) - 1);
  });
}

TEST_CASE("Idle memory goes back with no further call, in a forked child too", "[memory]") {
  const auto goes_back = [](std::int64_t before) {
    while (ProcessMemory().resident > before + BlockPool::kKeptBytes) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return true;
  };
  CHECK(holds_in_child([&] {
    const std::int64_t before = use_much_memory();
    return holds_in_child([&] {
             release_idle_memory();
             return goes_back(use_much_memory() + 16 * kMegabyte);
           }) &&
           goes_back(before);
  }));
}

TEST_CASE("The pool keeps within a container's memory limit", "[memory]") {
  static std::int64_t limit = 80 * kMegabyte;
  static BlockPool pool([] { return limit; });
  check_in_child([] {
    const std::int64_t before = ProcessMemory().mapped;
    std::vector<Block> blocks(10);
    for (Block& block : blocks) expect((block = pool.take(8 * kMegabyte)).start != nullptr);
    expect(pool.take(kMegabyte).start == nullptr);
    for (const Block block : blocks) pool.give_back(block, 8 * kMegabyte);
    expect(ProcessMemory().mapped - before <= limit / 8);

    expect(pool.take(100 * kMegabyte).start == nullptr);
    limit *= 2;
    expect(pool.take(100 * kMegabyte).start != nullptr);
  });
}

TEST_CASE("Two large blocks begin at different places in a page", "[memory]") {
  static BlockPool pool([] { return 80 * kMegabyte; });
  check_in_child([] {
    const Block first = pool.take(8 * kMegabyte);
    const Block second = pool.take(8 * kMegabyte);
    expect((first.start + first.skew - (second.start + second.skew)) % 4096 != 0);
    expect(second.skew + 8 * kMegabyte <= second.bytes);
  });
}

TEST_CASE("Under any limit on the address space, a first use is right or throws, and leaves Weft usable", "[memory]") {
  const std::int64_t room = GENERATE(0, 1, 2, 4, 8, 12, 17, 20, 24, 32, 80, 150, 300) * kMegabyte;
  INFO(room);
  check_in_child([&] {
    set_num_threads(4);
    int successes = 0;
    for (int attempt = 0; attempt < 3; ++attempt) {
      const AddressLimit limit(room);
      try {
        expect(computes_right());
        ++successes;
      } catch (const OutOfMemory&) {     // NOLINT(bugprone-empty-catch)
      } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
      }
    }
    expect(room < 32 * kMegabyte || successes == 3);
    expect(room > 0 || successes == 0);
    expect(computes_right());
  });
}

TEST_CASE("Idle memory makes way for the compiler", "[memory]") {
  check_in_child([] {
    use_much_memory();
    const AddressLimit limit(kMegabyte);
    expect(computes_right());
  });
}

TEST_CASE("Where executable memory is denied, the error says so and the reference device works", "[memory]") {
  // PR_SET_MDWE, which is what systemd's MemoryDenyWriteExecute asks for.
  const auto deny = [] { return prctl(65, 1L, 0L, 0L, 0L) == 0; };
  if (!holds_in_child(deny)) {
    WARN("Skipped: this needs Linux 6.3");
    return;
  }
  check_in_child([&] {
    deny();
    for (int attempt = 0; attempt < 2; ++attempt) {
      expect(message_of<Error>(computes_right).starts_with("the system denies this process executable memory"));
    }
    expect(arange(5, {.device = Device::reference()}).sum().item<int>() == 10);
  });
}
