#include "tensor/random_counters.h"

#include <engine/check.h>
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

/// Passes over `count` runs of `length` counters, and gives for each run the one that is `offset` past its start.
Expr take_runs(std::int64_t count, std::uint64_t length, std::uint64_t offset) {
  const Expr runs = Expr(engine::iota(count)) * (length * kIncrement);
  const std::uint64_t taken = static_cast<std::uint64_t>(count) * length;
  Tracing* const traced = Tracing::current();
  if (traced == nullptr || traced->is_seeded) return runs + (take_start(taken) + offset * kIncrement);
  const std::uint64_t before = std::exchange(traced->draws, traced->draws + taken);
  return runs + (Expr(traced->random_start) + (before + offset) * kIncrement);
}

}  // namespace

std::uint64_t take_start(std::uint64_t count) { return process_counter().fetch_add(count * kIncrement); }

Expr take_counters(std::int64_t count) { return take_runs(count, 1, 1); }

Expr take_starts(std::int64_t steps, std::uint64_t draws) { return take_runs(steps, draws, 0); }

}  // namespace frontend

void manual_seed(std::uint64_t seed) {
  frontend::Tracing* const traced = frontend::Tracing::current();
  if (traced != nullptr && traced->made_in_step != nullptr) {
    fail("manual_seed: a scan's body is called only once, so it cannot set a seed at each step; set it before");
  }
  frontend::process_counter() = seed;
  if (traced != nullptr) traced->is_seeded = true;
}

}  // namespace weft
