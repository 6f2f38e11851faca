// Runs a kernel: its tiles over the threads, and in each tile the cells that reach into it.
#include "cpu/kernel_task.h"

#include <alloca.h>
#include <runtime/interruption.h>
#include <xmmintrin.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "cpu/call_list.h"
#include "cpu/threads.h"

namespace weft::runtime::cpu {
namespace {

using codegen::cpu::Routine;
using codegen::cpu::Source;
using engine::Cell;
using engine::Code;
using engine::Fault;
using engine::Interval;
using engine::kNoAxis;
using engine::Nest;

struct CellCall {
  const Cell* cell = nullptr;
  Routine routine = nullptr;
  const std::int64_t* lookaheads = nullptr;
  const Product* product = nullptr;
  std::int64_t state_offset = 0;
  bool shares_sweep = false;
  const CallList::Move* moves = nullptr;
};

struct Strip {
  std::size_t axis = 0;
  std::int64_t size = 1;

  /// The most positions that one strip of a tile has.
  [[nodiscard]] std::int64_t extent(const Nest& nest, std::size_t along) const {
    return along == axis ? size : nest.axes[along].tile_size;
  }
};

/// The tiles along one axis that a cell reaches into.
Interval tiles_reached(const engine::CellAxis& cell, const engine::NestAxis& nest) {
  return {(cell.origin + cell.step * cell.indices.begin) / nest.tile_size,
          (cell.origin + cell.step * (cell.indices.end - 1)) / nest.tile_size + 1};
}

/// A nest's cells, listed for each position along the tile axis that tells them apart best.
class CellIndex {
 public:
  CellIndex(const Nest& nest, std::span<const std::int64_t> tile_counts, std::vector<CellCall> calls) {
    const std::size_t axis = best_axis(nest, tile_counts);
    if (axis == kNoAxis) {
      lists_.push_back(std::move(calls));
      return;
    }
    tile_axis_ = nest.axes[axis].tile_axis;
    lists_.resize(static_cast<std::size_t>(tile_counts[tile_axis_]));
    for (const CellCall& call : calls) {
      const Interval tiles = intersect(tiles_reached(call.cell->axes[axis], nest.axes[axis]), {0, std::ssize(lists_)});
      for (std::int64_t tile = tiles.begin; tile < tiles.end; ++tile)
        lists_[static_cast<std::size_t>(tile)].push_back(call);
    }
  }

  /// In the nest's order. Some may miss the tile on another axis.
  [[nodiscard]] std::span<const CellCall> near(std::span<const std::int64_t> tile) const {
    return lists_[tile_axis_ == kNoAxis ? 0 : static_cast<std::size_t>(tile[tile_axis_])];
  }

 private:
  /// None, unless it spares each tile a few tests.
  static std::size_t best_axis(const Nest& nest, std::span<const std::int64_t> tile_counts) {
    std::size_t best = kNoAxis;
    std::int64_t shortest = std::ssize(nest.cells) - 8;
    for (std::size_t axis = 0; axis < nest.axes.size(); ++axis) {
      if (nest.axes[axis].tile_axis == kNoAxis) continue;
      std::int64_t entries = 0;
      for (const Cell& cell : nest.cells) entries += tiles_reached(cell.axes[axis], nest.axes[axis]).size();
      if (const std::int64_t length = entries / tile_counts[nest.axes[axis].tile_axis]; length < shortest) {
        best = axis;
        shortest = length;
      }
    }
    return best;
  }

  std::size_t tile_axis_ = kNoAxis;
  std::vector<std::vector<CellCall>> lists_;
};

/// Gives each line of cells along the sweep its own states, and returns their size. Cells that hold a whole sweep
/// leave nothing behind, so they all use the same bytes.
std::int64_t place_states(const Nest& nest, const Source& any_source, Strip strip, std::span<CellCall> calls) {
  const Code& code = *any_source.code;  // All of a nest's codes have the same states.
  if (code.sweep == kNoAxis) return 0;
  std::map<std::vector<std::int64_t>, std::int64_t> line_offsets;
  std::int64_t total = 0;
  for (CellCall& call : calls) {
    std::vector<std::int64_t> corner;
    std::vector<std::int64_t> extents;
    for (std::size_t axis = 0; axis < nest.axes.size(); ++axis) {
      const Interval indices = call.cell->axes[axis].indices;
      corner.push_back(axis == code.sweep ? 0 : indices.begin);
      extents.push_back(std::min(indices.size(), strip.extent(nest, axis)));
    }
    call.shares_sweep = extents[code.sweep] < nest.axes[code.sweep].extent;
    if (call.shares_sweep) call.state_offset = line_offsets.try_emplace(corner, total).first->second;
    total = std::max(total, call.state_offset + state_bytes(code, any_source.isa, extents, call.shares_sweep));
  }
  return total;
}

bool has_strands_for_columns(const Code& code) {
  return code.axes.back() == engine::AxisKind::Parallel && codegen::cpu::strand_bytes(code) > 0;
}

/// Whether it folds columns that are contiguous in memory, and reads nothing that is so along its rows.
bool folds_transposed_rows(const Source& source) {
  const Code& code = *source.code;
  if (source.transposed_accesses.empty() || code.sweep != kNoAxis) return false;
  const std::size_t last = code.axes.size() - 1;
  return code.axes[last] == engine::AxisKind::Parallel && code.axes[last - 1] == engine::AxisKind::Reduced &&
         std::ranges::all_of(code.streams, [&](const auto& stream) {
           return !stream.strides[last].is(1) || stream.strides[last - 1].is(0);
         });
}

/// How much of one axis a nest runs at a time, so that the states and strands that wait stay in the L1 cache.
Strip choose_strip(const Nest& nest, const Source& any_source, std::span<CellCall> calls) {
  constexpr std::int64_t kGoodStateBytes = 16 << 10;
  constexpr std::int64_t kGoodStrandBytes = 32 << 10;
  constexpr std::int64_t kGoodStreams = 32;
  const Code& code = *any_source.code;
  // Each column is a stream of its own, and the prefetchers follow only a few.
  if (folds_transposed_rows(any_source)) return {code.axes.size() - 1, kGoodStreams};
  if (has_strands_for_columns(code)) {
    return {code.axes.size() - 1,
            round_up(kGoodStrandBytes / codegen::cpu::strand_bytes(code), lanes_of(any_source.isa))};
  }
  const Strip whole{0, nest.axes[0].tile_size};
  if (code.sweep == 0 || code.axes[0] == engine::AxisKind::Reduced) return whole;
  const std::int64_t bytes = place_states(nest, any_source, whole, calls);
  if (bytes <= kGoodStateBytes || bytes == place_states(nest, any_source, {0, 1}, calls)) return whole;
  return {0, ceil_div(whole.size, ceil_div(bytes, kGoodStateBytes))};
}

/// The size of Frame::strands. A cell that continues a reduction comes right after the one that left it.
std::int64_t room_for_strands(const Nest& nest, const Code& code, Strip strip) {
  std::int64_t bytes = codegen::cpu::strand_bytes(code);
  if (has_strands_for_columns(code)) return bytes * strip.size;
  bool is_cut = false;
  for (std::size_t axis = 0; axis < nest.axes.size(); ++axis) {
    if (code.axes[axis] == engine::AxisKind::Parallel) {
      bytes = checked_mul(bytes, strip.extent(nest, axis));
    } else {
      is_cut = is_cut || std::ranges::any_of(nest.cells, [&](const Cell& cell) {
                 return cell.axes[axis].indices.size() < nest.axes[axis].extent;
               });
    }
  }
  return is_cut ? bytes : 0;
}

double estimate_cycles(const Cell& cell, const Source& source) {
  double cycles = cycles_per_vector(*source.code);
  for (const engine::CellAxis& axis : cell.axes) {
    cycles *= static_cast<double>(ceil_div(axis.indices.size(), &axis == &cell.axes.back() ? lanes_of(source.isa) : 1));
  }
  return cycles;
}

std::vector<std::size_t> reduced_axes(const Code& code) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < code.axes.size(); ++axis) {
    if (code.axes[axis] == engine::AxisKind::Reduced) axes.push_back(axis);
  }
  return axes;
}

std::int64_t most_panel_bytes(std::span<const TunedCell> cells) {
  std::int64_t most = 0;
  for (const TunedCell& cell : cells) most = std::max(most, cell.panel_bytes);
  return round_up(most, engine::kBufferAlignment);
}

/// For each cell, nest after nest.
using Moves = std::vector<std::vector<CallList::Move>>;

/// Aims the pointers of a loop's body at its first step.
Moves move_outside(engine::Kernel& body, const engine::Repetition& loop) {
  Moves moves;
  for (Nest& nest : body.nests) {
    for (Cell& cell : nest.cells) {
      moves.emplace_back();
      for (engine::Pointer& pointer : cell.pointers) {
        const auto [first, step_bytes, odd_bytes] = loop.outside(pointer.location);
        pointer.location = first;
        moves.back().push_back({step_bytes + odd_bytes, step_bytes - odd_bytes});
      }
    }
  }
  return moves;
}

class KernelTask final : public Task {
 public:
  KernelTask(engine::Kernel kernel, std::vector<TunedCell> cells, std::span<const Source> sources,
             std::span<const CachedRoutine> routines, const engine::Repetition* loop)
      : kernel_(std::move(kernel)),
        moves_(loop != nullptr ? move_outside(kernel_, *loop) : Moves{}),
        steps_(loop != nullptr ? loop->steps : 1),
        cells_(std::move(cells)),
        tile_count_(element_count(kernel_.tile_counts)),
        panel_offset_(round_up(kernel_.scratch_bytes, engine::kBufferAlignment)),
        state_offset_(panel_offset_ + most_panel_bytes(cells_)),
        worker_bytes_(state_offset_) {
    double cycles = 0;
    auto tuned = cells_.begin();
    for (const Nest& nest : kernel_.nests) {
      if (nest.cells.empty()) continue;
      const TunedCell& first = *tuned;
      std::vector<CellCall> calls;
      for (const Cell& cell : nest.cells) {
        const Product* product = tuned->product.get();
        const Routine routine = product != nullptr ? Product::run : routines[tuned->source].routine->entry();
        calls.push_back({&cell, routine, tuned->lookaheads.data(), product});
        if (loop != nullptr) calls.back().moves = moves_[static_cast<std::size_t>(tuned - cells_.begin())].data();
        cycles += product != nullptr ? product->cycles() : estimate_cycles(cell, sources[tuned->source]);
        ++tuned;
        most_streams_ = std::max(most_streams_, cell.pointers.size());
        most_arguments_ = std::max(most_arguments_, cell.arguments.size());
      }
      most_axes_ = std::max(most_axes_, nest.axes.size());
      if (first.product) {
        nests_.push_back(
            {&nest, CellIndex(nest, kernel_.tile_counts, std::move(calls)), {}, {0, nest.axes[0].tile_size}, {}});
        continue;
      }
      const Source& first_source = sources[first.source];
      const Strip strip = choose_strip(nest, first_source, calls);
      const std::int64_t strand_offset = state_offset_ + place_states(nest, first_source, strip, calls);
      const std::int64_t strand_bytes = room_for_strands(nest, *first_source.code, strip);
      worker_bytes_ = std::max(worker_bytes_, strand_offset + round_up(strand_bytes, engine::kBufferAlignment));
      nests_.push_back({&nest, CellIndex(nest, kernel_.tile_counts, std::move(calls)), reduced_axes(*first_source.code),
                        strip, strand_bytes > 0 ? std::optional(strand_offset) : std::nullopt});
    }
    list_offset_ = worker_bytes_;
    if (loop != nullptr) worker_bytes_ += round_up(call_list_bytes(), engine::kBufferAlignment);
    workers_ = workers_for(tile_count_, cycles * static_cast<double>(steps_));
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override { return checked_mul(worker_bytes_, workers_); }

  void run(const Memory& memory) const override {
    // Whatever the threads do, the fault that is reported is that of the first tile to have one.
    std::mutex mutex;
    std::int64_t first_failure = tile_count_;
    Fault first_fault;
    Interruption* const interruption = Interruption::current();
    parallel_for(tile_count_, workers_, [&](int worker, std::int64_t begin, std::int64_t end) {
      Fault fault;
      const std::int64_t failure =
          run_tiles({memory.buffers, memory.scratch + worker * worker_bytes_}, begin, end, fault, interruption);
      _mm_sfence();  // Publishes the stores that went around the cache.
      if (failure == end) return;
      const std::lock_guard lock(mutex);
      if (failure < first_failure) std::tie(first_failure, first_fault) = std::tie(failure, fault);
    });
    engine::throw_if_set(first_fault);
  }

 private:
  struct NestCalls {
    const Nest* nest = nullptr;
    CellIndex cells;
    std::vector<std::size_t> reduced_axes;
    Strip strip;
    std::optional<std::int64_t> strand_offset;
  };

  /// One worker's variables.
  struct Cursor {
    Memory memory;
    std::span<std::int64_t> tile;
    Interval* positions;
    Interval* box;
    std::byte** pointers;
    std::int64_t* arguments;
    Fault* fault;
    /// If set, it takes the calls, which are not made.
    CallList* list = nullptr;
  };

  [[nodiscard]] std::int64_t call_list_bytes() const {
    std::int64_t bytes = 0;
    for (const NestCalls& calls : nests_) {
      const std::int64_t strips = ceil_div(calls.nest->axes[calls.strip.axis].tile_size, calls.strip.size);
      for (const Cell& cell : calls.nest->cells) bytes += strips * CallList::bytes_for(cell);
    }
    return bytes;
  }

  /// Stops at a tile that faults, and returns its number.
  std::int64_t run_tiles(const Memory& memory, std::int64_t begin, std::int64_t end, Fault& fault,
                         Interruption* interruption) const {
    const std::size_t tile_axes = kernel_.tile_counts.size();
    Cursor cursor = {memory,
                     {static_cast<std::int64_t*>(alloca(tile_axes * sizeof(std::int64_t))), tile_axes},
                     static_cast<Interval*>(alloca(most_axes_ * sizeof(Interval))),
                     static_cast<Interval*>(alloca(most_axes_ * sizeof(Interval))),
                     static_cast<std::byte**>(alloca(most_streams_ * sizeof(std::byte*))),
                     static_cast<std::int64_t*>(alloca(most_arguments_ * sizeof(std::int64_t))),
                     &fault};
    for (std::int64_t number = begin; number < end; ++number) {
      std::int64_t rest = number;
      for (std::size_t axis = tile_axes; axis-- > 0; rest /= kernel_.tile_counts[axis]) {
        cursor.tile[axis] = rest % kernel_.tile_counts[axis];
      }
      if (number > 0) Interruption::poll(interruption);
      CallList list(memory.scratch + list_offset_);
      cursor.list = moves_.empty() ? nullptr : &list;
      for (const NestCalls& calls : nests_) run_nest(calls, cursor);
      list.run(steps_, fault, interruption);
      if (fault.kind != Fault::Kind::None) return number;
    }
    return end;
  }

  void run_nest(const NestCalls& calls, const Cursor& cursor) const {
    const auto& axes = calls.nest->axes;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) cursor.positions[axis] = axes[axis].in_tile(cursor.tile);
    const Interval whole = cursor.positions[calls.strip.axis];
    for (std::int64_t first = whole.begin; first < whole.end; first += calls.strip.size) {
      cursor.positions[calls.strip.axis] = {first, std::min(first + calls.strip.size, whole.end)};
      run_cells(calls, cursor);
    }
  }

  void run_cells(const NestCalls& calls, const Cursor& cursor) const {
    for (const CellCall& call : calls.cells.near(cursor.tile)) {
      if (!clip(*call.cell, cursor)) continue;
      aim_pointers(*call.cell, cursor);
      const codegen::cpu::Frame frame = {
          .arguments = arguments_of(*call.cell, cursor),
          .pointers = cursor.pointers,
          .lookaheads = call.lookaheads,
          .box = cursor.box,
          .state = cursor.memory.scratch + state_offset_ + call.state_offset,
          .strands = calls.strand_offset ? cursor.memory.scratch + *calls.strand_offset : nullptr,
          .panels = cursor.memory.scratch + panel_offset_,
          .fault = cursor.fault,
          .shares_sweep = call.shares_sweep,
          .starts_reductions = std::ranges::all_of(
              calls.reduced_axes,
              [&](std::size_t axis) { return cursor.box[axis].begin == cursor.positions[axis].begin; }),
          .context = call.product};
      cursor.list != nullptr ? cursor.list->add(*call.cell, call.routine, frame, call.moves)
                             : call_routine(call.routine, frame);
    }
  }

  /// Sets the box, and tells whether it has any point.
  static bool clip(const Cell& cell, const Cursor& cursor) {
    for (std::size_t axis = 0; axis < cell.axes.size(); ++axis) {
      cursor.box[axis] = cell.axes[axis].clipped_to(cursor.positions[axis]);
      if (cursor.box[axis].empty()) return false;
    }
    return true;
  }

  static const std::int64_t* arguments_of(const Cell& cell, const Cursor& cursor) {
    if (cell.supplied.empty()) return cell.arguments.data();
    std::ranges::copy(cell.arguments, cursor.arguments);
    for (const auto& [position, slot] : cell.supplied) {
      cursor.arguments[position] = static_cast<std::int64_t>(cursor.memory.buffers->scalars[slot]);
    }
    return cursor.arguments;
  }

  static void aim_pointers(const Cell& cell, const Cursor& cursor) {
    std::byte** next = cursor.pointers;
    for (const engine::Pointer& pointer : cell.pointers) {
      std::int64_t offset = 0;
      for (std::size_t axis = 0; axis < pointer.tile_byte_strides.size(); ++axis) {
        offset += pointer.tile_byte_strides[axis] * cursor.tile[axis];
      }
      *next++ = cursor.memory.at(pointer.location) + offset;
    }
  }

  engine::Kernel kernel_;
  /// Empty, unless it is the body of a loop.
  const Moves moves_;
  const std::int64_t steps_;
  const std::vector<TunedCell> cells_;
  const std::int64_t tile_count_;
  /// Each worker has the kernel's scratch, then the panels, the states, the strands and the list of calls.
  const std::int64_t panel_offset_;
  const std::int64_t state_offset_;
  std::int64_t list_offset_ = 0;
  std::int64_t worker_bytes_;
  int workers_ = 1;
  std::vector<NestCalls> nests_;
  std::size_t most_axes_ = 0;
  std::size_t most_streams_ = 0;
  std::size_t most_arguments_ = 0;
};

}  // namespace

std::unique_ptr<Task> make_kernel_task(engine::Kernel kernel, std::vector<TunedCell> cells,
                                       std::span<const Source> sources, std::span<const CachedRoutine> routines,
                                       const engine::Repetition* loop) {
  return std::make_unique<KernelTask>(std::move(kernel), std::move(cells), sources, routines, loop);
}

}  // namespace weft::runtime::cpu
