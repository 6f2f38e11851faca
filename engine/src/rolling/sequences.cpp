#include "rolling/sequences.h"

#include <algorithm>

#include "rolling/merge_pieces.h"
#include "rolling/windows.h"
#include "simplify/simplify.h"

namespace weft::engine::rolling {
namespace {

/// A window on the same source.
NodePtr narrowed(const NodePtr& window, const Shape& shape, const IndexMap& map) {
  const NodePtr narrow = direct_view(window, shape, map);
  return window->as<Input>() != nullptr ? absorbed_by_leaf(narrow) : narrow;
}

}  // namespace

NodePtr Sequences::slice_of(std::vector<NodePtr> values) {
  const DType dtype = values[0]->dtype;
  const Shape shape = values[0]->shape;
  Shape narrow;
  std::vector<std::size_t> kept;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto repeats = [&](const NodePtr& value) { return is_broadcast_along(*value, axis); };
    if (shape[axis] == 1 || std::ranges::all_of(values, repeats)) continue;
    narrow.push_back(shape[axis]);
    kept.push_back(axis);
  }
  IndexMap narrowing(shape.size(), Affine::constant(0, kept.size()));
  IndexMap widening(kept.size());
  for (std::size_t i = 0; i < kept.size(); ++i) {
    narrowing[kept[i]] = Affine::variable(i, kept.size());
    widening[i] = Affine::variable(kept[i], shape.size());
  }
  if (narrow != shape) {
    for (NodePtr& value : values) value = narrowed(value, narrow, narrowing);
  }
  const auto is_same = [](const NodePtr& a, const NodePtr& b) { return same_window(*a, *b); };
  const auto [entry, is_new] = known_.try_emplace(source_hash(*values[0]), sequences_.size());
  if (is_new || !std::ranges::equal(values, sequences_[entry->second].values, is_same)) {
    entry->second = sequences_.size();
    sequences_.push_back({std::move(values), stand_in(dtype, narrow)});
  }
  return view(sequences_[entry->second].stand_in, shape, std::move(widening));
}

void Sequences::add_to(LoopParts& parts) && {
  double forwards = 0;
  for (const Sequence& sequence : sequences_) {
    const Node& from = *sequence.values[sequence.values.size() / 2 - 1];
    const Node& to = *sequence.values[sequence.values.size() / 2];
    if (!same_source(from, to) || !same_pattern(from, to)) continue;
    const Offsets shift = shift_between(from, to);
    const auto* const moves = std::ranges::find_if(shift, [](std::int64_t by) { return by != 0; });
    if (moves != shift.end()) forwards += static_cast<double>(sequence.stand_in->bytes()) * (*moves > 0 ? 1 : -1);
  }
  parts.is_reversed = forwards < 0;
  for (const Sequence& sequence : sequences_) {
    parts.sequences.push_back({whole_of(sequence, parts.is_reversed), sequence.stand_in});
  }
}

NodePtr Sequences::whole_of(const Sequence& sequence, bool is_reversed) const {
  const std::vector<NodePtr>& values = sequence.values;
  if (std::ssize(values) < steps_) {
    const NodePtr whole = slid(values[0], shift_between(*values[0], *values[1]), steps_);
    IndexMap map = identity_map(whole->rank());
    if (is_reversed) std::tie(map[0].offset, map[0].factors[0]) = std::pair(steps_ - 1, -1);
    return direct_view(whole, whole->shape, std::move(map));
  }
  std::vector<NodePtr> rows(values.size());
  std::ranges::transform(values, rows.begin(), [](const NodePtr& value) { return slid(value, {}, 1); });
  if (is_reversed) std::ranges::reverse(rows);
  return merge_pieces(concatenate(rows, 0));
}

}  // namespace weft::engine::rolling
