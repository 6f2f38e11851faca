#include "schedule/assemble.h"

#include <engine/loop.h>
#include <engine/traits.h>

#include <algorithm>
#include <map>

#include "body_builder.h"
#include "loops/body_graph.h"
#include "schedule/cells.h"
#include "schedule/merge_axes.h"

namespace weft::engine {
namespace {

/// The bytes that a kernel moves outside scratch. Accesses to one buffer may overlap, and count at most its span.
class Traffic {
 public:
  void add(const Part& part, const Instruction& access) {
    const Access& known = part.accesses[access.stream];
    const Affine address{access.offset, part.body.streams[access.stream].strides};
    Interval span = address.range(known.box);
    std::int64_t elements = 1;
    for (std::size_t axis = 0; axis < known.box.size(); ++axis) {
      if (address.factors[axis] != 0 || !known.index_extents.empty()) elements *= known.box[axis].size();
    }
    for (std::size_t i = 0; i < known.index_extents.size(); ++i) {
      span.end += std::abs(access.factors[i]) * (known.index_extents[i] - 1);
    }
    const std::int64_t size = size_of(access.dtype);
    span = {span.begin * size, span.end * size};
    Touched& touched = buffers_.try_emplace(known.buffer, Touched{span, 0}).first->second;
    touched.span = hull(touched.span, span);
    touched.bytes = std::min(touched.bytes + elements * size, touched.span.size());
  }

  [[nodiscard]] bool includes(BufferId buffer) const { return buffers_.contains(buffer); }

  [[nodiscard]] std::int64_t bytes() const {
    std::int64_t total = 0;
    for (const auto& [buffer, touched] : buffers_) total += touched.bytes;
    return total;
  }

 private:
  struct Touched {
    Interval span;
    std::int64_t bytes;
  };
  std::map<BufferId, Touched> buffers_;
};

class Assembler {
 public:
  Assembler(const IndexedGraph& graph, const MemoryPlan& memory, const Target& target)
      : graph_(graph), memory_(memory), target_(target) {
    plan_.workspace_bytes = memory.workspace_bytes;
    plan_.nodes = graph.nodes();
  }

  void add_call(const Stage& stage) {
    const Node& node = graph_[stage.node];
    LibraryCall call{*node.as<Call>(), {}, {}, stage.node};
    call.outputs.resize(std::max<std::size_t>(result_types(node).size(), 1));
    for (const auto& [id, strides] : stage.results) {
      const auto* which = graph_[id].as<Result>();
      call.outputs[which != nullptr ? which->index : 0] = operand(graph_[id], {{false, id}, {0, strides}});
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      call.inputs.push_back(operand(*node.inputs[i], stage.operands[i]));
    plan_.steps.emplace_back(std::move(call));
  }

  /// The slots are those of body_graph().
  void add_repetition(const Stage& stage, const GroupMemory& memory) {
    const Node& node = graph_[stage.node];
    const Loop& repeat = *node.as<Loop>();
    Repetition repetition = stage.repetition;
    repetition.steps = repeat.steps;
    repetition.workspace = memory.workspace;
    repetition.node = stage.node;
    const auto slices = [&](const Node& whole, const BufferView& view) {
      const std::int64_t stride = view.layout.strides[0];
      const std::int64_t first = view.layout.offset + (repeat.is_reversed ? stride * (repeat.steps - 1) : 0);
      return MovingLocation{locate(view.buffer, first, whole.dtype),
                            (repeat.is_reversed ? -stride : stride) * size_of(whole.dtype)};
    };
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
      const Node& input = *node.inputs[slot];
      if (is_uniform(input)) continue;
      const BufferView& view = stage.operands[repetition.inputs.size()];
      MovingLocation& place = repetition.inputs.emplace_back(
          repeat.body->is_sequence(slot) ? slices(input, view)
                                         : MovingLocation{locate(view.buffer, view.layout.offset, input.dtype)});
      if (!repeat.body->is_state(slot)) continue;
      place.odd_bytes = half_bytes(input);
      repetition.outputs.push_back({place.at(1), 0, -place.odd_bytes});
    }
    for (const auto& [id, strides] : stage.results) {
      if (repeat.body->is_state(graph_[id].as<Result>()->index)) continue;
      repetition.outputs.push_back(slices(graph_[id], {{false, id}, {0, strides}}));
    }
    plan_.steps.emplace_back(std::move(repetition));
  }

  void add_kernel(const Group& group, const GroupMemory& memory, std::vector<Stage>& stages) {
    Kernel kernel{.tile_counts = {}, .nests = {}, .scratch_bytes = memory.scratch_bytes, .reason = group.reason};
    count_traffic(group, stages, kernel);
    // Outer axes come first, so that neighbouring tiles are neighbours in memory.
    std::vector<std::size_t> cut;
    for (std::size_t shared = 0; shared < group.axes.size(); ++shared) {
      if (memory.tile_sizes[shared] < group.axes[shared].extent) cut.push_back(shared);
    }
    std::ranges::sort(cut, {}, [&](std::size_t shared) { return group.members.back().axes[shared]; });
    for (const std::size_t shared : cut) {
      kernel.tile_counts.push_back(ceil_div(group.axes[shared].extent, memory.tile_sizes[shared]));
    }
    for (const Group::Member& member : group.members) {
      kernel.nests.push_back(nest_of(std::move(stages[member.stage]), member, cut, memory));
    }
    plan_.steps.emplace_back(std::move(kernel));
  }

  KernelPlan finish() && { return std::move(plan_); }

 private:
  [[nodiscard]] Location locate(BufferId buffer, std::int64_t offset, DType dtype) const {
    Location location = memory_.locate(buffer);
    location.byte_offset += offset * size_of(dtype);
    return location;
  }

  [[nodiscard]] CallOperand operand(const Node& node, const BufferView& view) const {
    return {locate(view.buffer, view.layout.offset, node.dtype), node.dtype, node.shape, view.layout.strides};
  }

  void count_traffic(const Group& group, const std::vector<Stage>& stages, Kernel& kernel) const {
    Traffic read;
    Traffic written;
    for (const Group::Member& member : group.members) {
      if (stages[member.stage].when != Nest::When::Always) continue;
      for (const Part& part : stages[member.stage].parts) {
        for (const Instruction& access : part.body.instructions) {
          if (!access.accesses_memory()) continue;
          const BufferId buffer = part.accesses[access.stream].buffer;
          if (memory_.locate(buffer).space == Location::Space::Scratch) continue;
          if (access.writes() || !written.includes(buffer)) (access.writes() ? written : read).add(part, access);
        }
      }
    }
    kernel.bytes_read = read.bytes();
    kernel.bytes_written = written.bytes();
  }

  /// Whether the pieces of a node that has a part for each add up to more than the whole.
  static bool parts_overlap(const Stage& stage) {
    std::int64_t points = 0;
    for (const Part& part : stage.parts) points += volume(part.box());
    return points > stage.points();
  }

  Nest nest_of(Stage stage, const Group::Member& member, const std::vector<std::size_t>& cut,
               const GroupMemory& memory) {
    Nest nest{{}, {}, parts_overlap(stage), stage.node, std::move(stage.members), std::move(stage.reason), stage.when};
    for (const StageAxis& axis : stage.axes) nest.axes.push_back({axis.extent, kNoAxis, axis.extent});
    std::vector<std::int64_t> block_strides;
    for (std::size_t tile_axis = 0; tile_axis < cut.size(); ++tile_axis) {
      const std::size_t axis = member.axes[cut[tile_axis]];
      nest.axes[axis] = {stage.axes[axis].extent, tile_axis, memory.tile_sizes[cut[tile_axis]]};
      block_strides.push_back(stage.axes[axis].block_stride);
    }
    merge_axes(nest.axes, stage.parts, target_);
    const bool accumulates = graph_[stage.node].as<Reduce>() != nullptr;
    for (const Part& part : stage.parts) {
      for (CellDraft& draft : cut_into_cells(part, target_)) {
        Cell cell{std::move(draft.axes), 0, std::move(draft.hoisted.arguments), {}, std::move(draft.hoisted.supplied)};
        for (std::size_t i = 0; i < draft.hoisted.starts.size(); ++i) {
          const Hoisted::Start& start = draft.hoisted.starts[i];
          Pointer& pointer =
              cell.pointers.emplace_back(pointer_to(start, draft.hoisted.code.streams[i].dtype, cut, block_strides));
          pointer.is_final = start.is_written && !accumulates && !nest.cells_overlap &&
                             !memory_.homes.at(start.buffer.index).is_read_in_own_group;
        }
        cell.code = code_index(std::move(draft.hoisted.code));
        nest.cells.push_back(std::move(cell));
      }
    }
    return nest;
  }

  [[nodiscard]] Pointer pointer_to(const Hoisted::Start& start, DType dtype, const std::vector<std::size_t>& cut,
                                   const std::vector<std::int64_t>& block_strides) const {
    Pointer pointer{locate(start.buffer, start.offset, dtype), {}};
    if (pointer.location.space == Location::Space::Scratch) {
      const Home& home = memory_.homes.at(start.buffer.index);
      for (const std::size_t shared : cut) pointer.tile_byte_strides.push_back(home.tile_strides[shared]);
      pointer.odd_bytes = home.odd_bytes;
    } else if (start.is_written &&
               std::ranges::any_of(block_strides, [](std::int64_t stride) { return stride != 0; })) {
      pointer.tile_byte_strides = block_strides;
    }
    for (std::int64_t& stride : pointer.tile_byte_strides) stride *= size_of(dtype);
    return pointer;
  }

  std::size_t code_index(Code code) {
    const auto [known, is_new] = code_indices_.try_emplace(std::move(code), plan_.codes.size());
    if (is_new) verify(plan_.codes.emplace_back(known->first));
    return known->second;
  }

  const IndexedGraph& graph_;
  const MemoryPlan& memory_;
  const Target& target_;
  std::unordered_map<Code, std::size_t, CodeHash> code_indices_;
  KernelPlan plan_;
};

}  // namespace

KernelPlan assemble(const IndexedGraph& graph, const std::vector<Group>& groups, std::vector<Stage> stages,
                    const MemoryPlan& memory, const Target& target) {
  Assembler assembler(graph, memory, target);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (const Stage& first = stages[groups[i].members[0].stage]; first.repetition.body) {
      assembler.add_repetition(first, memory.groups[i]);
    } else if (first.is_call()) {
      assembler.add_call(first);
    } else {
      assembler.add_kernel(groups[i], memory.groups[i], stages);
    }
  }
  return std::move(assembler).finish();
}

}  // namespace weft::engine
