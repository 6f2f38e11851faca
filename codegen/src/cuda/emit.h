// Puts whole sources together: the device library, a function for each mapped code, and the entry point.
#pragma once

#include <codegen/cuda.h>

namespace weft::codegen::cuda {

/// With the two other parameters, this is within the 4 KB that every driver takes.
constexpr std::size_t kParameterWords = 508;

/// The launch lacks its source's position and, if the table has more than kParameterWords, a place for that.
struct Emitted {
  std::string source;
  Launch launch;
};

Emitted emit(const engine::KernelPlan& plan, const engine::Kernel& kernel, Alignment alignment);
/// For a loop that runs within tiles: one launch for all its steps.
Emitted emit(const engine::Repetition& loop, Alignment alignment);

/// Library kernels. device/routines.cuh and device/sort.cuh give their tables.
enum class Routine : std::uint8_t {
  SortRuns,
  SortEntries,
  MergeRuns,
  TruePositions,
  Scatter,
  ScatterAdd,
  ScatterMul,
  ScatterMin,
  ScatterMax
};
/// How many entries a block of SortRuns holds in shared memory, and the size of one.
constexpr std::int64_t kSortEntries = 1024;
constexpr std::int64_t kSortEntryBytes = 16;
/// How many values of one target, or groups of them, a thread of a scatter combines into a group.
constexpr std::int64_t kScatterFan = 256;

std::string routine_source(Routine routine, DType element);

}  // namespace weft::codegen::cuda
