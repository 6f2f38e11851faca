#include <engine/affine.h>

#include <algorithm>

namespace weft::engine {

Interval intersect(Interval a, Interval b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

Interval hull(Interval a, Interval b) { return {std::min(a.begin, b.begin), std::max(a.end, b.end)}; }

bool meet(const Box& a, const Box& b) {
  return std::ranges::equal(a, b, [](Interval x, Interval y) { return !intersect(x, y).empty(); });
}

std::int64_t volume(const Box& box) {
  std::int64_t points = 1;
  for (const Interval side : box) points *= side.empty() ? 0 : side.size();
  return points;
}

Box whole_box(const Shape& extents) {
  Box box;
  box.reserve(extents.size());
  for (const std::int64_t extent : extents) box.push_back({0, extent});
  return box;
}

Affine Affine::constant(std::int64_t value, std::size_t variables) { return {value, PerAxis<std::int64_t>(variables)}; }

Affine Affine::variable(std::size_t which, std::size_t variables) {
  Affine result = constant(0, variables);
  result.factors[which] = 1;
  return result;
}

void Affine::add(const Affine& other, std::int64_t times) {
  offset += other.offset * times;
  for (std::size_t v = 0; v < factors.size(); ++v) factors[v] += other.factors[v] * times;
}

std::size_t Affine::variables_used() const {
  return factors.size() - static_cast<std::size_t>(std::ranges::count(factors, 0));
}

std::size_t Affine::first_variable() const {
  std::size_t v = 0;
  while (v < factors.size() && factors[v] == 0) ++v;
  return v;
}

Interval Affine::range(const Box& box) const {
  Interval result{offset, offset + 1};
  for (std::size_t v = 0; v < factors.size(); ++v) {
    const std::int64_t first = factors[v] * box[v].begin;
    const std::int64_t last = factors[v] * (box[v].end - 1);
    result.begin += std::min(first, last);
    result.end += std::max(first, last);
  }
  return result;
}

IndexMap identity_map(std::size_t rank) {
  IndexMap map;
  map.reserve(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) map.push_back(Affine::variable(axis, rank));
  return map;
}

Affine compose(const Affine& outer, const IndexMap& inner, std::size_t variables) {
  Affine result = Affine::constant(outer.offset, variables);
  for (std::size_t v = 0; v < inner.size(); ++v) {
    if (outer.factors[v] != 0) result.add(inner[v], outer.factors[v]);
  }
  return result;
}

IndexMap compose(const IndexMap& outer, const IndexMap& inner, std::size_t variables) {
  IndexMap result;
  result.reserve(outer.size());
  for (const Affine& index : outer) result.push_back(compose(index, inner, variables));
  return result;
}

}  // namespace weft::engine
