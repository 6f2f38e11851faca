// A plan is all that a back end needs to run a graph: kernels and library calls in order, and where their memory lies.
//
//   kernel: for each tile, in parallel        a task on a CPU, a block on a GPU
//     for each nest, in order                 later nests read what earlier ones wrote for this tile
//       for each cell, in order               boxes of the nest, each with its own code and arguments
//         run the code on the points that the cell and the tile share
#pragma once

#include <engine/loop_ir.h>
#include <engine/passes.h>

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace weft::engine {

/// What the planner knows about a device. Nothing here may depend on the thread count, since it decides the order in
/// which scans and reductions take their terms.
struct Target {
  /// Along a last axis that is swept or has strands, every cell begins on a multiple of this.
  std::int64_t lanes = 16;
  /// How many points of its largest nest a tile should hold.
  std::int64_t tile_points = 1 << 14;
  /// Fewer tiles than this leave the device idle. To have as many, tiles shrink as far as `least_tile_points`.
  std::int64_t min_tiles = 8;
  std::int64_t least_tile_points = 1 << 14;
  /// When tiles cut a last axis: the least length worth having, and the length to aim for.
  std::int64_t min_row = 64;
  std::int64_t good_row = 1024;
  /// The most scratch that one tile may use.
  std::int64_t scratch_bytes = 384 << 10;
  /// Nests of up to this many points may share a kernel of one tile.
  std::int64_t small_points = 1 << 14;
  /// This many rows keep the device busy even if each is walked in order, as a Delay and a fold of width 1 need.
  std::int64_t enough_rows = 1;
  /// Whether nests that carry a state or reduce are cut into cells too.
  bool cells_carry_state = true;
  /// Whether a nest that reduces may sweep an axis that it keeps. That takes a state for each point of the reduced
  /// axes.
  bool sweeps_across_reductions = true;
  /// If a nest's last axis is parallel, a tile should hold this many points of its parallel axes, however deep it is.
  std::int64_t good_columns = 1;
  /// Whether a block of threads shares a tile. Then a tile's rows are a power of two where they can be.
  /// If not, widths above 1 equal `lanes`, and a Scan that has one sweeps the last axis. With a Reduce that has one,
  /// only the last axis may be parallel and follow a reduced one. If it does, there is no state, and no cut between
  /// cells crosses a reduced axis.
  bool has_thread_blocks = false;
};

/// Workspace and scratch buffers start at multiples of this, given bases that do.
constexpr std::int64_t kBufferAlignment = 64;

struct Location {
  /// The workspace is one buffer for the whole run. Scratch is one buffer for each tile in flight.
  enum class Space : std::uint8_t { Input, Output, Workspace, Scratch };
  Space space = Space::Input;
  /// Which input or output.
  std::size_t slot = 0;
  std::int64_t byte_offset = 0;
};

/// A stream's pointer for tile t: the location plus sum(tile_byte_strides[g] * t[g]). It may lie outside its buffer.
struct Pointer {
  Location location;
  /// One for each tile axis, or none if all are 0.
  std::vector<std::int64_t> tile_byte_strides;
  /// Set on a stream that is written and that nothing in the same kernel reads or overwrites.
  bool is_final = false;
  /// Added at the odd steps of a loop that runs within tiles, for a state that takes turns in scratch.
  std::int64_t odd_bytes = 0;
};

/// The code's index i runs over `indices`, and stands for position origin + step * i of the nest's axis.
struct CellAxis {
  Interval indices;
  std::int64_t origin = 0;
  std::int64_t step = 1;

  /// The indices that stand for these positions.
  [[nodiscard]] Interval clipped_to(Interval positions) const {
    if (step == 1) return intersect(indices, {positions.begin - origin, positions.end - origin});
    return intersect(indices, {ceil_div(positions.begin - origin, step), ceil_div(positions.end - origin, step)});
  }
};

/// An argument that each run takes from one of its scalars.
struct SuppliedArgument {
  std::size_t position = 0;
  std::size_t slot = 0;
};

struct Cell {
  std::vector<CellAxis> axes;
  /// A position in KernelPlan::codes.
  std::size_t code = 0;
  std::vector<std::int64_t> arguments;
  /// One for each stream of the code.
  std::vector<Pointer> pointers;
  std::vector<SuppliedArgument> supplied = {};
};

struct NestAxis {
  std::int64_t extent = 1;
  /// The kernel's tile axis that cuts this one, or kNoAxis. A swept axis is never cut.
  std::size_t tile_axis = kNoAxis;
  /// The extent, if the axis is not cut.
  std::int64_t tile_size = 1;

  /// The positions that belong to a tile. They are never empty.
  [[nodiscard]] Interval in_tile(std::span<const std::int64_t> tile) const {
    const std::int64_t begin = tile_axis == kNoAxis ? 0 : tile[tile_axis] * tile_size;
    return intersect({begin, begin + tile_size}, {0, extent});
  }
};

/// Computes one node. Its cells are of one of two sorts:
/// - A grid in row-major order, with origins of 0 and steps of 1, which holds each point once. Or a row of slabs, each
///   with such a grid of its own; no state or strand passes between slabs. All its codes have the same axes and the
///   same Reduce instructions and carriers of state in the same order, and their states pass from cell to cell.
/// - The pieces of a piecewise node, in any number, with no state and no Reduce. Later ones may overwrite earlier.
struct Nest {
  std::vector<NestAxis> axes;
  std::vector<Cell> cells;
  bool cells_overlap = false;

  /// For people: the node that it stores and the nodes that it computes, as positions in KernelPlan::nodes, and why its
  /// result is not computed where it is read.
  std::size_t result = 0;
  std::vector<std::size_t> members;
  std::string reason;

  /// In a loop that runs within tiles of thread blocks, scratch lasts from step to step, and some nests only copy a
  /// state into it or out of it.
  enum class When : std::uint8_t { Always, FirstStep, LastStep };
  When when = When::Always;
};

struct Kernel {
  /// How many tiles lie along each tile axis. With no axis there is one tile. Each axis cuts one axis of every nest.
  std::vector<std::int64_t> tile_counts;
  std::vector<Nest> nests;
  std::int64_t scratch_bytes = 0;

  /// For people, and for choosing streaming stores: the traffic outside scratch, counting each element once. Nests
  /// that do not always run are left out.
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  /// Why it is not one with the kernels that read its results.
  std::string reason;
};

struct CallOperand {
  Location location;
  DType dtype = DType::Bool;
  Shape shape;
  /// Any, including 0 and negative ones.
  Strides strides;
};

struct LibraryCall {
  Call call;
  std::vector<CallOperand> inputs;
  /// One for each result, or nothing for one that nobody reads. Row-major, and apart from the inputs.
  std::vector<std::optional<CallOperand>> outputs;
  /// Its position in KernelPlan::nodes.
  std::size_t node = 0;

  /// Of a call that has one result.
  [[nodiscard]] const CallOperand& output() const { return *outputs[0]; }
};

/// Where an input or an output of a loop's body lies. Slices move on, and states take turns in two places.
struct MovingLocation {
  Location first;
  std::int64_t step_bytes = 0;
  std::int64_t odd_bytes = 0;

  [[nodiscard]] Location at(std::int64_t step) const {
    return {first.space, first.slot, first.byte_offset + step * step_bytes + (step & 1) * odd_bytes};
  }
};

struct KernelPlan;

/// A loop whose body is a plan of its own. That shares the scalars of the plan around it.
struct Repetition {
  std::shared_ptr<const KernelPlan> body;
  std::int64_t steps = 1;
  /// For each of the body's slots.
  std::vector<MovingLocation> inputs = {};
  std::vector<MovingLocation> outputs = {};
  Location workspace = {};
  /// Why each step has to finish everywhere before the next begins. If this is empty, the body is one kernel, and each
  /// of its tiles runs all the steps by itself. No such tile touches what another writes, at any step.
  std::string reason = {};
  /// Its position in KernelPlan::nodes.
  std::size_t node = 0;

  [[nodiscard]] bool is_within_tiles() const { return reason.empty(); }
  /// A location of the body, in terms of the plan around it.
  [[nodiscard]] MovingLocation outside(const Location& inner) const {
    if (inner.space == Location::Space::Scratch) return {inner};
    MovingLocation place = inner.space == Location::Space::Input    ? inputs[inner.slot]
                           : inner.space == Location::Space::Output ? outputs[inner.slot]
                                                                    : MovingLocation{workspace};
    place.first.byte_offset += inner.byte_offset;
    return place;
  }
};

using Step = std::variant<Kernel, LibraryCall, Repetition>;

struct KernelPlan {
  std::vector<Code> codes;
  std::vector<Step> steps;
  std::int64_t workspace_bytes = 0;
  /// For people: the simplified graph, in topological order.
  std::vector<NodePtr> nodes;
};

KernelPlan make_plan(const Graph& graph, const Target& target, const PassObserver& observer = {});

/// Each kernel with its ops, its traffic, its axes and why fusion stopped there.
std::string describe_plan(const KernelPlan& plan);
/// The nests, their cells and the loop IR.
std::string describe_loops(const KernelPlan& plan);
/// Graphviz source, with one cluster for each kernel.
std::string draw_plan(const KernelPlan& plan);

}  // namespace weft::engine
