// Host memory for tensors: small ones from malloc, and large ones from a pool.
#include <engine/check.h>
#include <engine/plan.h>
#include <malloc.h>
#include <runtime/backend.h>
#include <runtime/counters.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdlib>

#include "cpu/block_pool.h"
#include "cpu/container.h"

namespace weft::runtime {
namespace {

/// malloc reuses smaller blocks well.
constexpr std::int64_t kMinPooledBytes = 64 << 10;

std::int64_t memory_limit() {
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return cpu::read_container_limits().memory_bytes;
  const auto bytes = [&](unsigned long units) { return static_cast<std::int64_t>(units * machine.mem_unit); };
  return std::min(bytes(machine.totalram), cpu::read_container_limits().memory_bytes) + bytes(machine.totalswap);
}

constinit cpu::BlockPool pool(memory_limit);

/// Takes over `memory`, which `release` frees.
template <class Release>
std::shared_ptr<void> counted(void* memory, std::int64_t bytes, Release release) {
  count_memory(bytes);
  return {memory, [bytes, release](void*) {
            count_memory(-bytes);
            release();
          }};
}

std::shared_ptr<void> allocate_small(std::int64_t bytes) {
  // Aligning by hand keeps to malloc's per-thread caches, which aligned_alloc bypasses.
  auto* block = static_cast<std::byte*>(std::malloc(static_cast<std::size_t>(bytes + engine::kBufferAlignment)));
  if (block == nullptr) return nullptr;
  std::byte* start =
      block + engine::kBufferAlignment - reinterpret_cast<std::intptr_t>(block) % engine::kBufferAlignment;
  return counted(start, bytes, [block] { std::free(block); });
}

std::shared_ptr<void> allocate_large(std::int64_t bytes) {
  constexpr std::int64_t kAddressSpace = std::int64_t{1} << 56;
  const cpu::Block block = bytes < kAddressSpace ? pool.take(bytes) : cpu::Block{};
  if (block.start == nullptr) return nullptr;
  return counted(block.start + block.skew, bytes, [block, bytes] { pool.give_back(block, bytes); });
}

}  // namespace

std::shared_ptr<void> allocate_host(std::int64_t bytes) {
  std::shared_ptr<void> memory = bytes < kMinPooledBytes ? allocate_small(bytes) : allocate_large(bytes);
  if (memory != nullptr) return memory;
  throw OutOfMemory(fmt::format("out of memory: could not allocate {} bytes, with {} in use", bytes, memory_in_use()));
}

void HostBackend::release_idle_memory() {
  pool.release_idle();
  malloc_trim(0);
}

}  // namespace weft::runtime
