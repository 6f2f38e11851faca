#include "index_maps.h"

#include <engine/loop_ir.h>

#include <algorithm>

namespace weft::engine {

Box clip(Box box, const IndexMap& map, const Shape& shape) {
  for (std::size_t axis = 0; axis < map.size() && volume(box) > 0; ++axis) {
    const Affine& index = map[axis];
    if (intersect(index.range(box), {0, shape[axis]}).empty()) return Box(box.size());
    if (index.variables_used() != 1) continue;
    const std::size_t v = index.first_variable();
    const std::int64_t factor = index.factors[v];
    // 0 <= offset + factor * i <= last, as low <= |factor| * i <= high.
    const std::int64_t last = shape[axis] - 1;
    const std::int64_t low = factor > 0 ? -index.offset : index.offset - last;
    const std::int64_t high = low + last;
    box[v] = intersect(box[v], {ceil_div(low, std::abs(factor)), floor_div(high, std::abs(factor)) + 1});
  }
  return box;
}

Box box_hull(Box a, const Box& b) {
  for (std::size_t axis = 0; axis < a.size(); ++axis) a[axis] = hull(a[axis], b[axis]);
  return a;
}

bool stays_inside(const Box& box, const IndexMap& map, const Shape& shape) {
  for (std::size_t axis = 0; axis < map.size(); ++axis) {
    if (!Interval{0, shape[axis]}.contains(map[axis].range(box))) return false;
  }
  return true;
}

Box ranges(const IndexMap& map, const Box& box) {
  Box result;
  for (const Affine& index : map) result.push_back(index.range(box));
  return result;
}

std::optional<IndexMap> inverse_of(const IndexMap& map, const Shape& shape, const Shape& source) {
  if (element_count(source) != element_count(shape)) return std::nullopt;
  IndexMap inverse(shape.size(), Affine::constant(0, source.size()));
  for (std::size_t axis = 0; axis < source.size(); ++axis) {
    if (source[axis] == 1) continue;
    const std::size_t v = map[axis].first_variable();
    if (map[axis].variables_used() != 1 || map[axis].factors[v] != 1 || shape[v] != source[axis]) return std::nullopt;
    if (inverse[v].variables_used() > 0) return std::nullopt;
    inverse[v].factors[axis] = 1;
  }
  return inverse;
}

Affine flat_index(const IndexMap& map, const Shape& shape) {
  return compose(Affine{0, row_major_strides(shape)}, map, map.empty() ? 0 : map[0].factors.size());
}

std::optional<Digits> split_digits(const Affine& index, const Box& box, std::int64_t modulus, std::int64_t skew) {
  Digits digits{Affine::constant(0, box.size()), index};
  for (std::size_t v = 0; v < box.size(); ++v) {
    const std::int64_t rows = floor_div(index.factors[v] + skew, modulus);
    const std::int64_t rest = index.factors[v] - rows * modulus;
    if (rest > skew) continue;
    digits.high.factors[v] = rows;
    digits.low.factors[v] = rest;
  }
  const Interval range = digits.low.range(box);
  digits.high.offset = floor_div(range.begin, modulus);
  digits.low.offset -= digits.high.offset * modulus;
  if (range.end - digits.high.offset * modulus > modulus) return std::nullopt;
  return digits;
}

std::optional<IndexMap> unflatten(Affine flat, const Box& box, const Shape& shape) {
  flat.factors.resize(box.size());
  IndexMap map(shape.size(), Affine::constant(0, box.size()));
  const auto outermost =
      static_cast<std::size_t>(std::ranges::find_if(shape, [](std::int64_t n) { return n > 1; }) - shape.begin());
  for (std::size_t axis = shape.size(); axis-- > outermost + 1;) {
    std::optional<Digits> digits = split_digits(flat, box, shape[axis]);
    if (!digits && shape[axis] > kShortAxis) digits = split_digits(flat, box, shape[axis], 1);
    if (!digits) return std::nullopt;
    map[axis] = std::move(digits->low);
    flat = std::move(digits->high);
  }
  if (outermost < shape.size()) map[outermost] = std::move(flat);
  return map;
}

PieceHit hit_piece(const Box& box, const IndexMap& map, const Placement& at, const Shape& piece_shape) {
  if (!meet(ranges(map, box), span_of(at, piece_shape))) return {};
  PieceHit hit{PieceHit::Kind::Partly, map};
  for (std::size_t axis = 0; axis < map.size(); ++axis) {
    Affine& index = hit.map[axis];
    const std::int64_t step = at.steps[axis];
    index.offset -= at.starts[axis];
    if (std::ranges::any_of(index.factors, [&](std::int64_t factor) { return factor % step != 0; })) {
      hit.kind = PieceHit::Kind::Irregular;
      continue;
    }
    if (index.offset % step != 0) return {};
    index.offset /= step;
    for (std::int64_t& factor : index.factors) factor /= step;
  }
  if (hit.kind == PieceHit::Kind::Irregular) return hit;
  if (stays_inside(box, hit.map, piece_shape)) hit.kind = PieceHit::Kind::Inside;
  return volume(clip(box, hit.map, piece_shape)) == 0 ? PieceHit{} : hit;
}

Box span_of(const Placement& at, const Shape& piece_shape) {
  Box span(piece_shape.size());
  for (std::size_t axis = 0; axis < span.size(); ++axis) {
    span[axis] = {at.starts[axis], at.starts[axis] + at.steps[axis] * (piece_shape[axis] - 1) + 1};
  }
  return span;
}

IndexMap placement_map(const Placement& at) {
  IndexMap map = identity_map(at.starts.size());
  for (std::size_t axis = 0; axis < map.size(); ++axis) {
    map[axis].offset = at.starts[axis];
    map[axis].factors[axis] = at.steps[axis];
  }
  return map;
}

}  // namespace weft::engine
