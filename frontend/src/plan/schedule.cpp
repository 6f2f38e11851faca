#include "plan/schedule.h"

#include <engine/plan.h>

#include <algorithm>
#include <unordered_set>

#include "plan/hazards.h"

namespace weft::frontend {
namespace {

using engine::NodePtr;

/// In terms of the node, where a complex number is two reals.
Strides storage_strides(const TensorSpec& spec, Strides strides) {
  const Strides dense = row_major_strides(spec.shape);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (spec.shape[axis] == 1) strides[axis] = dense[axis];
    if (is_complex(spec.dtype)) strides[axis] *= 2;
  }
  if (is_complex(spec.dtype)) strides.push_back(1);
  return strides;
}

NodePtr read_back(const Write& write) { return engine::input(write.node->dtype, write.node->shape, write.place); }

/// False for what is free to compute again, and for a view that is larger than its source.
bool is_worth_staging(const engine::Node& node) {
  const engine::Node* source = &node;
  while (only_rearranges(*source)) source = source->inputs[0].get();
  return !source->inputs.empty() && element_count(node.shape) <= element_count(source->shape);
}

class Scheduler {
 public:
  Scheduler(const Trace& trace, const std::vector<TensorSpec>& inputs, const Arrangement& arrangement)
      : staging_slot_(inputs.size() + trace.captured.size() + trace.outputs.size()) {
    const std::vector<NodePtr> roots = substitute(trace.roots, [&](const NodePtr& node) -> NodePtr {
      const auto* input = node->as<engine::Input>();
      if (input == nullptr || input->slot >= inputs.size()) return nullptr;
      const Strides strides = storage_strides(inputs[input->slot], arrangement.input_strides[input->slot]);
      return engine::input(node->dtype, node->shape, {input->slot, 0, strides});
    });
    for (std::size_t i = 0; i < roots.size(); ++i) {
      if (element_count(roots[i]->shape) == 0) continue;
      const std::size_t slot = staging_slot_ - roots.size() + i;
      Pending& output = pending_.emplace_back(
          Pending{{roots[i], {slot, 0, storage_strides(trace.outputs[i], arrangement.output_strides[i])}}});
      for (const InPlace& pair : arrangement.shared) {
        if (pair.output == i) output.shared_inputs.push_back(pair.input);
      }
    }
  }

  Schedule run() && {
    for (const std::size_t slot : shared_slots_in_order()) write_early(slot);
    write_the_rest();
    return std::move(schedule_);
  }

 private:
  struct Pending {
    Write whole;
    std::vector<std::size_t> shared_inputs = {};
  };

  static std::vector<NodePtr> roots_of(const std::vector<Pending>& outputs) {
    std::vector<NodePtr> roots(outputs.size());
    std::ranges::transform(outputs, roots.begin(), [](const Pending& output) { return output.whole.node; });
    return roots;
  }

  /// An output comes after those that it is computed from.
  [[nodiscard]] std::vector<std::size_t> shared_slots_in_order() const {
    std::vector<std::size_t> slots;
    for (const NodePtr& node : engine::topological_order(roots_of(pending_))) {
      for (const Pending& output : pending_) {
        if (output.whole.node == node && !output.shared_inputs.empty()) slots.push_back(output.whole.place.slot);
      }
    }
    return slots;
  }

  /// Does nothing if another output still needs the old elements.
  void write_early(std::size_t slot) {
    std::vector<Pending> others = pending_;
    const auto position = std::ranges::find(others, slot, [](const Pending& each) { return each.whole.place.slot; });
    const Pending output = std::move(*position);
    others.erase(position);
    const SharedBuffer buffer(output.shared_inputs);
    const std::vector<Write> changes = buffer.changes(output.whole);

    // Work that the others share with this step is done once, and passed on through the staging memory.
    const std::int64_t staged_before = schedule_.staging_bytes;
    const std::vector<NodePtr> order = engine::topological_order(nodes_of(changes));
    const std::unordered_set<NodePtr> computed(order.begin(), order.end());
    std::vector<Write> passed_on;
    const std::vector<NodePtr> roots = substitute(roots_of(others), [&](const NodePtr& node) -> NodePtr {
      if (node == output.whole.node) return read_back(output.whole);
      if (!computed.contains(node) || !is_worth_staging(*node)) return nullptr;
      return read_back(passed_on.emplace_back(staged(node)));
    });
    if (buffer.is_read_under(roots, changes)) {
      schedule_.staging_bytes = staged_before;
      return;
    }

    std::vector<Write> copies;
    const bool is_direct = buffer.allows(changes, nodes_of(passed_on));
    for (const Write& change : changes) passed_on.push_back(is_direct ? change : detour(change, copies));
    add_step(passed_on);
    add_copies(copies);
    for (std::size_t i = 0; i < others.size(); ++i) others[i].whole.node = roots[i];
    pending_ = std::move(others);
  }

  void write_the_rest() {
    std::vector<Write> writes;
    std::vector<std::vector<Write>> copies;
    for (const Pending& output : pending_) {
      if (output.shared_inputs.empty()) {
        writes.push_back(output.whole);
        continue;
      }
      copies.emplace_back();
      for (const Write& change : SharedBuffer(output.shared_inputs).changes(output.whole)) {
        writes.push_back(detour(change, copies.back()));
      }
    }
    add_step(writes);
    for (const std::vector<Write>& to_one_buffer : copies) add_copies(to_one_buffer);
  }

  Write staged(const NodePtr& node) {
    const std::int64_t offset = schedule_.staging_bytes;
    const std::int64_t bytes = element_count(node->shape) * size_of(node->dtype);
    schedule_.staging_bytes = checked_add(offset, round_up(bytes, engine::kBufferAlignment));
    return {node, {staging_slot_, offset / size_of(node->dtype), row_major_strides(node->shape)}};
  }

  /// Sends the write to the staging memory, and adds the copy that completes it.
  Write detour(const Write& write, std::vector<Write>& copies) {
    Write first_leg = staged(write.node);
    copies.push_back({read_back(first_leg), write.place});
    return first_leg;
  }

  void add_copies(const std::vector<Write>& copies) {
    if (are_disjoint(copies)) return add_step(copies);
    for (const Write& copy : copies) add_step({&copy, 1});
  }

  void add_step(std::span<const Write> writes) {
    if (writes.empty()) return;
    Step& step = schedule_.steps.emplace_back();
    for (const auto& [node, place] : writes) {
      step.graph.outputs.push_back({node, place.strides});
      step.targets.push_back({place.slot, place.offset * size_of(node->dtype)});
    }
  }

  std::size_t staging_slot_;
  std::vector<Pending> pending_;
  Schedule schedule_;
};

}  // namespace

Schedule make_schedule(const Trace& trace, const std::vector<TensorSpec>& inputs, const Arrangement& arrangement) {
  return Scheduler(trace, inputs, arrangement).run();
}

}  // namespace weft::frontend
