#include "cuda/program_builder.h"

#include <algorithm>
#include <utility>

#include "cuda/tuning.h"

namespace weft::codegen::cuda {
namespace {

using engine::Location;

template <class Visit>
void for_each_location(engine::KernelPlan& plan, Visit visit) {
  for (engine::Step& step : plan.steps) {
    if (auto* call = std::get_if<engine::LibraryCall>(&step)) {
      for (engine::CallOperand& operand : call->inputs) visit(operand.location);
      for (std::optional<engine::CallOperand>& operand : call->outputs) {
        if (operand) visit(operand->location);
      }
      continue;
    }
    for (engine::Nest& nest : std::get<engine::Kernel>(step).nests) {
      for (engine::Cell& cell : nest.cells) {
        for (engine::Pointer& pointer : cell.pointers) visit(pointer.location);
      }
    }
  }
}

}  // namespace

engine::KernelPlan make_plan(const engine::Graph& graph, const engine::PassObserver& observer) {
  engine::Target target;
  target.lanes = kWarp;
  target.tile_points = kTilePoints;
  target.min_tiles = kMinTiles;
  target.least_tile_points = kLeastTilePoints;
  target.min_row = kWarp;
  target.good_row = kGoodRow;
  target.scratch_bytes = kScratchBytes;
  target.small_points = kTilePoints;
  target.enough_rows = 1 << 15;
  target.cells_carry_state = false;
  target.sweeps_across_reductions = false;
  target.has_thread_blocks = true;
  target.good_columns = kGoodColumns;
  return engine::make_plan(graph, target, observer);
}

Program make_program(const engine::Graph& graph, Alignment alignment) {
  const engine::KernelPlan plan = make_plan(graph);
  ProgramBuilder builder(alignment);
  builder.take_workspace(plan.workspace_bytes);
  builder.add_plan(plan);
  return std::move(builder).finish();
}

void ProgramBuilder::add_plan(const engine::KernelPlan& plan) {
  const std::int64_t top = workspace_top_;
  for (const engine::Step& step : plan.steps) {
    if (const auto* kernel = std::get_if<engine::Kernel>(&step)) {
      add_launch(emit(plan, *kernel, has_unaligned_slices_ ? Alignment::Elements : alignment_));
    } else if (const auto* loop = std::get_if<engine::Repetition>(&step)) {
      add_loop(*loop);
    } else {
      add_library_call(std::get<engine::LibraryCall>(step), *this);
    }
    workspace_top_ = top;
  }
}

void ProgramBuilder::add_loop(const engine::Repetition& loop) {
  if (loop.is_within_tiles()) return add_launch(emit(loop, has_unaligned_slices_ ? Alignment::Elements : alignment_));
  const auto is_unaligned = [](const engine::MovingLocation& place) {
    return (place.first.byte_offset | place.step_bytes) % kPackBytes != 0;
  };
  const bool had_unaligned_slices = has_unaligned_slices_;
  has_unaligned_slices_ |=
      std::ranges::any_of(loop.inputs, is_unaligned) || std::ranges::any_of(loop.outputs, is_unaligned);
  // The body's commands count in a workspace of their own.
  std::vector<Command> earlier = std::exchange(program_.commands, {});
  const std::int64_t top = std::exchange(workspace_top_, 0);
  const std::int64_t most = std::exchange(program_.workspace_bytes, 0);
  take_workspace(loop.body->workspace_bytes);
  add_plan(*loop.body);

  Repeat repeat{loop, std::exchange(program_.commands, std::move(earlier))};
  has_unaligned_slices_ = had_unaligned_slices;
  workspace_top_ = top;
  repeat.loop.workspace = take_workspace(std::exchange(program_.workspace_bytes, most));
  program_.commands.emplace_back(std::move(repeat));
}

void ProgramBuilder::add_product(const MatrixProduct& product) {
  program_.commands.emplace_back(product);
  program_.multiplies_matrices = true;
}

void ProgramBuilder::add_fourier(const FourierBatch& batch, Location source, Location result) {
  std::vector<FourierBatch>& known = program_.fourier_batches;
  const auto position = static_cast<std::size_t>(std::ranges::find(known, batch) - known.begin());
  if (position == known.size()) known.push_back(batch);
  program_.commands.emplace_back(FourierCall{position, source, result});
}

bool ProgramBuilder::is_aligned(const Location& location) const {
  return location.byte_offset % kPackBytes == 0 &&
         (location.space == Location::Space::Workspace || (alignment_ == Alignment::Packs && !has_unaligned_slices_));
}

void ProgramBuilder::add_graph(const std::vector<engine::NodePtr>& nodes, std::span<const engine::CallOperand> operands,
                               std::span<const Location> results) {
  engine::Graph graph;
  for (const engine::NodePtr& node : nodes) graph.outputs.push_back({node});
  engine::KernelPlan plan = make_plan(graph);
  const std::int64_t top = workspace_top_;
  const Location workspace = take_workspace(plan.workspace_bytes);
  for_each_location(plan, [&](Location& location) {
    if (location.space == Location::Space::Scratch) return;
    const Location& base = location.space == Location::Space::Input    ? operands[location.slot].location
                           : location.space == Location::Space::Output ? results[location.slot]
                                                                       : workspace;
    location = {base.space, base.slot, base.byte_offset + location.byte_offset};
  });
  add_plan(plan);
  workspace_top_ = top;
}

void ProgramBuilder::add_routine(Routine routine, DType element, std::int64_t items,
                                 std::initializer_list<Location> pointers,
                                 std::initializer_list<std::int64_t> numbers) {
  const bool sorts = routine <= Routine::SortEntries;
  Launch launch{.blocks = ceil_div(items, sorts ? kSortEntries : kMaxThreads),
                .threads = kMaxThreads,
                .shared_bytes = sorts ? kSortEntries * kSortEntryBytes : 0};
  for (const Location& pointer : pointers) launch.table.append(pointer);
  launch.table.words.insert(launch.table.words.end(), numbers);
  add_launch({routine_source(routine, element), std::move(launch)});
}

Location ProgramBuilder::take_workspace(std::int64_t bytes) {
  const std::int64_t start = round_up(workspace_top_, engine::kBufferAlignment);
  workspace_top_ = checked_add(start, bytes);
  program_.workspace_bytes = std::max(program_.workspace_bytes, workspace_top_);
  return {Location::Space::Workspace, 0, start};
}

void ProgramBuilder::add_launch(Emitted emitted) {
  Launch& launch = emitted.launch;
  const auto [known, is_new] = known_sources_.try_emplace(emitted.source, program_.sources.size());
  if (is_new) program_.sources.push_back(std::move(emitted.source));
  launch.source = known->second;
  if (launch.table.words.size() > kParameterWords)
    launch.table_in_memory = take_workspace(std::ssize(launch.table.words) * 8);
  program_.commands.emplace_back(std::move(launch));
}

}  // namespace weft::codegen::cuda
