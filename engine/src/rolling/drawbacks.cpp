#include "rolling/drawbacks.h"

#include <engine/phases.h>
#include <engine/traits.h>

#include <algorithm>

#include "index_maps.h"

namespace weft::engine::rolling {
namespace {

// Over tensors that outgrow the nearest cache, fusing a few steps saves more than a loop does.
constexpr std::int64_t kLargeTensor = 64 << 10;
constexpr std::int64_t kMinLargeSteps = 32;
// Each step copies its states. That may take this many times as long as its work, or as long as this many bytes do.
constexpr double kMaxCopiesPerWork = 8;
constexpr double kCheapCopy = 16 << 10;

/// The larger of two boxes, or both where they make one.
Box joined(const Box& a, const Box& b) {
  Box all = a;
  Box common = a;
  std::ranges::transform(a, b, all.begin(), hull);
  std::ranges::transform(a, b, common.begin(), intersect);
  if (volume(all) == volume(a) + volume(b) - volume(common)) return all;
  return volume(a) >= volume(b) ? a : b;
}

/// Takes from a box what a piece hides of it, as far as a box remains.
void cut_off(Box& box, const Box& cover) {
  const auto is_covered = [](Interval side, Interval by) { return by.contains(side); };
  const auto [side, by] = std::ranges::mismatch(box, cover, is_covered);
  if (side == box.end()) {
    box = Box(box.size());
  } else if (std::equal(side + 1, box.end(), by + 1, is_covered)) {
    if (by->begin <= side->begin) side->begin = std::max(side->begin, by->end);
    if (by->end >= side->end) side->end = std::min(side->end, by->begin);
  }
}

Box part_within(const Box& box, const Placement& at, const Shape& piece) {
  Box part = whole_box(piece);
  for (std::size_t axis = 0; axis < part.size(); ++axis) {
    const auto index_of = [&](std::int64_t place) { return ceil_div(place - at.starts[axis], at.steps[axis]); };
    part[axis] = intersect(part[axis], {index_of(box[axis].begin), index_of(box[axis].end)});
  }
  return part;
}

/// It errs towards fewer elements.
std::vector<std::optional<Box>> find_needed(const IndexedGraph& graph) {
  std::vector<std::optional<Box>> needed(graph.size());
  const auto need = [&](NodeId id, const Box& box) {
    if (volume(box) > 0) needed[id] = needed[id] ? joined(*needed[id], box) : box;
  };
  for (std::size_t slot = 0; slot < graph.outputs().size(); ++slot) {
    need(graph.output(slot), whole_box(graph[graph.output(slot)].shape));
  }
  for (NodeId id = graph.size(); id-- > 0;) {
    if (!needed[id]) continue;
    const Node& node = graph[id];
    Box box = *needed[id];
    const bool is_whole = volume(box) == element_count(node.shape);
    for (std::size_t i = node.inputs.size(); i-- > 0;) {
      const NodeId input = graph.input(id, i);
      const Shape& shape = graph[input].shape;
      if (const auto* window = node.as<View>()) {
        const Box shown = ranges(window->map, box);
        if (volume(shown) <= volume(box)) need(input, shown);
      } else if (const auto* pieces = node.as<Piecewise>()) {
        const Placement& at = pieces->placements[i];
        need(input, part_within(box, at, shape));
        if (const Box span = span_of(at, shape); volume(span) == element_count(shape)) cut_off(box, span);
        if (volume(box) == 0) break;
      } else if (is_from_library(node) || (node.as<Gather>() != nullptr && i == 0) || is_whole) {
        need(input, whole_box(shape));
      } else if (!rearranges(node) && shape == node.shape) {
        need(input, box);
      }
    }
  }
  return needed;
}

double bytes_touched(const Node& node) {
  if (const std::optional<Update> update = update_by(node)) {
    return static_cast<double>(update->elements * size_of(node.dtype));
  }
  std::int64_t bytes = node.bytes();
  if (node.as<Gather>() != nullptr) return static_cast<double>(bytes);
  for (const NodePtr& input : node.inputs) bytes = std::max(bytes, input->bytes());
  return static_cast<double>(bytes);
}

}  // namespace

std::string_view Drawbacks::of(const FoundLoop& loop) {
  double work = 0;
  double states = 0;
  std::int64_t largest = 0;
  for (std::size_t column = 0; column < loop.columns.size(); ++column) {
    const Node& node = trace_[loop.at(0, column)];
    if (loop.step.terms[loop.step.columns[column].term].varies) work += bytes_touched(node);
    states += static_cast<double>(node.bytes()) * static_cast<double>(loop.columns[column].lag);
    largest = std::max(largest, node.bytes());
  }
  if (largest > kLargeTensor && loop.steps() < kMinLargeSteps)
    return "so few steps over large tensors fuse as they are";
  if (states > std::max(kCheapCopy, kMaxCopiesPerWork * work)) return "each step would copy much, and change little";
  if (could_add_a_fault(loop)) return "a loop would do work that can fault, and that no result needs";
  return {};
}

/// A loop computes its states and outputs whole, and within a step only what those need.
bool Drawbacks::could_add_a_fault(const FoundLoop& loop) {
  for (std::size_t column = 0; column < loop.columns.size(); ++column) {
    if (!loop.columns[column].is_risky) continue;
    if (needed_.empty()) needed_ = find_needed(trace_.graph);
    bool is_result = loop.columns[column].lag > 0;
    bool is_whole = true;
    for (std::int64_t step = 0; step < loop.steps(); ++step) {
      const std::int64_t position = loop.at(step, column);

      const std::optional<Box>& box = needed_[trace_.id(position)];
      is_result = is_result || trace_.last_reader(position) >= std::min(loop.end, position + std::ssize(loop.columns));
      is_whole = is_whole && box && volume(*box) == element_count(trace_[position].shape);
    }
    if (is_result && !is_whole) return true;
  }
  return false;
}

}  // namespace weft::engine::rolling
