#include "schedule/memory.h"

#include <engine/loop.h>

#include "loops/body_graph.h"
#include "schedule/arena.h"
#include "schedule/product_tiles.h"
#include "schedule/slabs.h"
#include "schedule/tile_sizes.h"

namespace weft::engine {
namespace {

/// A result with the places, in the order of running, that touch it.
struct Accesses {
  std::size_t group = 0;
  std::size_t last_group = 0;
  /// Within its own group.
  std::size_t last_member = 0;
  std::vector<PartAccess> accesses = {};
};

class MemoryPlanner {
 public:
  MemoryPlanner(const IndexedGraph& graph, const std::vector<Group>& groups, std::vector<Stage>& stages,
                const Target& target)
      : graph_(graph), groups_(groups), stages_(stages), target_(target) {}

  MemoryPlan run(const std::vector<Location>& outputs, std::int64_t held_bytes) && {
    for (std::size_t slot = 0; slot < graph_.outputs().size(); ++slot) {
      plan_.homes[graph_.output(slot)] = {outputs[slot]};
    }
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      for (std::size_t member = 0; member < groups_[group].members.size(); ++member) trace(group, member);
    }
    for (std::size_t group = 0; group < groups_.size(); ++group) place_scratch(group, held_bytes);
    place_workspace();
    return std::move(plan_);
  }

 private:
  Stage& stage_at(std::size_t group, std::size_t member) { return stages_[groups_[group].members[member].stage]; }

  void trace(std::size_t group, std::size_t member) {
    Stage& stage = stage_at(group, member);
    for (const StageResult& result : stage.results) results_[result.node] = {group, group, member};
    for (const BufferView& operand : stage.operands) {
      if (!operand.buffer.is_input) results_.at(operand.buffer.index).last_group = group;
    }
    for (Part& part : stage.parts) {
      for (Instruction& access : part.body.instructions) {
        if (!access.accesses_memory() || part.accesses[access.stream].buffer.is_input) continue;
        Accesses& result = results_.at(part.accesses[access.stream].buffer.index);
        result.last_group = group;
        if (result.group != group) continue;
        result.last_member = member;
        result.accesses.emplace_back(&part, &access);
      }
    }
  }

  void place_scratch(std::size_t index, std::int64_t held_bytes) {
    const Group& group = groups_[index];
    GroupMemory& memory = plan_.groups.emplace_back();
    if (stage_at(index, 0).is_call()) return;

    std::vector<Lifetime> passed;
    std::vector<NodeId> nodes;
    for (std::size_t member = 0; member < group.members.size(); ++member) {
      for (const auto& [node, strides] : stage_at(index, member).results) {
        const Accesses& result = results_.at(node);
        if (result.last_group != index || result.last_member <= member || plan_.homes.contains(node)) continue;
        passed.push_back({graph_[node].bytes(), member, result.last_member});
        nodes.push_back(node);
      }
    }
    memory.tile_sizes = choose_tile_sizes(group, stages_, peak_bytes(passed) + held_bytes, target_);
    for (Lifetime& buffer : passed) {
      for (std::size_t axis = 0; axis < group.axes.size(); ++axis) {
        buffer.bytes = buffer.bytes / group.axes[axis].extent * memory.tile_sizes[axis];
      }
    }
    // What does not fit goes to the workspace, which is slower and as right. A product's tiles take what they need.
    const auto is_product = [&](const Group::Member& x) { return has_product_tiles(stages_[x.stage], target_); };
    const Arena arena =
        std::ranges::any_of(group.members, is_product) ? pack_all(passed) : pack(passed, target_.scratch_bytes);
    memory.scratch_bytes = arena.bytes;
    for (std::size_t i = 0; i < passed.size(); ++i) {
      if (arena.offsets[i] == Arena::kDoesNotFit) continue;
      const Group::Member& member = group.members[passed[i].first];
      plan_.homes[nodes[i]] = {
          {Location::Space::Scratch, 0, arena.offsets[i]},
          shrink_to_tile(results_.at(nodes[i]).accesses, stages_[member.stage], member.axes, memory.tile_sizes)};
    }
  }

  void place_workspace() {
    struct Tenant {
      Location* location;
      std::size_t buffer;
      std::int64_t byte_offset = 0;
    };
    std::vector<Tenant> tenants;
    std::vector<Lifetime> buffers;
    std::unordered_map<NodeId, std::size_t> buffer_of;
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      for (std::size_t member = 0; member < groups_[group].members.size(); ++member) {
        const Stage& stage = stage_at(group, member);
        const auto* repeat = stage.is_call() ? graph_[stage.node].as<Loop>() : nullptr;
        for (std::size_t slot = 0; repeat != nullptr && repeat->body->is_state(slot); ++slot) {
          const NodeId first = graph_.input(stage.node, slot);
          buffers[buffer_of.at(first)].bytes = checked_mul(half_bytes(graph_[first]), 2);
        }
        for (const auto& [node, strides] : stage.results) {
          const Accesses& result = results_.at(node);
          const auto [home, needs_room] = plan_.homes.try_emplace(node);
          home->second.is_read_in_own_group = result.last_member > member;
          if (!needs_room) continue;
          if (repeat != nullptr && repeat->body->is_state(graph_[node].as<Result>()->index)) {
            const std::size_t pair = buffer_of.at(graph_.input(stage.node, graph_[node].as<Result>()->index));
            buffers[pair].last = result.last_group;
            tenants.push_back({&home->second.location, pair, repeat->steps % 2 * half_bytes(graph_[node])});
            continue;
          }
          tenants.push_back({&home->second.location, buffer_of[node] = buffers.size()});
          buffers.push_back({graph_[node].bytes(), group, result.last_group});
        }
        if (repeat == nullptr) continue;
        tenants.push_back({&plan_.groups[group].workspace, buffers.size()});
        buffers.push_back({std::max<std::int64_t>(stage.repetition.body->workspace_bytes, 1), group, group});
      }
    }
    const Arena arena = pack_all(buffers);
    for (const auto& [location, buffer, byte_offset] : tenants) {
      *location = {Location::Space::Workspace, 0, arena.offsets[buffer] + byte_offset};
    }
    plan_.workspace_bytes = arena.bytes;
  }

  const IndexedGraph& graph_;
  const std::vector<Group>& groups_;
  std::vector<Stage>& stages_;
  const Target& target_;
  std::unordered_map<NodeId, Accesses> results_;
  MemoryPlan plan_;
};

}  // namespace

Location MemoryPlan::locate(BufferId buffer) const {
  return buffer.is_input ? Location{Location::Space::Input, buffer.index} : homes.at(buffer.index).location;
}

MemoryPlan plan_memory(const IndexedGraph& graph, const std::vector<Location>& outputs,
                       const std::vector<Group>& groups, std::vector<Stage>& stages, const Target& target,
                       std::int64_t held_bytes) {
  return MemoryPlanner(graph, groups, stages, target).run(outputs, held_bytes);
}

}  // namespace weft::engine
