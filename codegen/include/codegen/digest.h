#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace weft::codegen {

/// 128 bits that no two lists share by chance. It lies here since LLVM computes it.
std::array<std::int64_t, 2> digest_of(std::span<const std::int64_t> words);

}  // namespace weft::codegen
