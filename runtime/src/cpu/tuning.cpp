#include "cpu/tuning.h"

#include <algorithm>
#include <map>
#include <set>

namespace weft::runtime::cpu {
namespace {

using codegen::cpu::Isa;
using codegen::cpu::kLineBytes;
using engine::Code;
using engine::Opcode;
using Instruction = engine::BasicInstruction<engine::Parameter>;

/// A kernel that writes or moves less leaves its results in the last-level cache, where their readers want them.
constexpr std::int64_t kMinUncachedBytes = 12 << 20;
constexpr std::int64_t kMinUncachedTraffic = 30 << 20;
/// In shorter rows, the lines that two rows share cost more than the others save.
constexpr std::int64_t kMinUnalignedRowBytes = 1024;
/// A kernel that moves less finds its inputs in cache.
constexpr std::int64_t kMinPrefetchedBytes = 4 << 20;
/// Two tiles of this size fit the L2 cache.
constexpr std::int64_t kMaxPrefetchedTileBytes = 384 << 10;
constexpr std::int64_t kNearLookaheadBytes = 4096;
/// Fewer points do not repay the longer compile.
constexpr std::int64_t kMinInterleavedPoints = 1 << 20;
constexpr std::int64_t kMinTransposedPoints = 1 << 14;
constexpr std::int64_t kMaxPanelBytes = 2 << 20;
/// Interleaving stops where the loop would outgrow the processor's cache of decoded instructions.
constexpr double kMaxInterleavedCycles = 170;
constexpr std::int64_t kMinWalkedPoints = 1 << 16;
constexpr std::int64_t kMaxWalkedVectors = 4;
constexpr std::int64_t kJointRows = 4;
constexpr double kMaxJointCycles = 12;

bool has_long_latency(const Instruction& instruction) { return cost_of(instruction) >= engine::kSlow; }

/// One cell, with the sizes of its part of a tile.
class CellTuner {
 public:
  CellTuner(const engine::Kernel& kernel, const engine::Nest& nest, const engine::Cell& cell, const Code& code, Isa isa,
            bool is_body)
      : kernel_(kernel), nest_(nest), cell_(cell), code_(code), isa_(isa), is_body_(is_body) {}

  /// Fills in all of `tuned` but its source.
  codegen::cpu::Source tune(TunedCell& tuned) const {
    codegen::cpu::Source source = {.code = &code_, .isa = isa_, .walks_columns = can_walk_columns() && gains_by_walk()};
    source.has_one_lane = source.walks_columns && has_one_lane();
    if (source.has_one_lane || is_edge_of_loop()) return source;
    source.interleaved_vectors = source.walks_columns ? affordable_vectors() : interleaved_vectors();
    if (source.walks_columns && code_.recurs()) {
      transpose_steps(source, tuned);
      return source;
    }
    if (source.walks_columns && !has(Opcode::Scan)) return source;
    for (std::size_t stream = 0; stream < code_.streams.size(); ++stream) {
      if (bypasses_cache(stream)) source.uncached_streams.push_back(stream);
      if (const std::int64_t bytes = lookahead(stream); bytes != 0) {
        source.prefetched_streams.push_back(stream);
        tuned.lookaheads.resize(stream + 1);
        tuned.lookaheads[stream] = bytes;
      }
    }
    if (source.walks_columns) return source;
    for (engine::ValueId id = 0; id < code_.instructions.size(); ++id) {
      if (!runs_across_rows(code_.instructions[id])) continue;
      const std::int64_t bytes = panel_bytes(code_.instructions[id].dtype, isa_, extent_in_tile(last()));
      if (tuned.panel_bytes + bytes > kMaxPanelBytes) break;
      source.transposed_accesses.push_back(id);
      tuned.panel_bytes += bytes;
    }
    source.has_short_rows = source.uncached_streams.empty() && has_short_rows();
    // A panel takes its rows in order, and those of one strand lie apart.
    const bool has_free_order = source.transposed_accesses.empty() || code_.width_of(Opcode::Reduce) <= 1;
    if (has_free_order && is_plain_fold_of_rows()) source.joint_rows = kJointRows;
    if (source.has_short_rows && has_lone_rows()) source.joint_rows = kJointRows;
    return source;
  }

 private:
  [[nodiscard]] std::int64_t number(engine::Parameter parameter) const {
    return parameter.is_argument ? cell_.arguments[static_cast<std::size_t>(parameter.value)] : parameter.value;
  }

  [[nodiscard]] std::int64_t byte_stride(std::size_t stream, std::size_t axis) const {
    return number(code_.streams[stream].strides[axis]) * size_of(code_.streams[stream].dtype);
  }

  [[nodiscard]] std::int64_t extent_in_tile(std::size_t axis) const {
    if (code_.recurs() && axis == code_.sweep) return engine::kNominalSteps;
    return std::min(cell_.axes[axis].indices.size(), ceil_div(nest_.axes[axis].tile_size, cell_.axes[axis].step));
  }

  [[nodiscard]] std::size_t last() const { return code_.axes.size() - 1; }

  [[nodiscard]] std::int64_t extent(std::size_t axis) const {
    return code_.recurs() && axis == code_.sweep ? engine::kNominalSteps : cell_.axes[axis].indices.size();
  }

  /// Over all the steps of a loop.
  [[nodiscard]] std::int64_t points() const {
    std::int64_t count = is_body_ ? engine::kNominalSteps : 1;
    for (std::size_t axis = 0; axis <= last(); ++axis) count *= extent(axis);
    return count;
  }

  /// What the kernel reads and writes, or only writes. For a loop, that is what this cell does in its nominal steps.
  [[nodiscard]] std::int64_t traffic(bool counts_reads = true) const {
    if (!code_.recurs()) return kernel_.bytes_written + (counts_reads ? kernel_.bytes_read : 0);
    std::int64_t bytes = 0;
    for (const Instruction& x : code_.instructions) {
      const bool counts = x.writes() || (counts_reads && x.accesses_memory());
      if (counts && !code_.streams[x.stream].strides[code_.sweep].is(0)) bytes += size_of(x.dtype) * points();
    }
    return bytes;
  }

  /// Its first or last steps, which are few.
  [[nodiscard]] bool is_edge_of_loop() const {
    return code_.recurs() && std::ranges::any_of(code_.instructions, [&](const Instruction& x) {
             return x.opcode == Opcode::Within && x.axis == code_.sweep;
           });
  }

  /// Then starting and ending a row would take as long as its one vector does.
  [[nodiscard]] bool has_short_rows() const {
    const std::int64_t length = nest_.axes[last()].extent;
    return length <= lanes_of(isa_) && extent_in_tile(last()) == length && points() >= kMinWalkedPoints &&
           cell_.axes[last()].indices.begin == 0;
  }

  [[nodiscard]] bool any(auto test) const { return std::ranges::any_of(code_.instructions, test); }
  [[nodiscard]] bool has(Opcode opcode) const {
    return any([&](const Instruction& x) { return x.opcode == opcode; });
  }

  /// A vector would be masked down to one lane, at every step of a loop.
  [[nodiscard]] bool has_one_lane() const {
    return (code_.recurs() || is_body_) && extent(last()) == 1 && !has(Opcode::Scan);
  }

  /// See Source::walks_columns.
  [[nodiscard]] bool can_walk_columns() const {
    const auto stands_in_way = [&](const Instruction& x) {
      return x.opcode == Opcode::Delay || (x.opcode == Opcode::Scan && traits_of(x.combiner).state_size > 1);
    };
    if (code_.axes.back() == engine::AxisKind::Reduced || code_.width_of(Opcode::Reduce) > 1 || any(stands_in_way))
      return false;
    const auto reduced = std::ranges::count(code_.axes, engine::AxisKind::Reduced);
    if (code_.recurs()) return reduced == 0 && !has(Opcode::Scan);
    return !has(Opcode::Scan) ||
           (code_.sweep + 1 == last() && reduced == (code_.axes[code_.sweep] == engine::AxisKind::Reduced ? 1 : 0));
  }

  /// Long rows are better streamed one after another, with their states or totals in the L1 cache. Short ones would
  /// wait for that memory, as would totals that lie apart, and a transposed loop would do little else.
  [[nodiscard]] bool gains_by_walk() const {
    if (has_one_lane()) return true;
    const bool has_few_vectors = extent_in_tile(last()) / lanes_of(isa_) <= kMaxWalkedVectors;
    if (code_.recurs()) {
      const auto is_transposed = [&](const Instruction& x) {
        return x.accesses_memory() && has_steps_side_by_side(x.stream);
      };
      return !is_edge_of_loop() && (has_few_vectors || any(is_transposed));
    }
    if (any([&](const Instruction& x) { return runs_across_rows(x); })) return false;
    if (has(Opcode::Scan)) return points() >= kMinInterleavedPoints && has_registers_for_row();
    const auto scatters = [&](const Instruction& x) {
      return x.writes() && !code_.streams[x.stream].strides.back().is(1);
    };
    return code_.last_reduced_axis() != engine::kNoAxis && points() >= kMinWalkedPoints &&
           (has_few_vectors || any(scatters));
  }

  /// Whether a whole row's states and totals fit three quarters of the registers.
  [[nodiscard]] bool has_registers_for_row() const {
    std::int64_t bytes = 0;
    for (const Instruction& x : code_.instructions) {
      if (x.opcode == Opcode::Scan || x.opcode == Opcode::Reduce) bytes += size_of(x.dtype) * extent_in_tile(last());
    }
    return extent_in_tile(last()) <= affordable_vectors() * lanes_of(isa_) &&
           bytes <= (isa_ == Isa::Avx512 ? 24 * 64 : 12 * 32);
  }

  void transpose_steps(codegen::cpu::Source& source, TunedCell& tuned) const {
    for (std::size_t stream = 0; stream < code_.streams.size(); ++stream) {
      if (!has_steps_side_by_side(stream)) continue;
      tuned.panel_bytes += step_panel_bytes(code_.streams[stream].dtype, isa_, source.interleaved_vectors);
      for (engine::ValueId id = 0; id < code_.instructions.size(); ++id) {
        if (!code_.instructions[id].accesses_memory() || code_.instructions[id].stream != stream) continue;
        source.transposed_accesses.push_back(id);
        source.step_strides.push_back(number(code_.streams[stream].strides[code_.sweep]));
      }
    }
  }

  [[nodiscard]] bool has_steps_side_by_side(std::size_t stream) const {
    const auto& strides = code_.streams[stream].strides;
    const std::int64_t step = std::abs(number(strides[code_.sweep]));
    if (!strides.back().is_argument || step == 0 || step > engine::kShortAxis) return false;
    std::set<std::int64_t> stored;
    for (const Instruction& x : code_.instructions) {
      if (!x.accesses_memory() || x.stream != stream) continue;
      if (x.guard != engine::kNoGuard || x.offset.is_argument || !x.factors.empty()) return false;
      if (x.writes()) stored.insert(x.offset.value);
    }
    return stored.empty() || (std::ssize(stored) == step && *stored.rbegin() - *stored.begin() < step);
  }

  /// Each step of that takes several instructions, for NaNs and the signs of zeros.
  [[nodiscard]] bool finds_extreme_of_row(const Instruction& x) const {
    return x.opcode == Opcode::Reduce && x.width == 0 && is_floating(x.dtype) &&
           code_.axes[last()] == engine::AxisKind::Reduced;
  }

  /// The processor looks only a few vectors ahead, which a long chain of dependent instructions does not fill.
  [[nodiscard]] std::int64_t interleaved_vectors() const {
    const auto waits = [&](const Instruction& x) { return has_long_latency(x) || finds_extreme_of_row(x); };
    // A vector of bytes is so little work that the loop's own instructions count.
    const auto is_of_bytes = [](const auto& stream) {
      return size_of(stream.dtype) == 1 || stream.strides.back().is(0);
    };
    const bool pays = points() >= kMinInterleavedPoints &&
                      (is_body_ || any(waits) || std::ranges::all_of(code_.streams, is_of_bytes));
    return pays ? affordable_vectors() : 1;
  }

  [[nodiscard]] std::int64_t affordable_vectors() const {
    std::int64_t vectors = 4;
    while (vectors > 1 && (vectors * lanes_of(isa_) > extent_in_tile(last()) ||
                           static_cast<double>(vectors) * cycles_per_vector(code_) > kMaxInterleavedCycles)) {
      vectors /= 2;
    }
    return vectors;
  }

  /// Then loading and storing the results would take as long as the terms do.
  [[nodiscard]] bool is_plain_fold_of_rows() const {
    const std::int64_t strands = std::max<std::int64_t>(code_.width_of(Opcode::Reduce), 1);
    return last() > 0 && code_.axes[last()] == engine::AxisKind::Parallel &&
           code_.axes[last() - 1] == engine::AxisKind::Reduced && extent_in_tile(last() - 1) >= kJointRows * strands &&
           points() >= kMinInterleavedPoints && cycles_per_vector(code_) <= kMaxJointCycles &&
           std::ranges::none_of(code_.instructions, &Instruction::carries_state);
  }

  /// A short row's load would wait for the store of the row before, whose vector overlaps it within a page. So several
  /// are loaded first, if none needs another.
  [[nodiscard]] bool has_lone_rows() const {
    const auto is_gathered = [](const auto& stream) { return stream.strides.back().is_argument; };
    return last() > 0 && std::ranges::none_of(code_.streams, is_gathered) && extent_in_tile(last() - 1) >= kJointRows &&
           points() >= kMinInterleavedPoints && code_.last_reduced_axis() == engine::kNoAxis &&
           (code_.sweep == engine::kNoAxis || code_.sweep == last()) &&
           kJointRows * cycles_per_vector(code_) <= kMaxInterleavedCycles;
  }

  [[nodiscard]] bool runs_across_rows(const Instruction& load) const {
    if (load.opcode != Opcode::Load || load.guard != engine::kNoGuard || !load.operands.empty() || last() == 0)
      return false;
    const auto& strides = code_.streams[load.stream].strides;
    return strides.back().is_argument && std::abs(number(strides[last() - 1])) == 1 &&
           points() >= kMinTransposedPoints &&
           std::min(extent_in_tile(last() - 1), extent_in_tile(last())) >= lanes_of(isa_) / 2;
  }

  [[nodiscard]] bool bypasses_cache(std::size_t stream) const {
    if (traffic() < kMinUncachedTraffic) return false;
    if (traffic(false) < kMinUncachedBytes || !cell_.pointers[stream].is_final) return false;
    return std::ranges::all_of(code_.instructions, [&](const Instruction& instruction) {
      return !instruction.writes() || instruction.stream != stream || fills_lines(instruction);
    });
  }

  [[nodiscard]] bool fills_lines(const Instruction& store) const {
    const auto& stream = code_.streams[store.stream];
    if (store.opcode != Opcode::Store || store.guard != engine::kNoGuard) return false;
    if (!stream.strides.back().is(std::ssize(store.operands)) || size_of(stream.dtype) * lanes_of(isa_) < 16)
      return false;
    const std::int64_t points = extent_in_tile(last());
    return points * byte_stride(store.stream, last()) >= kMinUnalignedRowBytes ||
           (points >= lanes_of(isa_) && has_aligned_rows(store));
  }

  [[nodiscard]] bool has_aligned_rows(const Instruction& store) const {
    std::int64_t start = cell_.pointers[store.stream].location.byte_offset +
                         number(store.offset) * size_of(code_.streams[store.stream].dtype);
    for (std::size_t axis = 0; axis < last(); ++axis) {
      if (byte_stride(store.stream, axis) % kLineBytes != 0) return false;
    }
    start += byte_stride(store.stream, last()) * cell_.axes[last()].indices.begin;
    // A line that two cells write at different times goes to memory in parts, at many times the cost.
    return (start | byte_stride(store.stream, last()) * extent_in_tile(last())) % kLineBytes == 0;
  }

  /// The processor's own prefetchers lose track where cells take turns on a tile, and idle while a later nest
  /// computes. So each load fetches its counterpart in the next tile. 0 stands for no prefetch.
  [[nodiscard]] std::int64_t lookahead(std::size_t stream) const {
    const engine::Parameter step = code_.streams[stream].strides.back();
    const bool is_scratch = cell_.pointers[stream].location.space == engine::Location::Space::Scratch;
    if (traffic() < kMinPrefetchedBytes || is_scratch || step.is_argument || step.value < 1) return 0;
    const auto first = std::ranges::find_if(
        code_.instructions, [&](const Instruction& x) { return x.accesses_memory() && x.stream == stream; });
    if (first == code_.instructions.end() || first->writes() || !first->factors.empty()) return 0;

    const bool tile_is_small =
        !code_.recurs() && traffic() / element_count(kernel_.tile_counts) <= kMaxPrefetchedTileBytes;
    return tile_is_small ? distance_to_next_tile(stream) : distance_within_tile(stream);
  }

  [[nodiscard]] std::int64_t distance_to_next_tile(std::size_t stream) const {
    std::size_t fastest = kernel_.tile_counts.size() - 1;
    while (fastest > 0 && kernel_.tile_counts[fastest] == 1) --fastest;
    const auto cut = std::ranges::find(nest_.axes, fastest, &engine::NestAxis::tile_axis);
    if (cut == nest_.axes.end()) return 0;
    const auto axis = static_cast<std::size_t>(cut - nest_.axes.begin());
    return byte_stride(stream, axis) * (cut->tile_size / cell_.axes[axis].step);
  }

  [[nodiscard]] std::int64_t distance_within_tile(std::size_t stream) const {
    std::int64_t walked = byte_stride(stream, last());
    std::size_t axis = last();
    for (; axis > 0 && walked * extent_in_tile(axis) < 2 * kNearLookaheadBytes; --axis) walked *= extent_in_tile(axis);
    return byte_stride(stream, axis) * ceil_div(kNearLookaheadBytes, walked);
  }

  const engine::Kernel& kernel_;
  const engine::Nest& nest_;
  const engine::Cell& cell_;
  const Code& code_;
  Isa isa_;
  bool is_body_;
};

std::int64_t points_of(const engine::Nest& nest) {
  std::int64_t points = 1;
  for (const engine::NestAxis& axis : nest.axes) points *= axis.extent;
  return points;
}

/// The sizes of the loops that have too few points in a step to fill a vector. Work of such a size is done for one of
/// them, and takes little of its time. It gets no tuning, so that another length compiles nothing.
std::set<std::int64_t> sizes_of_narrow_loops(const engine::KernelPlan& plan, Isa isa) {
  std::set<std::int64_t> sizes;
  for (const engine::Step& step : plan.steps) {
    const auto* kernel = std::get_if<engine::Kernel>(&step);
    for (const engine::Nest& nest : kernel != nullptr ? std::span(kernel->nests) : std::span<const engine::Nest>()) {
      const Code* code = nest.cells.empty() ? nullptr : &plan.codes[nest.cells[0].code];
      if (code != nullptr && code->recurs() && points_of(nest) / nest.axes[code->sweep].extent < lanes_of(isa)) {
        sizes.insert(points_of(nest));
      }
    }
  }
  return sizes;
}

}  // namespace

double cycles_per_vector(const Code& code) {
  double cycles = 0;
  for (const Instruction& instruction : code.instructions) {
    cycles += engine::kCyclesPerInstruction * static_cast<double>(cost_of(instruction));
  }
  return cycles;
}

TunedPlan::TunedPlan(const engine::KernelPlan& plan, Isa isa, bool is_body) : steps(plan.steps.size()) {
  std::map<codegen::cpu::Source, std::size_t> positions;
  const std::set<std::int64_t> untuned = sizes_of_narrow_loops(plan, isa);
  for (std::size_t step = 0; step < plan.steps.size(); ++step) {
    const auto* kernel = std::get_if<engine::Kernel>(&plan.steps[step]);
    if (kernel == nullptr) continue;
    for (const engine::Nest& nest : kernel->nests) {
      for (const engine::Cell& cell : nest.cells) {
        TunedCell& tuned = steps[step].emplace_back();
        const Code& code = plan.codes[cell.code];
        if (code.multiplies_matrices()) {
          tuned.product = std::make_shared<Product>(cheapest_product(nest, code, isa));
          tuned.panel_bytes = tuned.product->panel_bytes();
          continue;
        }
        auto source = !code.recurs() && untuned.contains(points_of(nest))
                          ? codegen::cpu::Source{&code, isa}
                          : CellTuner(*kernel, nest, cell, code, isa, is_body).tune(tuned);
        source.has_long_rows = nest.axes.back().extent > codegen::cpu::kLongRow;
        const auto [found, is_new] = positions.try_emplace(source, sources.size());
        if (is_new) sources.push_back(source);
        tuned.source = found->second;
      }
    }
  }
}

}  // namespace weft::runtime::cpu
