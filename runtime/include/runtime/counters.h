// What back ends report, for weft::stats() and for `--stats`.
#pragma once

#include <cstdint>

namespace weft::runtime {

void count_kernels(std::int64_t launched);
void count_compiles(std::int64_t kernels, double milliseconds);
/// Tensor memory that was handed out, or with a negative count, given back.
void count_memory(std::int64_t bytes);

std::int64_t memory_in_use();
/// The most memory in use since the last call.
std::int64_t take_memory_peak();

}  // namespace weft::runtime
