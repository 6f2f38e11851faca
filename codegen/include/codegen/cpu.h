// Loop IR to x86-64 machine code. Each code becomes one function, a routine, that runs over a box of points.
#pragma once

#include <engine/affine.h>
#include <engine/loop_ir.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace weft::codegen::cpu {

/// The levels x86-64, x86-64-v3 and x86-64-v4.
enum class Isa : std::uint8_t { Sse2, Avx2, Avx512 };

std::string_view name_of(Isa isa);
/// How many points of the last axis one step of the inner loop computes, whatever their dtypes.
constexpr std::int64_t lanes_of(Isa isa) { return isa == Isa::Avx512 ? 16 : 8; }
constexpr std::int64_t kLineBytes = 64;
constexpr std::int64_t kLongRow = 1 << 30;

/// All that decides a routine's machine code.
struct Source {
  const engine::Code* code = nullptr;
  Isa isa = Isa::Sse2;
  /// The streams whose stores go around the cache. Their stores have no guard, leave no gaps along the last axis and
  /// have vectors of at least 16 bytes. Other threads see them after a store fence.
  std::vector<std::size_t> uncached_streams = {};
  /// The streams whose loads also fetch what lies Frame::lookaheads further on. Their last strides are 1 to 7.
  std::vector<std::size_t> prefetched_streams = {};
  /// The accesses that move transposed blocks, through a panel. They have no guard, and a load has no operand. Unless
  /// columns are walked, they are loads with stride 1 or -1 on the last axis but one.
  std::vector<engine::ValueId> transposed_accesses = {};
  /// How many vectors the inner loop interleaves, instruction by instruction, to overlap their latencies.
  std::int64_t interleaved_vectors = 1;
  /// How many rows it takes at a time. If several, either the last axis is parallel, the one before it is reduced, and
  /// the code has no state; with strands it has no transposed load, and the rows are those of one strand. Or the rows
  /// are short, and the code has no Reduce, no transposed load and no state along another axis.
  std::int64_t joint_rows = 1;
  /// Whether the innermost loops are the sweep, or else any reduced axes. The last axis is then parallel, and the
  /// code has no Delay, no strands and no complex product. With a sweep, it has either a loop and no Scan or Reduce, or
  /// no other reduced axis. The interleaved vectors go down those axes together, with their states or totals in
  /// registers.
  bool walks_columns = false;
  /// Then, whether its boxes have one position on the last axis, so that every value is a scalar.
  bool has_one_lane = false;
  /// And for each transposed access, its stride along the sweep, up to 7 either way. All accesses of such a stream
  /// are transposed and have baked offsets, and its stores leave no gaps.
  std::vector<std::int64_t> step_strides = {};
  /// Whether each box has the whole of the last axis, and that fits one vector. Then no state passes along it.
  bool has_short_rows = false;
  /// Whether the last axis may have more positions than kLongRow. Lanes then compare theirs in 64 bits, not 32.
  bool has_long_rows = false;

  auto operator<=>(const Source&) const = default;
};

/// Equal for equal sources only.
std::string key_of(const Source& source);

/// A routine's only parameter.
struct Frame {
  const std::int64_t* arguments = nullptr;
  std::byte* const* pointers = nullptr;
  /// In bytes, for each stream.
  const std::int64_t* lookaheads = nullptr;
  /// One interval for each axis, none empty.
  const engine::Interval* box = nullptr;
  /// The states of scans, delays and loops: state_bytes() of them, aligned to 64. They start afresh if the box begins
  /// at 0 on the sweep axis, and else continue from a box that had the same extents on all other axes.
  std::byte* state = nullptr;
  /// Room for the strands of reductions. If the last axis is parallel: strand_bytes() for each lane of a row's vectors.
  /// If not: as many for each point of the parallel axes, to pass them to a next box with the same points, or null.
  std::byte* strands = nullptr;
  /// Has panel_bytes() for each transposed load, or step_panel_bytes() for each such stream of a walk.
  std::byte* panels = nullptr;
  /// The first fault lands here.
  engine::Fault* fault = nullptr;
  /// Whether the states pass from or to another box. If not, the rows before the sweep axis share theirs.
  bool shares_sweep = false;
  /// Whether no earlier box has written this one's reductions.
  bool starts_reductions = false;
  /// For a routine that is not generated.
  const void* context = nullptr;
};

using Routine = void (*)(const Frame*);
constexpr const char* kRoutineName = "weft_routine";

std::int64_t state_bytes(const engine::Code& code, Isa isa, const std::vector<std::int64_t>& extents,
                         bool shares_sweep);

/// 0 if the code has no strands.
std::int64_t strand_bytes(const engine::Code& code);

std::int64_t panel_bytes(DType dtype, Isa isa, std::int64_t columns);
std::int64_t step_panel_bytes(DType dtype, Isa isa, std::int64_t vectors);

/// An ELF object that defines kRoutineName. It may call SLEEF and the C library. Threads may compile at once.
std::string compile_object(const Source& source);
std::string print_llvm(const Source& source);
std::string print_assembly(const Source& source);

}  // namespace weft::codegen::cpu
