#include <codegen/digest.h>
#include <llvm/Support/xxhash.h>

#include <bit>

namespace weft::codegen {

std::array<std::int64_t, 2> digest_of(std::span<const std::int64_t> words) {
  return std::bit_cast<std::array<std::int64_t, 2>>(
      llvm::xxh3_128bits({reinterpret_cast<const std::uint8_t*>(words.data()), words.size_bytes()}));
}

}  // namespace weft::codegen
