#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "machine.h"

namespace stand_in {
namespace {

constexpr char kGarbage = 0x7b;
constexpr std::size_t kAlignment = 64;
/// Larger buffers stay untouched, so that they cost no memory.
constexpr std::size_t kMaxSpoiled = 64 << 20;

std::size_t page() { return static_cast<std::size_t>(getpagesize()); }
std::size_t round_up(std::size_t bytes, std::size_t multiple) { return (bytes + multiple - 1) / multiple * multiple; }

}  // namespace

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "CUDA stand-in: %s\n", rule);
  std::abort();
}

GuardedMemory::GuardedMemory(std::size_t bytes)
    : bytes_(bytes),
      mapped_bytes_(round_up(bytes, page()) + 2 * page()),
      mapping_(static_cast<char*>(
          mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))),
      data_(mapping_ + mapped_bytes_ - page() - round_up(bytes, kAlignment)) {
  require(
      mapping_ != MAP_FAILED && mprotect(mapping_ + page(), mapped_bytes_ - 2 * page(), PROT_READ | PROT_WRITE) == 0,
      "the host is out of memory");
  std::fill(mapping_ + page(), data_, kGarbage);
  spoil();
  std::fill(data_ + bytes_, mapping_ + mapped_bytes_ - page(), kGarbage);
}

GuardedMemory::~GuardedMemory() {
  const auto untouched = [](char byte) { return byte == kGarbage; };
  require(std::all_of(mapping_ + page(), data_, untouched) &&
              std::all_of(data_ + bytes_, mapping_ + mapped_bytes_ - page(), untouched),
          "a kernel wrote outside its buffer");
  munmap(mapping_, mapped_bytes_);
}

void GuardedMemory::spoil() const { std::fill_n(data_, bytes_ <= kMaxSpoiled ? bytes_ : 0, kGarbage); }

}  // namespace stand_in
