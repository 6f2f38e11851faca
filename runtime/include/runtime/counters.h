// What back ends report, for weft::stats() and for `--stats`.
#pragma once

#include <cstdint>

namespace weft::runtime {

void count_kernels(std::int64_t launched);
void count_compiles(std::int64_t kernels, double milliseconds);
/// Tensor memory that was handed out, or with a negative count, given back.
void count_memory(std::int64_t bytes);

void count_planned_graph();
void count_visited_nodes(std::int64_t nodes);

/// How many graphs were not in the cache, and how many nodes evaluation has walked over.
std::int64_t planned_graphs();
std::int64_t visited_nodes();

std::int64_t memory_in_use();
/// The most memory in use since the last call.
std::int64_t take_memory_peak();

}  // namespace weft::runtime
