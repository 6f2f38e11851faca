#include "fusion/inline_nodes.h"

#include <engine/traits.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "fold_widths.h"
#include "fusion/buffers.h"
#include "fusion/narrow_pieces.h"
#include "fusion/sweeps.h"
#include "index_maps.h"
#include "loops/lift_slow_work.h"
#include "loops/pointwise.h"
#include "planned_nodes.h"
#include "waiting_results.h"

namespace weft::engine {
namespace {

// More pieces than this get a body each, so that like pieces share code.
constexpr std::size_t kMaxInlinePieces = 32;
constexpr std::size_t kMaxPiecesInLoop = 4;
// Bounds compile time. A long unrolled loop is cut into equal bodies, which share code too.
constexpr std::size_t kMaxInstructions = 320;
constexpr std::string_view kNeedsLanes = "a math function needs the lanes that a loop of few points leaves idle";

/// The pieces that a use meets, from the top down to the first that covers it.
std::vector<std::pair<std::size_t, PieceHit>> visible_pieces(const Node& node, const IndexMap& map, const Box& box) {
  std::vector<std::pair<std::size_t, PieceHit>> hits;
  for (std::size_t i = node.inputs.size(); i-- > 0;) {
    PieceHit hit = hit_piece(box, map, node.as<Piecewise>()->placements[i], node.inputs[i]->shape);
    const PieceHit::Kind kind = hit.kind;
    if (kind != PieceHit::Kind::Misses) hits.emplace_back(i, std::move(hit));
    if (kind == PieceHit::Kind::Inside) break;
  }
  return hits;
}

bool meets_irregular_piece(const Node& node, const IndexMap& map, const Box& box) {
  return node.as<Piecewise>() != nullptr && std::ranges::any_of(visible_pieces(node, map, box), [](const auto& hit) {
           return hit.second.kind == PieceHit::Kind::Irregular;
         });
}

class Inliner {
 public:
  /// `reasons` has a text for each node that is known to be stored.
  Inliner(const IndexedGraph& graph, const Target& target, std::vector<std::string_view> reasons)
      : graph_(graph),
        target_(target),
        reasons_(std::move(reasons)),
        is_read_(graph.size()),
        is_apart_(graph.size()),
        pending_(graph.size()) {
    find_stored_nodes();
    std::vector<bool> is_stored(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id) is_stored[id] = !reasons_[id].empty();
    costs_ = estimate_costs(graph, is_stored);
    for (NodeId id = 0; id < graph.size(); ++id) {
      is_apart_[id] = graph[id].as<Piecewise>() != nullptr &&
                      (graph[id].inputs.size() > kMaxInlinePieces || has_narrow_pieces(graph, id, costs_, target));
      if (is_apart_[id]) must_store(id, "its pieces are too many or too narrow to share a body");
      is_stored[id] = !reasons_[id].empty();
    }
    costs_ = estimate_costs(graph, is_stored);
    hints_ = find_loop_hints(graph, is_stored);
    was_stored_ = std::move(is_stored);
  }

  Inlining run() {
    for (NodeId id = graph_.size(); id-- > 0;) {
      if (element_count(graph_[id].shape) > 0) visit(id);
    }
    return std::move(result_);
  }

  /// After run(): the reasons of the nodes whose readers were unrolled for their sake, and which are stored after all.
  [[nodiscard]] std::vector<std::string_view> misleading_nodes() const {
    std::vector<std::string_view> reasons(graph_.size());
    const auto unrolls = [](const LoopHints::Axis& axis) {
      return axis.period > 1 || (!axis.runs.empty() && axis.runs[0] <= kShortAxis);
    };
    // A node that only passes on the wish of an earlier one is decided anew.
    std::vector<bool> is_misled(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (was_stored_[id] || std::ranges::none_of(hints_[id].axes, unrolls)) continue;
      is_misled[id] =
          std::ranges::any_of(graph_.inputs(id), [&](NodeId x) { return is_misled[x] || !reasons[x].empty(); });
      if (!is_misled[id]) reasons[id] = reasons_[id];
    }
    return reasons;
  }

 private:
  /// The results of one node that are read, and their uses, which wait for the decision on that node.
  struct ReadResults {
    std::vector<NodeId> nodes;
    std::vector<Leader> leaders;
  };

  void must_store(NodeId id, std::string_view reason) {
    if (reasons_[id].empty()) reasons_[id] = reason;
  }

  void find_stored_nodes() {
    for (std::size_t slot = 0; slot < graph_.outputs().size(); ++slot) {
      must_store(graph_.output(slot), "it is an output");
      is_read_[graph_.output(slot)] = true;
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      const bool is_loop = node.as<Loop>() != nullptr;
      if (is_call(node)) must_store(id, is_loop ? "a loop computes it step by step" : "a library routine computes it");
      if (const auto* result = node.as<Result>()) {
        const auto* repeat = node.inputs[0]->as<Loop>();
        if (!reasons_[graph_.input(id, 0)].empty()) must_store(id, reasons_[graph_.input(id, 0)]);
        if (repeat != nullptr && repeat->body->is_state(result->index)) must_store(id, "its last state is read");
      }
      if (node.as<Reduce>() != nullptr) must_store(id, "a reduction has to finish before it is read");
      for (const NodeId operand : stored_operands(id)) {
        must_store(operand, is_loop                        ? "a loop reads it step by step"
                            : node.as<Call>() != nullptr   ? "a library routine reads it"
                            : node.as<Gather>() != nullptr ? "a gather reads it"
                                                           : "a matrix product reads it");
      }
    }
  }

  [[nodiscard]] std::vector<NodeId> stored_operands(NodeId id) const {
    std::vector<NodeId> operands;
    for (const NodeId input : inputs_in_memory(graph_, id)) {
      const BufferId buffer = find_in_memory(graph_, input).buffer;
      if (!buffer.is_input) operands.push_back(buffer.index);
    }
    return operands;
  }

  UseId add_use(NodeId node, std::size_t body, IndexMap map, const Box& box) {
    Box needed = clip(box, map, graph_[node].shape);
    result_.uses.push_back({node, body, std::move(map), std::move(needed)});
    return result_.uses.size() - 1;
  }

  UseId demand(NodeId node, std::size_t body, IndexMap map, const Box& box) {
    return pending_[node].emplace_back(add_use(node, body, std::move(map), box));
  }

  void settle(UseId id, Use::Kind kind) {
    Use& use = result_.uses[id];
    use.kind = kind;
    result_.bodies[use.body].uses.push_back(id);
  }

  void follow(UseId follower, UseId leader, std::int64_t lag) {
    result_.uses[follower].operands = {leader};
    result_.uses[follower].lag = lag;
    settle(follower, Use::Kind::Follows);
  }

  void visit(NodeId id) {
    std::vector<Leader> leaders = distinct_uses(id);
    if (leaders.empty() && !is_read_[id]) return;
    if (graph_[id].as<Result>() != nullptr) return note_result(id, leaders);
    if (read_results_.contains(id)) leaders = std::move(read_results_[id].leaders);
    for (const NodeId operand : stored_operands(id)) is_read_[operand] = true;
    if (reasons_[id].empty()) {
      reasons_[id] = graph_[id].as<Loop>() != nullptr ? try_to_inline_loop(id, leaders) : try_to_inline(id, leaders);
    }
    if (reasons_[id].empty()) return;
    for (const Leader& leader : leaders) {
      settle(leader.use, Use::Kind::Loaded);
      waiting_for(leader).add(graph_, result_.uses[leader.use].node);
    }
    open_nest(id);
  }

  void note_result(NodeId id, const std::vector<Leader>& leaders) {
    const NodeId whole = graph_.input(id, 0);
    is_read_[whole] = true;
    if (!reasons_[id].empty()) must_store(whole, reasons_[id]);
    ReadResults& read = read_results_[whole];
    read.nodes.push_back(id);
    read.leaders.insert(read.leaders.end(), leaders.begin(), leaders.end());
  }

  WaitingResults& waiting_for(const Leader& leader) { return waiting_[nest_of_body_[result_.uses[leader.use].body]]; }

  /// Sorted by body. Uses with equal maps become one.
  std::vector<Leader> distinct_uses(NodeId id) {
    std::vector<UseId> ids = std::move(pending_[id]);
    std::vector<Use>& uses = result_.uses;
    const auto key = [&](UseId use) { return std::tie(uses[use].body, uses[use].map); };
    std::ranges::sort(ids, {}, [&](UseId use) { return std::pair(key(use), use); });
    std::vector<Leader> leaders;
    for (const UseId use : ids) {
      if (volume(uses[use].needed) == 0) {
        settle(use, Use::Kind::Unneeded);
      } else if (leaders.empty() || key(leaders.back().use) != key(use)) {
        leaders.push_back({use, uses[use].needed});
      } else {
        uses[leaders.back().use].needed = leaders.back().needed = box_hull(leaders.back().needed, uses[use].needed);
        follow(use, leaders.back().use, 0);
      }
    }
    return leaders;
  }

  /// Returns why not, having changed nothing, or an empty text.
  std::string_view try_to_inline(NodeId id, std::vector<Leader> leaders) {
    const Node& node = graph_[id];
    const bool frees_memory = does_work(node) || (rearranges(node) && node.bytes() <= node.inputs[0]->bytes() / 2);
    if (frees_memory && std::ranges::any_of(leaders, [&](const Leader& x) { return waiting_for(x).are_too_many(); })) {
      return "its reader would keep too many results alive";
    }
    Sweeps sweeps(graph_, result_, target_);
    if (does_work(node)) {
      if (meets_full_body(leaders)) return "the body that reads it is full";
      if (std::ranges::any_of(leaders, [&](const Leader& x) { return changes_piece_often(node, x); })) {
        return "a loop would choose among its pieces at each point";
      }
      if (suits_a_padded_copy(node, leaders, result_.uses, target_)) return "many shifted reads would test its edges";
      const auto is_in_narrow_loop = [&](const Leader& x) {
        const BodyDraft& body = result_.bodies[result_.uses[x.use].body];
        return body.has_narrow_loop && x.needed[body.sweep.loop].size() > 1;
      };
      if (cost_of(node) >= kVerySlow && std::ranges::any_of(leaders, is_in_narrow_loop)) return kNeedsLanes;
      const bool is_scan = node.as<Scan>() != nullptr;
      if (is_scan && !sweeps.align(leaders)) return "its reader does not walk along the scan";
      if (is_scan && std::ranges::any_of(leaders, [&](const Leader& x) { return scatters_stores(x, sweeps); })) {
        return "its reader is stored across the scan";
      }
      if (is_scan && std::ranges::any_of(leaders, [&](const Leader& x) { return shifts_short_rows(x, sweeps); })) {
        return "its reader shifts it, and each of its short rows would take another vector";
      }
      const auto keeps_order = [&] { return !is_scan || sweeps.keep_order(leaders); };
      if (!is_cheap_to_repeat(leaders, result_.uses, costs_[id]) || !keeps_order()) {
        leaders = sweeps.with_delays(leaders);
        if (!is_cheap_to_repeat(leaders, result_.uses, costs_[id])) return "its elements are read several times";
        if (!keeps_order()) return "its reader's loops would change how it rounds";
      }
      for (const Leader& leader : leaders) {
        if (meets_irregular_piece(node, result_.uses[leader.use].map, leader.needed)) {
          return "its reader's loops do not keep step with its strided pieces";
        }
      }
    }
    for (const auto& [body, sweep] : sweeps.chosen) result_.bodies[body].sweep = sweep;
    for (Leader& leader : leaders) {
      for (const Leader::Follower follower : leader.followers) follow(follower.use, leader.use, follower.lag);
      result_.uses[leader.use].needed = std::move(leader.needed);
      expand(leader.use);
    }
    return {};
  }

  /// Whether a scan's lanes would each write to another row. From memory, its reader moves it in transposed blocks.
  [[nodiscard]] bool scatters_stores(const Leader& leader, const Sweeps& sweeps) const {
    const Use& use = result_.uses[leader.use];
    const FoldOrder order = sweeps.order_of(use);
    const Write& write = result_.bodies[use.body].writes.at(0);
    const Node& result = graph_[write.result];
    if (target_.has_thread_blocks || order.width <= 1 || result.as<Reduce>() != nullptr ||
        element_count(result.shape) <= target_.small_points) {
      return false;
    }
    const Affine address = compose(Affine{0, row_major_strides(result.shape)}, write.destination, use.needed.size());
    return std::abs(address.factors[order.along.loop]) > target_.lanes;
  }

  /// A scan's vectors begin where it does.
  [[nodiscard]] bool shifts_short_rows(const Leader& leader, const Sweeps& sweeps) const {
    const Use& use = result_.uses[leader.use];
    const auto [along, width, start] = sweeps.order_of(use);
    return !target_.has_thread_blocks && width > 1 && start % width != 0 &&
           result_.bodies[use.body].axes[along.loop].indices.size() <= width &&
           element_count(graph_[use.node].shape) > target_.small_points;
  }

  /// Cells settle the choice only over long stretches, and numbers that change with the step have one piece for each.
  [[nodiscard]] bool changes_piece_often(const Node& node, const Leader& leader) const {
    const Use& use = result_.uses[leader.use];
    const BodyDraft& body = result_.bodies[use.body];
    return body.has_loop && node.inputs.size() > kMaxPiecesInLoop && node.as<Piecewise>() != nullptr &&
           std::ranges::any_of(use.map, [&](const Affine& index) { return index.factors[body.sweep.loop] != 0; });
  }

  [[nodiscard]] bool meets_full_body(std::span<const Leader> leaders) const {
    return std::ranges::any_of(leaders, [&](const Leader& leader) {
      return result_.bodies[result_.uses[leader.use].body].instructions > kMaxInstructions;
    });
  }

  /// The same for a pointwise loop, given the uses of its outputs. Those at one point share a run of the loop.
  std::string_view try_to_inline_loop(NodeId id, const std::vector<Leader>& reads) {
    std::map<std::pair<std::size_t, IndexMap>, Leader> by_point;
    for (const Leader& read : reads) {
      const Use& use = result_.uses[read.use];
      Leader& run = by_point.try_emplace({use.body, use.map}, read).first->second;
      run.needed = box_hull(run.needed, read.needed);
      run.followers.push_back({read.use, 0});
    }
    std::vector<Leader> runs;
    runs.reserve(by_point.size());
    for (auto& [point, run] : by_point) runs.push_back(std::move(run));

    Sweeps sweeps(graph_, result_, target_);
    const std::int64_t cost = cost_of_step(graph_[id]);
    if (meets_full_body(runs) || (std::ssize(runs) - 1) * cost > std::int64_t{kMaxInstructions}) {
      return "the body that reads it is full";
    }
    const auto has_slow_work = [&](const Leader& run) {
      return result_.bodies[result_.uses[run.use].body].has_slow_work;
    };
    if (is_narrow(graph_[id]) && std::ranges::any_of(runs, has_slow_work)) return kNeedsLanes;
    if (!sweeps.align(runs)) return "its reader does not walk along its steps";
    if (!is_cheap_to_repeat(runs, result_.uses, costs_[id] + cost)) return "its elements are read several times";
    if (!sweeps.keep_order(runs)) return "its reader takes several steps at a time";
    for (const auto& [body, sweep] : sweeps.chosen) result_.bodies[body].sweep = sweep;
    for (const Leader& run : runs) expand_loop(id, run);
    return {};
  }

  /// The followers are uses of its results.
  void expand_loop(NodeId id, const Leader& run) {
    const UseId whole = result_.uses.size();
    const Use use{id, result_.uses[run.use].body, result_.uses[run.use].map, run.needed};
    result_.uses.push_back(use);
    for (const Leader::Follower read : run.followers) {
      result_.uses[read.use].operands = {whole};
      settle(read.use, Use::Kind::Computed);
    }
    const FoldOrder order = Sweeps(graph_, result_, target_).order_of(use);
    Box first_step = use.needed;
    first_step[order.along.loop] = {order.start, order.start + 1};
    const LoopBody& body = *graph_[id].as<Loop>()->body;
    for (std::size_t slot = 0; slot < graph_[id].inputs.size(); ++slot) {
      IndexMap map(use.map.begin() + (body.is_sequence(slot) ? 0 : 1), use.map.end());
      const UseId operand =
          demand(graph_.input(id, slot), use.body, std::move(map), body.is_state(slot) ? first_step : use.needed);
      result_.uses[whole].operands.push_back(operand);
    }
    result_.bodies[use.body].orders.push_back(order);
    result_.bodies[use.body].has_loop = true;
    result_.bodies[use.body].has_narrow_loop |= is_narrow(graph_[id]);
    // A long body has had its compile time anyway, and should leave room for the work before it.
    result_.bodies[use.body].instructions +=
        std::min<std::size_t>(IndexedGraph(body.graph).size(), kMaxInstructions / 4);
    settle(whole, Use::Kind::Computed);
  }

  /// Makes the use compute its node, and demands what that takes.
  void expand(UseId id) {
    const Use use = result_.uses[id];  // A copy, since demand() moves the others.
    const Node& node = graph_[use.node];
    std::vector<UseId> operands;
    const auto read = [&](std::size_t input, IndexMap map) {
      operands.push_back(demand(graph_.input(use.node, input), use.body, std::move(map), use.needed));
    };
    if (const auto* window = node.as<View>()) {
      read(0, compose(window->map, use.map, use.needed.size()));
    } else if (node.as<Reshape>() != nullptr) {
      std::optional<IndexMap> map = unflatten(flat_index(use.map, node.shape), use.needed, node.inputs[0]->shape);
      if (!map) {
        must_store(graph_.input(use.node, 0), "a reshape reads it across its rows");
        is_read_[graph_.input(use.node, 0)] = true;
        settle(id, Use::Kind::Reshaped);
        return;
      }
      read(0, std::move(*map));
    } else if (node.as<Piecewise>() != nullptr) {
      for (auto& [piece, hit] : visible_pieces(node, use.map, use.needed)) read(piece, std::move(hit.map));
    } else {
      for (std::size_t i = node.as<Gather>() != nullptr ? 1 : 0; i < node.inputs.size(); ++i) read(i, use.map);
    }
    if (node.as<Scan>() != nullptr) {
      const FoldOrder order = Sweeps(graph_, result_, target_).order_of(use);
      result_.uses[id].width = result_.bodies[use.body].orders.emplace_back(order).width;
    }
    if (!rearranges(node) && !is_uniform(node)) ++result_.bodies[use.body].instructions;
    result_.bodies[use.body].has_slow_work |= cost_of(node) >= kVerySlow;
    result_.uses[id].operands = std::move(operands);
    settle(id, Use::Kind::Computed);
  }

  std::size_t open_body(NestDraft& nest, const Box& box, bool may_sweep) {
    BodyDraft& body = result_.bodies.emplace_back();
    nest_of_body_.push_back(result_.nests.size() - 1);
    for (const Interval side : box) body.axes.push_back({side});
    body.may_sweep.assign(box.size(), may_sweep);
    return nest.bodies.emplace_back(result_.bodies.size() - 1);
  }

  void open_nest(NodeId id) {
    const Node& node = graph_[id];
    NestDraft& nest = result_.nests.emplace_back(NestDraft{id, std::string(reasons_[id])});
    nest.results = read_results_.contains(id) ? std::move(read_results_[id].nodes) : std::vector{id};
    waiting_.emplace_back(graph_[nest.results[0]].bytes());
    if (is_call(node)) return;
    if (node.as<Loop>() != nullptr) return open_loop(nest);
    if (const auto* reduce = node.as<Reduce>()) return open_reduction(nest, *reduce);

    std::vector<bool> keep_whole(node.rank());
    const auto* scan = node.as<Scan>();
    if (scan != nullptr) keep_whole[scan->axis] = true;
    const Loops loops = choose_loops(node.shape, hints_[id], keep_whole, target_);
    const Box box = loops.box();
    const auto is_irregular = [&](const IndexMap& map) { return meets_irregular_piece(node, map, box); };
    if (node.as<Piecewise>() != nullptr && (is_apart_[id] || std::ranges::any_of(loops.copies, is_irregular))) {
      return open_pieces(nest);
    }

    nest.loops = loops.loops;
    const std::size_t body = open_body(nest, box, true);
    if (scan != nullptr) result_.bodies[body].sweep = sweep_along(scan->axis, loops.copies[0]);
    for (const IndexMap& map : loops.copies) {
      const UseId use = add_use(id, body, map, box);
      if (volume(result_.uses[use].needed) == 0) continue;
      result_.bodies[body].writes.push_back({id, {use}, map, result_.uses[use].needed});
      expand(use);
    }
  }

  /// A last state is what the last step leaves.
  void open_loop(NestDraft& nest) {
    const Loop& repeat = *graph_[nest.node].as<Loop>();
    const Shape points = points_of(graph_[nest.node]);
    const Loops loops = choose_loops(points, {}, std::vector<bool>(points.size(), true), target_);
    nest.loops = loops.loops;
    const std::size_t body = open_body(nest, loops.box(), true);
    result_.bodies[body].sweep = {0, repeat.is_reversed ? -1 : 1};
    const IndexMap& map = loops.copies[0];
    Leader run{result_.uses.size(), loops.box()};
    for (const NodeId result : nest.results) {
      Write write{result, {result_.uses.size()}, map, loops.box()};
      run.followers.push_back({result_.uses.size(), 0});
      result_.uses.push_back({result, body, map, loops.box()});
      if (repeat.body->is_state(graph_[result].as<Result>()->index)) {
        write.destination.erase(write.destination.begin());
        write.box[0] = repeat.is_reversed ? Interval{0, 1} : Interval{repeat.steps - 1, repeat.steps};
      }
      result_.bodies[body].writes.push_back(std::move(write));
    }
    expand_loop(nest.node, run);
  }

  void open_reduction(NestDraft& nest, const Reduce& reduce) {
    const NodeId source = graph_.input(nest.node, 0);
    const Shape& shape = graph_[source].shape;
    const std::int64_t width = fold_width(graph_[nest.node], target_);
    const auto is_blocked = [&](std::size_t axis) {
      return reduce.blocks[axis] > 1 && reduce.blocks[axis] < shape[axis];
    };
    LoopHints hints = reasons_[source].empty() ? hints_[source] : LoopHints{};
    if (const auto last_two = last_two_axes(shape)) {
      hints.is_ragged |= (reduce.blocks[last_two->first] > 1) != (reduce.blocks[last_two->second] > 1);
    }
    if (is_dot(graph_[nest.node])) hints = {};
    std::vector<bool> keep_whole(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      // Unrolled copies are joined first, which would change a sum's order, and which of two zeros is the greatest.
      const bool folds_floats = reduce.blocks[axis] > 1 && is_floating(graph_[source].dtype);
      keep_whole[axis] = is_blocked(axis) || (folds_floats && !hints.splits_into_groups(axis, width));
    }
    const Loops loops = choose_loops(shape, hints, keep_whole, target_);
    nest.loops = loops.loops;
    const std::size_t body = open_body(nest, loops.box(), false);
    BodyDraft& draft = result_.bodies[body];
    for (std::size_t v = loops.loops.size(); v-- > 0;) {
      const std::size_t axis = loops.loops[v].axis;
      if (axis == kNoAxis) continue;
      // Some back ends walk the sweep innermost, so no outer loop of an ordered reduction may be it.
      const bool is_reduced = reduce.blocks[axis] > 1;
      draft.may_sweep[v] = !is_blocked(axis) && (is_reduced ? draft.orders.empty() : target_.sweeps_across_reductions);
      if (is_reduced && width > 0 && draft.orders.empty()) draft.orders.push_back({{v, 1}, width});
    }
    nest.width = width;
    for (IndexMap map : loops.copies) {
      const Box box = clip(loops.box(), map, shape);
      if (volume(box) == 0) continue;
      std::vector<UseId> terms;
      for (const NodeId input : graph_.inputs(nest.node)) terms.push_back(demand(input, body, map, box));
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (reduce.blocks[axis] > 1) map[axis] = Affine::constant(0, loops.loops.size());
      }
      result_.bodies[body].writes.push_back({nest.node, std::move(terms), std::move(map), box});
    }
  }

  void open_pieces(NestDraft& nest) {
    const Node& node = graph_[nest.node];
    const Loops loops = choose_loops(node.shape, {}, std::vector<bool>(node.rank(), true), target_);
    nest.loops = loops.loops;
    nest.has_body_per_piece = true;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Placement& at = node.as<Piecewise>()->placements[i];
      BodyDraft& body = result_.bodies[open_body(nest, loops.box(), false)];
      // Where it can, a piece counts in the positions of the whole, so that its reads line up with the tiles.
      IndexMap map = loops.copies[0];
      for (std::size_t v = 0; v < loops.loops.size(); ++v) {
        const std::size_t axis = loops.loops[v].axis;
        const std::int64_t first = at.steps[axis] == 1 ? at.starts[axis] : 0;
        body.axes[v] = {{first, first + node.inputs[i]->shape[axis]}, at.starts[axis] - first, at.steps[axis]};
        map[axis].offset = -first;
      }
      const UseId value = demand(graph_.input(nest.node, i), nest.bodies.back(), map, body.box());
      body.writes = {{nest.node, {value}, compose(placement_map(at), map, loops.loops.size()), body.box()}};
    }
  }

  const IndexedGraph& graph_;
  const Target& target_;
  /// Why each node is stored. Empty for the others.
  std::vector<std::string_view> reasons_;
  /// Whether its buffer is wanted other than by a use. A piece that is never seen has neither.
  std::vector<bool> is_read_;
  /// Whether each of its pieces gets a body.
  std::vector<bool> is_apart_;
  std::vector<std::int64_t> costs_;
  std::vector<LoopHints> hints_;
  /// As far as was known when the hints were found.
  std::vector<bool> was_stored_;
  std::vector<std::vector<UseId>> pending_;
  std::unordered_map<NodeId, ReadResults> read_results_;
  /// For each nest.
  std::vector<WaitingResults> waiting_;
  std::vector<std::size_t> nest_of_body_;
  Inlining result_;
};

}  // namespace

Box BodyDraft::box() const {
  Box result;
  for (const CellAxis& axis : axes) result.push_back(axis.indices);
  return result;
}

Inlining inline_nodes(const IndexedGraph& graph, const Target& target) {
  Inliner first(graph, target, std::vector<std::string_view>(graph.size()));
  Inlining result = first.run();
  std::vector<std::string_view> stored = first.misleading_nodes();
  if (std::ranges::all_of(stored, &std::string_view::empty)) return result;
  return Inliner(graph, target, std::move(stored)).run();
}

}  // namespace weft::engine
