#include "rolling/merge_pieces.h"

#include <engine/traits.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "box_index.h"
#include "index_maps.h"
#include "rolling/windows.h"
#include "simplify/simplify.h"

namespace weft::engine::rolling {
namespace {

// Rows of pieces on one source that may grow side by side.
constexpr std::size_t kMaxOpenRows = 8;

/// Pieces that follow one another along an axis.
struct Row {
  std::size_t first;
  NodePtr node;
  Placement at;
  std::int64_t count = 1;
  std::size_t axis = 0;
  /// From one piece to the next, in the whole and in the source.
  std::int64_t stride = 0;
  Offsets shift = {};

  bool takes(const Node& piece, const Placement& place) {
    if (!same_source(*node, piece) || !same_pattern(*node, piece) || place.steps != at.steps) return false;
    const auto moves = std::ranges::mismatch(at.starts, place.starts);
    if (moves.in1 == at.starts.end() || !std::equal(moves.in1 + 1, at.starts.end(), moves.in2 + 1)) return false;
    const auto along = static_cast<std::size_t>(moves.in1 - at.starts.begin());
    const std::int64_t distance = *moves.in2 - *moves.in1;
    if (count == 1) {
      if (piece.shape[along] > 1 && std::abs(distance) != piece.shape[along] * at.steps[along]) return false;
      axis = along;
      stride = distance;
      shift = shift_between(*node, piece);
    }
    if (along != axis || distance != count * stride || !is_shifted(*node, piece, shift, count)) return false;
    ++count;
    return true;
  }

  /// Makes it one piece.
  void join() {
    if (count == 1) return;
    const std::int64_t thickness = node->shape[axis];
    Shape shape = node->shape;
    shape.insert(shape.begin() + axis, count);
    IndexMap map = identity_map(shape.size());
    std::rotate(map.begin(), map.begin() + static_cast<std::ptrdiff_t>(axis),
                map.begin() + static_cast<std::ptrdiff_t>(axis) + 1);
    if (stride < 0) {
      map[0].offset = count - 1;
      map[0].factors[axis] = -1;
      at.starts[axis] += (count - 1) * stride;
    }
    const NodePtr apart = direct_view(slid(node, shift, count), shape, std::move(map));
    shape = node->shape;
    shape[axis] *= count;
    // A reshape that only drops an axis of one element is a view.
    std::optional<IndexMap> flat = unflatten({0, row_major_strides(shape)}, whole_box(shape), apart->shape);
    node = flat                 ? direct_view(apart, shape, std::move(*flat))
           : is_uniform(*apart) ? resized(*apart, shape)
                                : reshape(apart, shape);
    if (thickness == 1) at.steps[axis] = std::abs(stride);
  }
};

/// Tensors that share a buffer each have an Input of their own.
NodePtr on_its_buffer(const NodePtr& piece) {
  const bool shows_all = piece->as<View>() != nullptr && piece->bytes() == piece->inputs[0]->bytes();
  return shows_all && piece->inputs[0]->as<Input>() != nullptr ? absorbed_by_leaf(piece) : piece;
}

NodePtr merged_once(const NodePtr& node) {
  const std::vector<Placement>& placements = node->as<Piecewise>()->placements;
  std::vector<Row> rows;
  std::unordered_map<std::uint64_t, SmallVector<std::size_t, kMaxOpenRows>> open_rows;
  BoxIndex spans;
  for (std::size_t i = 0; i < placements.size(); ++i) {
    const NodePtr piece = on_its_buffer(node->inputs[i]);
    const Box span = span_of(placements[i], piece->shape);
    // A piece that joins a row moves under those that came after the row's first.
    const std::optional<std::size_t> hidden = spans.last_meeting(span, i);
    spans.push_back(span);
    auto& open = open_rows[mixed(source_hash(*piece), piece->shape)];
    if (std::ranges::any_of(open, [&](std::size_t row) {
          return hidden < rows[row].first && rows[row].takes(*piece, placements[i]);
        })) {
      continue;
    }
    if (open.size() == kMaxOpenRows) open.erase(open.begin(), open.begin() + 1);
    open.push_back(rows.size());
    rows.push_back({i, piece, placements[i]});
  }
  if (rows.size() == placements.size()) return node;
  NodeList pieces;
  std::vector<Placement> places;
  places.reserve(rows.size());
  for (Row& row : rows) {
    row.join();
    pieces.push_back(row.count > 1 ? std::move(row.node) : node->inputs[row.first]);
    places.push_back(std::move(row.at));
  }
  return piecewise(node->dtype, node->shape, std::move(pieces), std::move(places));
}

}  // namespace

NodePtr merge_pieces(const NodePtr& node) {
  NodePtr merged = node;
  for (std::size_t round = 0; round < node->rank() && merged->as<Piecewise>() != nullptr; ++round) {
    const NodePtr before = std::exchange(merged, merged_once(merged));
    if (merged == before) break;
  }
  return merged;
}

}  // namespace weft::engine::rolling
