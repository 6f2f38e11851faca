#include "schedule/held_states.h"

#include <algorithm>
#include <map>
#include <optional>

#include "schedule/slabs.h"

namespace weft::engine {
namespace {

/// The axes of a nest that walks a state in the order of memory, and is cut where the state's writer is.
struct Walk {
  std::vector<StageAxis> axes;
  /// Its own axis for each shared one that is cut.
  std::vector<std::size_t> shared;
  std::int64_t points_in_tile = 1;
};

/// Gives nothing if a tile's part is no set of slabs.
std::optional<Walk> walk_over(const Node& state, const Stage& writer, const Group::Member& member,
                              const std::vector<std::int64_t>& tile_sizes) {
  std::map<std::int64_t, std::size_t, std::greater<>> cuts;
  for (std::size_t shared = 0; shared < tile_sizes.size(); ++shared) {
    const StageAxis& axis = writer.axes[member.axes[shared]];
    if (tile_sizes[shared] < axis.extent) cuts.emplace(axis.digit, shared);
  }
  if (cuts.contains(0)) return std::nullopt;

  Walk walk{{}, std::vector(tile_sizes.size(), kNoAxis)};
  std::int64_t left = element_count(state.shape);
  const auto add_axis = [&](std::int64_t extent, std::int64_t in_tile) {
    left /= extent;
    walk.axes.push_back({extent, true, left});
    walk.points_in_tile *= in_tile;
  };
  for (const auto& [digit, shared] : cuts) {
    const std::int64_t extent = writer.axes[member.axes[shared]].extent;
    if (const std::int64_t above = left / (digit * extent); above > 1) add_axis(above, above);
    walk.shared[shared] = walk.axes.size();
    add_axis(extent, tile_sizes[shared]);
  }
  if (left > 1 || walk.axes.empty()) add_axis(left, left);
  return walk;
}

Stage copy_stage(NodeId node, DType dtype, const Walk& walk, BufferId source, BufferId target) {
  Part part;
  Strides strides;
  for (const StageAxis& axis : walk.axes) {
    part.axes.push_back({{0, axis.extent}});
    strides.push_back(axis.digit);
  }
  part.body.axes.assign(walk.axes.size(), AxisKind::Parallel);
  part.body.streams.assign(2, {dtype, {strides.begin(), strides.end()}});
  part.body.instructions = {{.opcode = Opcode::Load, .dtype = dtype, .stream = 0},
                            {.opcode = Opcode::Store, .dtype = dtype, .operands = {0}, .stream = 1}};
  part.accesses = {{source, part.box()}, {target, part.box()}};
  return {.node = node, .reason = {}, .axes = walk.axes, .parts = {std::move(part)}};
}

/// Points all accesses to one buffer at another, and adds them to `moved`.
void redirect(std::span<Stage> stages, BufferId from, BufferId to, std::vector<PartAccess>& moved) {
  for (Stage& stage : stages) {
    for (Part& part : stage.parts) {
      for (Instruction& access : part.body.instructions) {
        if (!access.accesses_memory() || part.accesses[access.stream].buffer != from) continue;
        part.accesses[access.stream].buffer = to;
        moved.emplace_back(&part, &access);
      }
    }
  }
}

}  // namespace

std::int64_t bytes_to_hold(const IndexedGraph& body, std::size_t states) {
  std::int64_t bytes = 0;
  for (std::size_t slot = 0; slot < states; ++slot) bytes += 2 * body[body.output(slot)].bytes();
  return bytes;
}

void hold_states(const IndexedGraph& body, std::size_t states, Group& group, std::vector<Stage>& stages,
                 MemoryPlan& memory, const Target& target) {
  GroupMemory& own = memory.groups.at(0);
  const std::size_t step_stages = stages.size();
  for (std::size_t slot = 0; slot < states; ++slot) {
    const NodeId node = body.output(slot);
    const Node& state = body[node];
    const Group::Member writer = *std::ranges::find_if(group.members, [&](const Group::Member& member) {
      return std::ranges::count(stages[member.stage].results, node, &StageResult::node) > 0;
    });
    const std::optional<Walk> walk = walk_over(state, stages[writer.stage], writer, own.tile_sizes);
    if (!walk) continue;
    const std::int64_t start = round_up(own.scratch_bytes, kBufferAlignment);
    const std::int64_t half = round_up(walk->points_in_tile * size_of(state.dtype), kBufferAlignment);
    if (start + 2 * half > target.scratch_bytes) continue;
    own.scratch_bytes = start + 2 * half;

    // The halves are buffers that no node stands for.
    const BufferId read{false, body.nodes().size() + 2 * slot};
    const BufferId written{false, read.index + 1};
    Stage inward = copy_stage(node, state.dtype, *walk, {true, slot}, read);
    inward.when = Nest::When::FirstStep;
    inward.reason = "a state comes into scratch before the first step";
    Stage outward = copy_stage(node, state.dtype, *walk, written, {false, node});
    outward.when = Nest::When::LastStep;
    outward.reason = "a state leaves scratch after the last step";

    std::vector<PartAccess> held{{inward.parts.data(), &inward.parts[0].body.instructions[1]},
                                 {outward.parts.data(), outward.parts[0].body.instructions.data()}};
    redirect(std::span(stages).first(step_stages), {true, slot}, read, held);
    redirect(std::span(stages).first(step_stages), {false, node}, written, held);
    const std::vector<std::int64_t> strides = shrink_to_tile(held, stages[writer.stage], writer.axes, own.tile_sizes);
    memory.homes[read.index] = {{Location::Space::Scratch, 0, start}, strides, true, half};
    memory.homes[written.index] = {{Location::Space::Scratch, 0, start + half}, strides, true, -half};

    group.members.insert(group.members.begin(), {stages.size(), walk->shared});
    stages.push_back(std::move(inward));
    group.members.push_back({stages.size(), walk->shared});
    stages.push_back(std::move(outward));
  }
}

}  // namespace weft::engine
