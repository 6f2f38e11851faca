#include "tensor/random_counters.h"

#include <weft/functions.h>

#include <atomic>
#include <random>
#include <utility>

#include "tensor/tracing.h"

namespace weft {
namespace frontend {
namespace {

// That of SplitMix64 (Steele, Lea and Flood, 2014), whose nth output needs no earlier one.
constexpr std::uint64_t kIncrement = 0x9e3779b97f4a7c15;

std::atomic<std::uint64_t>& process_counter() {
  static std::atomic<std::uint64_t> counter = [] {
    std::random_device entropy;
    return std::uniform_int_distribution<std::uint64_t>()(entropy);
  }();
  return counter;
}

}  // namespace

std::uint64_t take_start(std::uint64_t count) { return process_counter().fetch_add(count * kIncrement); }

Expr take_counters(std::int64_t count) {
  const Expr steps = Expr(engine::iota(count)) * kIncrement;
  const auto taken = static_cast<std::uint64_t>(count);
  Tracing* const traced = Tracing::current();
  if (traced == nullptr || traced->is_seeded) return steps + (take_start(taken) + kIncrement);
  return steps + (Expr(traced->random_start) + (std::exchange(traced->draws, traced->draws + taken) + 1) * kIncrement);
}

}  // namespace frontend

void manual_seed(std::uint64_t seed) {
  frontend::process_counter() = seed;
  if (frontend::Tracing* const traced = frontend::Tracing::current()) traced->is_seeded = true;
}

}  // namespace weft
