#include "fusion/loop_shapes.h"

#include <engine/layout.h>
#include <engine/traits.h>

#include <algorithm>
#include <numeric>

namespace weft::engine {
namespace {

constexpr std::int64_t kMaxCopies = 12;
// A piece that is this many times smaller than the whole does better to be stored than to shape the loops.
constexpr std::int64_t kMinorShare = 64;

bool has_gaps_between_rows(const Shape& shape, const Strides& strides) {
  const auto axes = last_two_axes(shape);
  return axes && strides[axes->first] != strides[axes->second] * shape[axes->second];
}

void add_period(LoopHints& hints, std::size_t rank, std::size_t axis, std::int64_t period) {
  if (period == 1 || period > kShortAxis) return;
  hints.axes.resize(rank);
  const std::int64_t common = std::lcm(hints.axes[axis].period, period);
  if (common <= kShortAxis) hints.axes[axis].period = common;
}

void add_axis(LoopHints& hints, const Shape& shape, std::size_t axis, const LoopHints::Axis& wish) {
  add_period(hints, shape.size(), axis, wish.period);
  for (const std::int64_t run : wish.runs) hints.add_run(shape, axis, run);
}

void add_all(LoopHints& hints, const Shape& shape, const LoopHints& input) {
  hints.is_ragged = hints.is_ragged || input.is_ragged;
  for (std::size_t axis = 0; axis < input.axes.size(); ++axis) add_axis(hints, shape, axis, input.axes[axis]);
}

LoopHints through_view(const Node& node, const LoopHints& input) {
  const Strides strides = layout_through(node, {0, row_major_strides(node.inputs[0]->shape)})->strides;
  LoopHints hints{{}, input.is_ragged || has_gaps_between_rows(node.shape, strides)};
  for (std::size_t axis = 0; axis < input.axes.size(); ++axis) {
    const Affine& index = node.as<View>()->map[axis];
    if (index.variables_used() == 1 && std::abs(index.factors[index.first_variable()]) == 1) {
      add_axis(hints, node.shape, index.first_variable(), input.axes[axis]);
    }
  }
  return hints;
}

LoopHints through_reshape(const Node& node, const LoopHints& input) {
  LoopHints hints{{}, input.is_ragged};
  const Strides old_strides = row_major_strides(node.inputs[0]->shape);
  const Strides strides = row_major_strides(node.shape);
  for (std::size_t old_axis = 0; old_axis < old_strides.size(); ++old_axis) {
    const LoopHints::Axis wish = input.axes.empty() ? LoopHints::Axis{} : input.axes[old_axis];
    for (std::size_t axis = 0; axis < node.rank(); ++axis) {
      if (old_strides[old_axis] % strides[axis] != 0) continue;
      const std::int64_t scale = old_strides[old_axis] / strides[axis];
      hints.add_run(node.shape, axis, scale);
      for (const std::int64_t run : wish.runs) hints.add_run(node.shape, axis, scale * run);
      if (scale == 1) add_period(hints, node.rank(), axis, wish.period);
    }
  }
  return hints;
}

void add_pieces(LoopHints& hints, const Node& node, const Piecewise& pieces) {
  const auto last_two = last_two_axes(node.shape);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Placement& at = pieces.placements[i];
    for (std::size_t axis = 0; axis < node.rank(); ++axis) add_period(hints, node.rank(), axis, at.steps[axis]);
    if (last_two && node.inputs[i]->shape[last_two->second] != node.shape[last_two->second]) hints.is_ragged = true;
  }
}

LoopHints hints_of(const IndexedGraph& graph, NodeId id, const std::vector<LoopHints>& known,
                   const std::vector<bool>& is_stored) {
  const Node& node = graph[id];
  const auto of_input = [&](std::size_t which) -> const LoopHints& {
    static const LoopHints kNone;
    const NodeId input = graph.input(id, which);
    return is_stored[input] ? kNone : known[input];
  };
  if (const auto* buffer = node.as<Input>()) return {{}, has_gaps_between_rows(node.shape, buffer->strides)};
  if (node.as<View>() != nullptr) return through_view(node, of_input(0));
  if (node.as<Reshape>() != nullptr) return through_reshape(node, of_input(0));
  if (node.as<Reduce>() != nullptr || is_from_library(node)) return {};

  const bool is_gather = node.as<Gather>() != nullptr;
  LoopHints hints{{}, is_gather};
  for (std::size_t i = is_gather ? 1 : 0; i < node.inputs.size(); ++i) {
    if (element_count(node.inputs[i]->shape) >= element_count(node.shape) / kMinorShare)
      add_all(hints, node.shape, of_input(i));
  }
  if (const auto* pieces = node.as<Piecewise>()) add_pieces(hints, node, *pieces);
  if (const auto* scan = node.as<Scan>()) {
    if (!hints.axes.empty()) hints.axes[scan->axis] = {};
    const auto last_two = last_two_axes(node.shape);
    if (last_two && scan->axis >= last_two->first) hints.is_ragged = true;
  }
  return hints;
}

}  // namespace

std::optional<std::pair<std::size_t, std::size_t>> last_two_axes(const Shape& shape) {
  std::size_t inner = kNoAxis;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (inner != kNoAxis) return std::pair{axis, inner};
    inner = axis;
  }
  return std::nullopt;
}

void LoopHints::add_run(const Shape& shape, std::size_t axis, std::int64_t run) {
  if (run <= 1 || run >= shape[axis] || shape[axis] % run != 0) return;
  axes.resize(shape.size());
  std::vector<std::int64_t>& runs = axes[axis].runs;
  if (std::ranges::any_of(runs,
                          [&](std::int64_t other) { return other == run || (other % run != 0 && run % other != 0); })) {
    return;
  }
  runs.insert(std::ranges::upper_bound(runs, run), run);
}

bool LoopHints::splits_into_groups(std::size_t axis, std::int64_t width) const {
  if (axes.empty() || axes[axis].runs.empty() || axes[axis].period > 1) return false;
  return axes[axis].runs[0] > kShortAxis && (width == 0 || axes[axis].runs[0] % width == 0);
}

std::vector<LoopHints> find_loop_hints(const IndexedGraph& graph, const std::vector<bool>& is_stored) {
  std::vector<LoopHints> hints;
  hints.reserve(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) hints.push_back(hints_of(graph, id, hints, is_stored));
  return hints;
}

Box Loops::box() const {
  Box result;
  for (const Loop& loop : loops) result.push_back({0, loop.extent});
  return result;
}

Loops choose_loops(const Shape& shape, const LoopHints& hints, const std::vector<bool>& keep_whole,
                   const Target& target) {
  Loops result;
  std::vector<Loops::Loop> unrolled;
  std::int64_t copies = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const LoopHints::Axis wish = hints.axes.empty() || keep_whole[axis] ? LoopHints::Axis{} : hints.axes[axis];
    std::int64_t length = shape[axis];
    for (std::size_t i = wish.runs.size(); i-- > 0; length = wish.runs[i]) {
      result.loops.push_back({length / wish.runs[i], axis, wish.runs[i]});
    }
    const bool fits = wish.runs.empty() || length % wish.period == 0;
    const std::int64_t period = fits && copies * wish.period <= kMaxCopies ? wish.period : 1;
    result.loops.push_back({ceil_div(length, period), axis, period});
    unrolled.push_back({period, axis, 1});
    copies *= period;
  }
  std::erase_if(result.loops, [](const Loops::Loop& loop) { return loop.extent == 1; });

  if (hints.is_ragged && result.loops.size() > 1) {
    const Loops::Loop last = result.loops.back();
    const bool has_many_rows = volume(result.box()) / last.extent >= target.lanes;
    // The lanes of a CPU would do no better along the few rows of a small plane.
    const bool is_small_plane =
        !target.has_thread_blocks && last.extent > kLongestRun && result.loops.end()[-2].extent <= kShortAxis;
    if (last.extent <= kShortAxis && !is_small_plane && copies * last.extent <= kMaxCopies && !keep_whole[last.axis] &&
        has_many_rows) {
      // It goes before its own axis's period, so that the copies stay in the order of their addresses.
      unrolled.insert(unrolled.begin() + static_cast<std::ptrdiff_t>(last.axis), last);
      result.loops.pop_back();
    }
  }
  if (result.loops.empty()) result.loops.emplace_back();

  IndexMap first(shape.size(), Affine::constant(0, result.loops.size()));
  for (std::size_t v = 0; v < result.loops.size(); ++v) {
    if (result.loops[v].axis != kNoAxis) first[result.loops[v].axis].factors[v] = result.loops[v].step;
  }
  result.copies = {std::move(first)};
  for (const Loops::Loop& loop : unrolled) {
    if (loop.extent == 1) continue;
    std::vector<IndexMap> finer;
    for (const IndexMap& copy : result.copies) {
      for (std::int64_t i = 0; i < loop.extent; ++i) finer.emplace_back(copy)[loop.axis].offset += i * loop.step;
    }
    result.copies = std::move(finer);
  }
  return result;
}

}  // namespace weft::engine
