#include "fusion/inline_nodes.h"

#include <engine/traits.h>

#include <algorithm>
#include <unordered_map>

#include "fold_widths.h"
#include "fusion/narrow_pieces.h"
#include "fusion/reuse.h"
#include "index_maps.h"
#include "waiting_results.h"

namespace weft::engine {
namespace {

// More pieces than this get a body each, so that like pieces share code.
constexpr std::size_t kMaxInlinePieces = 32;
// Bounds compile time. A long unrolled loop is cut into equal bodies, which share code too.
constexpr std::size_t kMaxInstructions = 320;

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

/// The sweep that walks a scan in order, if the use has one.
Sweep sweep_for(const Scan& scan, const IndexMap& map) {
  const Affine& index = map[scan.axis];
  if (index.variables_used() != 1) return {};
  const std::size_t v = index.first_variable();
  const auto axes_moved = std::ranges::count_if(map, [&](const Affine& other) { return other.factors[v] != 0; });
  return axes_moved == 1 && std::abs(index.factors[v]) == 1 ? Sweep{v, index.factors[v]} : Sweep{};
}

class Inliner {
 public:
  Inliner(const IndexedGraph& graph, const Target& target)
      : graph_(graph),
        target_(target),
        reasons_(graph.size()),
        is_read_(graph.size()),
        is_apart_(graph.size()),
        pending_(graph.size()) {
    find_stored_nodes();
    std::vector<bool> is_stored(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id) is_stored[id] = !reasons_[id].empty();
    costs_ = estimate_costs(graph, is_stored);
    for (NodeId id = 0; id < graph.size(); ++id) {
      is_apart_[id] = graph[id].inputs.size() > kMaxInlinePieces || has_narrow_pieces(graph, id, costs_, target);
      if (is_apart_[id]) must_store(id, "its pieces are too many or too narrow to share a body");
      is_stored[id] = !reasons_[id].empty();
    }
    costs_ = estimate_costs(graph, is_stored);
    hints_ = find_loop_hints(graph, is_stored);
  }

  Inlining run() && {
    for (NodeId id = graph_.size(); id-- > 0;) {
      if (element_count(graph_[id].shape) > 0) visit(id);
    }
    return std::move(result_);
  }

 private:
  /// The sweep that each body would have if the node were inlined.
  using Sweeps = std::vector<std::pair<std::size_t, Sweep>>;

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
      const bool is_call = node.as<Call>() != nullptr;
      if (is_call || node.as<Result>() != nullptr) must_store(id, "a library routine computes it");
      if (node.as<Reduce>() != nullptr) must_store(id, "a reduction has to finish before it is read");
      for (const NodeId operand : stored_operands(id)) {
        must_store(operand, is_call ? "a library routine reads it" : "a gather reads it");
      }
    }
  }

  /// The nodes whose buffers a library call or a gather reads.
  [[nodiscard]] std::vector<NodeId> stored_operands(NodeId id) const {
    const Node& node = graph_[id];
    const std::size_t count = node.as<Call>() != nullptr ? node.inputs.size() : node.as<Gather>() != nullptr ? 1 : 0;
    std::vector<NodeId> operands;
    for (std::size_t i = 0; i < count; ++i) {
      const BufferId buffer = find_in_memory(graph_, graph_.input(id, i)).buffer;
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
    for (const NodeId operand : stored_operands(id)) is_read_[operand] = true;
    if (reasons_[id].empty()) reasons_[id] = try_to_inline(id, leaders);
    if (reasons_[id].empty()) return;
    for (const Leader& leader : leaders) {
      settle(leader.use, Use::Kind::Loaded);
      waiting_for(leader).add(graph_, id);
    }
    if (graph_[id].as<Result>() == nullptr) return open_nest(id);
    is_read_[graph_.input(id, 0)] = true;
    read_results_[graph_.input(id, 0)].push_back(id);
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
        Box& needed = leaders.back().needed;
        for (std::size_t v = 0; v < needed.size(); ++v) needed[v] = hull(needed[v], uses[use].needed[v]);
        uses[leaders.back().use].needed = needed;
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
    Sweeps sweeps;
    if (does_work(node)) {
      for (const Leader& leader : leaders) {
        if (result_.bodies[result_.uses[leader.use].body].instructions > kMaxInstructions) {
          return "the body that reads it is full";
        }
      }
      if (const auto* scan = node.as<Scan>(); scan != nullptr && !align_scan(*scan, leaders, sweeps)) {
        return "its reader does not walk along the scan";
      }
      if (!is_cheap_to_repeat(leaders, result_.uses, costs_[id]) || !keeps_order(node, leaders)) {
        leaders = with_delays(leaders, sweeps);
        if (!is_cheap_to_repeat(leaders, result_.uses, costs_[id])) return "its elements are read several times";
        if (!keeps_order(node, leaders)) return "its reader's loops would change how it rounds";
      }
      for (const Leader& leader : leaders) {
        if (meets_irregular_piece(node, result_.uses[leader.use].map, leader.needed)) {
          return "its reader's loops do not keep step with its strided pieces";
        }
      }
    }
    for (const auto& [body, sweep] : sweeps) result_.bodies[body].sweep = sweep;
    for (Leader& leader : leaders) {
      for (const Leader::Follower follower : leader.followers) follow(follower.use, leader.use, follower.lag);
      result_.uses[leader.use].needed = std::move(leader.needed);
      expand(leader.use);
    }
    return {};
  }

  [[nodiscard]] Sweep sweep_of(std::size_t body, const Sweeps& sweeps) const {
    const auto found = std::ranges::lower_bound(sweeps, body, {}, &Sweeps::value_type::first);
    return found != sweeps.end() && found->first == body ? found->second : result_.bodies[body].sweep;
  }

  bool align_scan(const Scan& scan, std::vector<Leader>& leaders, Sweeps& sweeps) const {
    for (Leader& leader : leaders) {
      const Use& use = result_.uses[leader.use];
      const Sweep sweep = sweep_for(scan, use.map);
      if (!sweep.exists() || !result_.bodies[use.body].may_sweep[sweep.loop]) return false;
      const Sweep chosen = sweep_of(use.body, sweeps);
      if (chosen.exists() && chosen != sweep) return false;
      if (!chosen.exists()) sweeps.emplace_back(use.body, sweep);
      // A scan has to run from its own first element, whichever part of it is needed.
      const std::int64_t start = order_of(use).start;
      leader.needed[sweep.loop] = hull(leader.needed[sweep.loop], {start, start + 1});
    }
    return true;
  }

  /// For a use that walks along a scan.
  [[nodiscard]] FoldOrder order_of(const Use& use) const {
    const Scan& scan = *graph_[use.node].as<Scan>();
    const Sweep sweep = sweep_for(scan, use.map);
    return {sweep, fold_width(graph_[use.node], target_), -use.map[scan.axis].offset * sweep.direction};
  }

  /// Whether the node, if it is a scan, would take its terms in its own order in each body that reads it.
  [[nodiscard]] bool keeps_order(const Node& node, std::span<const Leader> leaders) const {
    for (std::size_t i = 0; node.as<Scan>() != nullptr && i < leaders.size(); ++i) {
      const Use& use = result_.uses[leaders[i].use];
      const Use& previous = result_.uses[leaders[i > 0 ? i - 1 : 0].use];
      const auto agrees = [own = order_of(use)](const FoldOrder& other) { return own.agrees_with(other); };
      if (!std::ranges::all_of(result_.bodies[use.body].orders, agrees)) return false;
      if (previous.body == use.body && !agrees(order_of(previous))) return false;
    }
    return true;
  }

  /// The sweeps that a body without one could take for the sake of a delay, the innermost first.
  [[nodiscard]] std::vector<Sweep> sweeps_for_delay(const BodyDraft& body) const {
    const Box box = body.box();
    std::vector<Sweep> options;
    for (std::size_t v = box.size(); v-- > 0;) {
      const bool has_rows = volume(box) / box[v].size() >= target_.enough_rows;
      if (body.may_sweep[v] && (has_rows || volume(box) <= target_.small_points)) options.push_back({v, 1});
    }
    return options;
  }

  std::vector<Leader> with_delays(std::span<const Leader> leaders, Sweeps& sweeps) const {
    std::vector<Leader> result;
    Sweeps chosen;
    while (!leaders.empty()) {
      const std::size_t body = result_.uses[leaders[0].use].body;
      const auto end = std::ranges::find_if(leaders, [&](const Leader& l) { return result_.uses[l.use].body != body; });
      const std::span<const Leader> of_body(leaders.begin(), end);
      leaders = leaders.subspan(of_body.size());

      Sweep sweep = sweep_of(body, sweeps);
      std::vector<Leader> best(of_body.begin(), of_body.end());
      for (const Sweep option : sweep.exists() ? std::vector{sweep} : sweeps_for_delay(result_.bodies[body])) {
        std::vector<Leader> shared = share_along(option, of_body, result_.uses);
        if (shared.size() >= best.size()) continue;
        best = std::move(shared);
        sweep = option;
      }
      chosen.emplace_back(body, sweep);
      result.insert(result.end(), best.begin(), best.end());
    }
    sweeps = std::move(chosen);
    return result;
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
      result_.uses[id].width = result_.bodies[use.body].orders.emplace_back(order_of(use)).width;
    }
    if (!rearranges(node) && !is_uniform(node)) ++result_.bodies[use.body].instructions;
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
    waiting_.emplace_back(node.bytes());
    if (read_results_.contains(id)) nest.results = std::move(read_results_[id]);
    if (node.as<Call>() != nullptr) return;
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
    if (scan != nullptr) result_.bodies[body].sweep = sweep_for(*scan, loops.copies[0]);
    for (const IndexMap& map : loops.copies) {
      const UseId use = add_use(id, body, map, box);
      if (volume(result_.uses[use].needed) == 0) continue;
      result_.bodies[body].writes.push_back({use, map, result_.uses[use].needed});
      expand(use);
    }
  }

  void open_reduction(NestDraft& nest, const Reduce& reduce) {
    const NodeId source = graph_.input(nest.node, 0);
    const Shape& shape = graph_[source].shape;
    const std::int64_t width = fold_width(graph_[nest.node], target_);
    const auto is_blocked = [&](std::size_t axis) {
      return reduce.blocks[axis] > 1 && reduce.blocks[axis] < shape[axis];
    };
    LoopHints hints = reasons_[source].empty() ? hints_[source] : LoopHints{};
    hints.is_ragged = hints.is_ragged || element_count(graph_[nest.node].shape) > 1;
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
      const UseId term = demand(source, body, map, box);
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (reduce.blocks[axis] > 1) map[axis] = Affine::constant(0, loops.loops.size());
      }
      result_.bodies[body].writes.push_back({term, std::move(map), box});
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
      body.writes = {{value, compose(placement_map(at), map, loops.loops.size()), body.box()}};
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
  std::vector<std::vector<UseId>> pending_;
  std::unordered_map<NodeId, std::vector<NodeId>> read_results_;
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

Inlining inline_nodes(const IndexedGraph& graph, const Target& target) { return Inliner(graph, target).run(); }

BufferView find_in_memory(const IndexedGraph& graph, NodeId id) {
  const Node& node = graph[id];
  if (const auto* buffer = node.as<Input>()) return {{true, buffer->slot}, {buffer->offset, buffer->strides}};
  // The simplifier leaves at most a view of a reshape, and the elements of a stored node are in row-major order.
  const bool is_window = node.as<View>() != nullptr;
  const NodeId whole = is_window ? graph.input(id, 0) : id;
  const Layout layout{0, row_major_strides(graph[whole].shape)};
  const NodeId stored = graph[whole].as<Reshape>() != nullptr ? graph.input(whole, 0) : whole;
  return {{false, stored}, is_window ? *layout_through(node, layout) : layout};
}

}  // namespace weft::engine
