#include "fusion/lower.h"

#include <algorithm>
#include <map>
#include <utility>

#include "body_builder.h"
#include "fusion/buffers.h"
#include "fusion/one_nan.h"
#include "index_maps.h"
#include "loops/pointwise.h"
#include "planned_nodes.h"

namespace weft::engine {
namespace {

/// Renumbers the swept loop so that it counts up from 0, and starts as early as any scan or delay needs, and where
/// a group of terms begins.
void start_sweep_at_zero(BodyDraft& draft, std::vector<Use>& uses) {
  if (!draft.sweep.exists()) return;
  const std::size_t v = draft.sweep.loop;
  Interval range = draft.axes[v].indices;
  for (const UseId id : draft.uses) {
    if (uses[id].kind != Use::Kind::Unneeded) range = hull(range, uses[id].needed[v]);
  }
  const bool is_forward = draft.sweep.direction > 0;
  for (const FoldOrder& order : draft.orders) {
    if (order.along.loop != v || order.width == 0) continue;
    if (is_forward) range.begin = order.start - round_up(order.start - range.begin, order.width);
    if (!is_forward) range.end = order.start + 1 + round_up(range.end - 1 - order.start, order.width);
  }
  const auto renumber = [&](IndexMap& map, Box& box) {
    for (Affine& index : map) {
      index.offset += index.factors[v] * (is_forward ? range.begin : range.end - 1);
      index.factors[v] *= draft.sweep.direction;
    }
    box[v] = is_forward ? Interval{box[v].begin - range.begin, box[v].end - range.begin}
                        : Interval{range.end - box[v].end, range.end - box[v].begin};
  };
  for (const UseId id : draft.uses) renumber(uses[id].map, uses[id].needed);
  for (Write& write : draft.writes) renumber(write.destination, write.box);
  draft.axes[v].indices = {0, range.size()};
}

class PartWriter {
 public:
  PartWriter(const IndexedGraph& graph, const std::vector<Use>& uses, std::vector<ValueId>& values, Part& part)
      : graph_(graph), uses_(uses), values_(values), part_(part), builder_(part.body, part.box()) {}

  void compute(UseId id) {
    if (graph_[uses_[id].node].as<Loop>() != nullptr) return take_step(id);
    values_[id] = value_of(uses_[id]);
  }

  void store(const Write& write, BufferId buffer, const Affine& address) {
    const ValueId value = values_[write.values[0]];
    Instruction store{.opcode = Opcode::Store, .dtype = builder_.dtype(value), .operands = {value}};
    store.guard = within(write.box, builder_.box());
    access(std::move(store), {buffer, write.box}, address);
  }

  /// The terms are the unrolled copies that go to the same address.
  void reduce(Combiner combiner, std::int64_t width, const std::vector<Write>& terms, BufferId buffer,
              const Affine& address) {
    const DType dtype = builder_.dtype(values_[terms[0].values[0]]);
    // What lies outside the result is guarded; what lies outside the terms folds in as the identity.
    Box kept = terms[0].box;
    for (std::size_t v = 0; v < kept.size(); ++v) {
      if (part_.body.axes[v] == AxisKind::Reduced) kept[v] = builder_.box()[v];
    }
    std::optional<ValueId> total;
    for (const Write& term : terms) {
      const ValueId identity = builder_.scalar(dtype, identity_of(combiner, dtype));
      const ValueId value = builder_.where(within(term.box, kept), values_[term.values[0]], identity);
      total = total ? builder_.compute(*traits_of(combiner).step, {*total, value}) : value;
    }
    Instruction fold{.opcode = Opcode::Reduce, .dtype = dtype, .operands = {*total}, .combiner = combiner};
    fold.width = width;
    fold.guard = within(kept, builder_.box());
    access(std::move(fold), {buffer, kept}, address);
  }

  void multiply(DType dtype, const Write& write, const Affine& address) {
    Instruction fold{.opcode = Opcode::Reduce, .dtype = dtype, .combiner = Combiner::Dot, .width = 1};
    for (const std::size_t i : {0U, 1U}) fold.operands.push_back(builder_.cast(values_[write.values[i]], dtype));
    if (write.values.size() > 2)
      fold.operands[1] = builder_.compute(Op::Mul, {fold.operands[1], values_[write.values[2]]});
    access(std::move(fold), {{false, write.result}, write.box}, address);
  }

 private:
  /// Whether the point is in `box`, given that it is in `known`.
  ValueId within(const Box& box, const Box& known) {
    ValueId condition = builder_.scalar(DType::Bool, 1);
    for (std::size_t v = 0; v < box.size(); ++v) {
      if (!box[v].contains(known[v])) condition = builder_.both(condition, builder_.within(v, box[v]));
    }
    return condition;
  }

  /// Whether the use is needed at the point and inside its node, given that the point is in `known`.
  ValueId is_inside(const Use& use, const Box& box, const Box& known) {
    ValueId condition = within(box, known);
    const Shape shape = points_of(graph_[use.node]);
    for (std::size_t axis = 0; axis < use.map.size(); ++axis) {
      const Interval range = use.map[axis].range(box);
      const std::int64_t size = shape[axis];
      if (Interval{0, size}.contains(range)) continue;
      const ValueId index = builder_.index(use.map[axis]);
      const ValueId zero = builder_.scalar(DType::Int64, 0);
      const ValueId end = builder_.scalar(DType::Int64, static_cast<Bits>(size));
      if (range.begin < 0) condition = builder_.both(condition, builder_.compute(Op::LessEqual, {zero, index}));
      if (range.end > size) condition = builder_.both(condition, builder_.compute(Op::Less, {index, end}));
    }
    return condition;
  }

  ValueId guard(const Use& use) { return is_inside(use, use.needed, builder_.box()); }

  ValueId access(Instruction instruction, Access access, const Affine& address) {
    instruction.stream = part_.accesses.size();
    instruction.offset = address.offset;
    part_.accesses.push_back(std::move(access));
    part_.body.streams.push_back({instruction.dtype, address.factors});
    return builder_.add(std::move(instruction));
  }

  [[nodiscard]] static Affine address_of(const Use& use, const Layout& layout) {
    return compose(Affine{layout.offset, layout.strides}, use.map, use.needed.size());
  }

  ValueId load(const Use& use, BufferId buffer, const Layout& layout) {
    const Instruction load{.opcode = Opcode::Load, .dtype = graph_[use.node].dtype, .guard = guard(use)};
    const Affine address = address_of(use, layout);
    // Unrolled copies of a broadcast read one element through different nodes.
    const auto [found, is_new] = loads_.try_emplace({buffer, address, load.guard});
    if (is_new) found->second = access(load, {buffer, use.needed}, address);
    return found->second;
  }

  ValueId value_of(const Use& use) {
    const Node& node = graph_[use.node];
    switch (use.kind) {
      case Use::Kind::Unneeded:
        return builder_.scalar(node.dtype, 0);
      case Use::Kind::Loaded:
        return load(use, {false, use.node}, {0, row_major_strides(node.shape)});
      case Use::Kind::Reshaped:
        return load(use, {false, graph_.input(use.node, 0)}, {0, row_major_strides(node.shape)});
      case Use::Kind::Follows:
        if (use.lag == 0) return values_[use.operands[0]];
        return builder_.add({.opcode = Opcode::Delay, .dtype = node.dtype, .operands = operands(use), .lag = use.lag});
      default:
        return computed(use, node);
    }
  }

  [[nodiscard]] std::vector<ValueId> operands(const Use& use) const {
    std::vector<ValueId> result;
    result.reserve(use.operands.size());
    for (const UseId operand : use.operands) result.push_back(values_[operand]);
    return result;
  }

  ValueId computed(const Use& use, const Node& node) {
    if (const auto* buffer = node.as<Input>())
      return load(use, {true, buffer->slot}, {buffer->offset, buffer->strides});
    if (const auto* value = node.as<Constant>()) return builder_.scalar(node.dtype, value->bits);
    if (const auto* value = node.as<Scalar>()) {
      return builder_.add(
          {.opcode = Opcode::Supplied, .dtype = node.dtype, .offset = static_cast<std::int64_t>(value->slot)});
    }
    if (node.as<Iota>() != nullptr) return builder_.index(use.map[0]);
    if (node.as<Elementwise>() != nullptr) return mapped(node, operands(use), use);
    if (const auto* result = node.as<Result>()) return step_results_.at(use.operands[0])[result->index];
    if (node.as<Piecewise>() != nullptr) return chosen_piece(use);
    if (const auto* scan = node.as<Scan>()) return scanned(use, scan->combiner);
    if (const auto* gather = node.as<Gather>()) return gathered(use, *gather);
    return values_[use.operands[0]];
  }

  ValueId mapped(const Node& node, std::vector<ValueId> values, const Use& use) {
    const Op op = node.as<Elementwise>()->op;
    if (op == Op::Cast) return builder_.cast(values[0], node.dtype);
    return builder_.compute(op, std::move(values), can_fault(op, node.dtype) ? guard(use) : kNoGuard);
  }

  /// The body of a pointwise loop. Its first step chooses the first states, and the cells after it have no such choice.
  void take_step(UseId id) {
    const Use& use = uses_[id];
    const LoopBody& closed = *graph_[use.node].as<Loop>()->body;
    const std::size_t sweep = part_.body.sweep;
    const std::size_t first_slot = std::exchange(slots_, slots_ + closed.states);
    std::vector<ValueId> seen = operands(use);
    for (std::size_t k = 0; k < closed.states; ++k) {
      const ValueId is_first = builder_.within(sweep, {use.needed[sweep].begin, use.needed[sweep].begin + 1});
      const ValueId kept =
          builder_.add({.opcode = Opcode::Recall, .dtype = builder_.dtype(seen[k]), .slot = first_slot + k});
      seen[k] = builder_.where(is_first, seen[k], kept);
    }

    const IndexedGraph body(closed.graph);
    std::vector<ValueId> values(body.size());
    for (NodeId node = 0; node < body.size(); ++node) {
      std::vector<ValueId> inputs;
      for (const NodeId input : body.inputs(node)) inputs.push_back(values[input]);
      const auto* leaf = body[node].as<StandIn>();
      values[node] = leaf != nullptr ? seen[leaf->slot] : mapped(body[node], std::move(inputs), use);
    }
    for (std::size_t k = 0; k < body.outputs().size(); ++k) {
      const ValueId value = step_results_[id].emplace_back(values[body.output(k)]);
      if (!closed.is_state(k)) continue;
      builder_.add(
          {.opcode = Opcode::Keep, .dtype = builder_.dtype(value), .operands = {value}, .slot = first_slot + k});
    }
  }

  ValueId chosen_piece(const Use& use) {
    if (use.operands.empty()) return builder_.scalar(graph_[use.node].dtype, 0);
    // The lowest piece needs no test, since the pieces cover the node.
    ValueId value = values_[use.operands.back()];
    for (std::size_t i = use.operands.size() - 1; i-- > 0;) {
      const Use& piece = uses_[use.operands[i]];
      if (piece.kind == Use::Kind::Unneeded) continue;
      value = builder_.where(is_inside(piece, piece.needed, use.needed), values_[use.operands[i]], value);
    }
    return value;
  }

  ValueId scanned(const Use& use, Combiner combiner) {
    const DType dtype = graph_[use.node].dtype;
    const DType wide = accumulator_dtype(combiner, dtype);
    const std::size_t sweep = part_.body.sweep;
    const ValueId has_started =
        use.needed[sweep].begin == 0 ? builder_.scalar(DType::Bool, 1) : builder_.within(sweep, use.needed[sweep]);
    std::vector<ValueId> values = operands(use);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const ValueId identity = builder_.scalar(dtype, identity_of(combiner, dtype, i));
      values[i] = builder_.cast(builder_.where(has_started, values[i], identity), wide);
    }
    const Instruction scan{
        .opcode = Opcode::Scan, .dtype = wide, .operands = values, .combiner = combiner, .width = use.width};
    return builder_.cast(builder_.add(scan), dtype);
  }

  ValueId gathered(const Use& use, const Gather& gather) {
    const NodeId source = graph_.input(use.node, 0);
    const BufferView memory = find_in_memory(graph_, source);
    Instruction load{.opcode = Opcode::Load, .dtype = graph_[source].dtype, .operands = operands(use)};
    load.guard = guard(use);
    Access read{memory.buffer, use.needed};
    Affine address = Affine::constant(memory.layout.offset, use.needed.size());
    for (std::size_t axis = 0; axis < gather.axes.size(); ++axis) {
      if (gather.axes[axis] != Gather::kIndexed) {
        address.add(use.map[static_cast<std::size_t>(gather.axes[axis])], memory.layout.strides[axis]);
        continue;
      }
      load.factors.push_back(memory.layout.strides[axis]);
      read.index_extents.push_back(graph_[source].shape[axis]);
    }
    return access(std::move(load), std::move(read), address);
  }

  const IndexedGraph& graph_;
  const std::vector<Use>& uses_;
  std::vector<ValueId>& values_;
  Part& part_;
  BodyBuilder builder_;
  /// By their buffers, addresses and guards.
  std::map<std::tuple<BufferId, Affine, ValueId>, ValueId> loads_;
  /// For each use of a loop: its next states and its outputs.
  std::map<UseId, std::vector<ValueId>> step_results_;
  std::size_t slots_ = 0;
};

class Lowering {
 public:
  Lowering(const IndexedGraph& graph, Inlining inlining)
      : graph_(graph),
        inlining_(std::move(inlining)),
        values_(inlining_.uses.size()),
        is_shown_(find_shown_nodes(graph)) {
    for (std::size_t slot = 0; slot < graph.outputs().size(); ++slot) {
      const Strides& strides = graph.outputs()[slot].strides;
      if (!strides.empty()) output_strides_.emplace(graph.output(slot), strides);
    }
  }

  std::vector<Stage> run() {
    std::vector<Stage> stages;
    stages.reserve(inlining_.nests.size());
    for (std::size_t i = inlining_.nests.size(); i-- > 0;) stages.push_back(stage_of(inlining_.nests[i]));
    return stages;
  }

 private:
  Stage stage_of(const NestDraft& nest) {
    const Node& node = graph_[nest.node];
    Stage stage{.node = nest.node, .reason = nest.reason, .has_part_per_piece = nest.has_body_per_piece};
    stage.members = {nest.node};
    for (const NodeId result : nest.results) {
      stage.results.push_back({result, strides_of(result)});
      stage.result_bytes = checked_add(stage.result_bytes, graph_[result].bytes());
    }
    if (nest.bodies.empty()) {
      for (const NodeId input : inputs_in_memory(graph_, nest.node)) {
        stage.operands.push_back(find_in_memory(graph_, input));
      }
      return stage;
    }
    for (const std::size_t body : nest.bodies) {
      BodyDraft& draft = inlining_.bodies[body];
      start_sweep_at_zero(draft, inlining_.uses);
      stage.parts.push_back(part_of(nest, draft));
      for (const UseId id : draft.uses) {
        const Use& use = inlining_.uses[id];
        if (use.kind == Use::Kind::Computed || use.kind == Use::Kind::Reshaped) stage.members.push_back(use.node);
      }
    }
    std::ranges::sort(stage.members);
    stage.members.erase(std::unique(stage.members.begin(), stage.members.end()), stage.members.end());
    for (std::size_t v = 0; v < nest.loops.size(); ++v) stage.axes.push_back(axis_of(node, nest.loops[v], v, stage));
    return stage;
  }

  [[nodiscard]] Strides strides_of(NodeId result) const {
    const auto own = output_strides_.find(result);
    return own != output_strides_.end() ? own->second : row_major_strides(graph_[result].shape);
  }

  static bool is_reduced(const Node& node, const Loops::Loop& loop) {
    const auto* reduce = node.as<Reduce>();
    return reduce != nullptr && (loop.axis == kNoAxis || reduce->blocks[loop.axis] > 1);
  }

  static StageAxis axis_of(const Node& node, const Loops::Loop& loop, std::size_t v, const Stage& stage) {
    const Part& part = stage.parts[0];
    if (part.body.sweep == v) return {part.axes[v].indices.end};
    if (loop.axis == kNoAxis) return {};
    const Shape shape = points_of(node);
    const std::int64_t stride = row_major_strides(shape)[loop.axis];
    if (!is_reduced(node, loop)) {
      const bool divides_evenly = shape[loop.axis] % (loop.extent * loop.step) == 0;
      const bool is_strided =
          std::ranges::any_of(stage.parts, [&](const Part& piece) { return piece.axes[v].step > 1; });
      return {loop.extent, true, divides_evenly && !is_strided ? stride * loop.step : 0};
    }
    if (shape[loop.axis] == 1) return {loop.extent};
    return {loop.extent, true, 0, node.as<Reduce>()->blocks[loop.axis], stride};
  }

  Part part_of(const NestDraft& nest, const BodyDraft& draft) {
    const Node& node = graph_[nest.node];
    Part part{draft.axes, {}, {}};
    part.body.sweep = draft.sweep.loop;
    for (const Loops::Loop& loop : nest.loops) {
      part.body.axes.push_back(is_reduced(node, loop) ? AxisKind::Reduced : AxisKind::Parallel);
    }
    PartWriter writer(graph_, inlining_.uses, values_, part);
    for (std::size_t i = draft.uses.size(); i-- > 0;) writer.compute(draft.uses[i]);

    const auto* reduce = node.as<Reduce>();
    std::map<Affine, std::vector<Write>> terms;
    for (const Write& write : draft.writes) {
      const Affine address = compose(Affine{0, strides_of(write.result)}, write.destination, draft.axes.size());
      if (is_dot(node)) {
        writer.multiply(node.dtype, write, address);
      } else if (reduce != nullptr) {
        terms[address].push_back(write);
      } else {
        writer.store(write, {false, write.result}, address);
      }
    }
    for (const auto& [address, copies] : terms) {
      writer.reduce(reduce->combiner, nest.width, copies, {false, nest.node}, address);
    }
    part.body = specialised(part.body, part.box());
    if (is_shown_[nest.node]) settle_nans(part.body);
    return part;
  }

  const IndexedGraph& graph_;
  Inlining inlining_;
  std::vector<ValueId> values_;
  std::vector<bool> is_shown_;
  std::unordered_map<NodeId, Strides> output_strides_;
};

}  // namespace

std::vector<Stage> lower(const IndexedGraph& graph, Inlining inlining) {
  return Lowering(graph, std::move(inlining)).run();
}

}  // namespace weft::engine
