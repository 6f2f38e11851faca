#include <runtime/counters.h>
#include <weft/stats.h>

#include <atomic>

namespace weft {
namespace {

std::atomic<std::int64_t> kernels_launched;
std::atomic<std::int64_t> kernels_compiled;
std::atomic<double> compile_milliseconds;
std::atomic<std::int64_t> graphs_planned;
std::atomic<std::int64_t> nodes_visited;
std::atomic<std::int64_t> bytes_in_use;
std::atomic<std::int64_t> peak_bytes;

}  // namespace

Stats stats() { return {kernels_launched, kernels_compiled, compile_milliseconds}; }

namespace runtime {

void count_kernels(std::int64_t launched) { kernels_launched += launched; }

void count_compiles(std::int64_t kernels, double milliseconds) {
  kernels_compiled += kernels;
  compile_milliseconds += milliseconds;
}

void count_memory(std::int64_t bytes) {
  const std::int64_t now = bytes_in_use += bytes;
  std::int64_t peak = peak_bytes;
  while (now > peak && !peak_bytes.compare_exchange_weak(peak, now)) {
  }
}

void count_planned_graph() { ++graphs_planned; }
void count_visited_nodes(std::int64_t nodes) { nodes_visited += nodes; }
std::int64_t planned_graphs() { return graphs_planned; }
std::int64_t visited_nodes() { return nodes_visited; }

std::int64_t memory_in_use() { return bytes_in_use; }

std::int64_t take_memory_peak() { return peak_bytes.exchange(bytes_in_use); }

}  // namespace runtime
}  // namespace weft
