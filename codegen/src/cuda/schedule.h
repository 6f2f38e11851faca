// Decides how the threads of a block share each cell of a kernel.
#pragma once

#include <codegen/cuda.h>

#include <vector>

namespace weft::codegen::cuda {

/// With a code, this fixes a device function. A thread holds `depth` points along `axis` at a time, for each of
/// `width` neighbours along the last axis.
struct Mapping {
  enum class Kind : std::uint8_t {
    Free,   // No state: any thread takes any points.
    Alone,  // One thread walks along `axis`, for each point of the parallel axes.
    Team,   // Several threads do, and pass states to each other.
  };
  std::size_t code = 0;
  Kind kind = Kind::Free;
  std::size_t axis = 0;
  std::int64_t depth = 1;
  /// The distance between a thread's points. A warp's width keeps accesses coalesced where they cannot be packed.
  std::int64_t spacing = 1;
  std::int64_t width = 1;
  /// Whether a thread may hold points on both sides of the end of `axis`.
  bool is_ragged = false;
  /// For each instruction: whether it moves a thread's neighbours along the last axis in one access.
  std::vector<bool> is_packed = {};
  /// For each stream.
  std::vector<bool> is_scratch = {};

  auto operator<=>(const Mapping&) const = default;
};

/// Powers of two. See Team in device/folds.cuh.
struct TeamShape {
  std::int64_t spacing = 1;
  std::int64_t size = 1;
};

struct NestSchedule {
  /// For each cell, a position in Schedule::functions.
  std::vector<std::size_t> functions;
  TeamShape team;
  /// How many threads one cell can use. The block runs as many cells at once as it has such crews.
  std::int64_t crew_size = 1;
};

struct Schedule {
  std::vector<Mapping> functions;
  std::vector<NestSchedule> nests;
  /// A power of two.
  std::int64_t threads = 1;
  /// Where, in shared memory, teams that span warps exchange their states.
  std::int64_t exchange_at = 0;
  std::int64_t shared_bytes = 0;
  /// Whether some position or offset needs more than 32 bits.
  bool is_wide = false;
  /// How often a block runs its tile: more than once for the body of a loop.
  std::int64_t steps = 1;
};

Schedule make_schedule(const engine::KernelPlan& plan, const engine::Kernel& kernel, Alignment alignment,
                       std::int64_t steps = 1);

}  // namespace weft::codegen::cuda
