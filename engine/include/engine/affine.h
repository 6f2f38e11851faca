#pragma once

#include <weft/dtype.h>

#include <compare>
#include <cstdint>
#include <vector>

namespace weft::engine {

/// The integers from `begin` up to, but not including, `end`.
struct Interval {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t size() const { return end - begin; }
  [[nodiscard]] bool empty() const { return end <= begin; }
  [[nodiscard]] bool contains(Interval other) const { return begin <= other.begin && other.end <= end; }
  bool operator==(const Interval&) const = default;
};
using Box = PerAxis<Interval>;

Interval intersect(Interval a, Interval b);
/// The smallest interval that holds both.
Interval hull(Interval a, Interval b);
bool meet(const Box& a, const Box& b);
std::int64_t volume(const Box& box);
Box whole_box(const Shape& extents);

/// offset + factors[0] * i0 + factors[1] * i1 + ...
struct Affine {
  std::int64_t offset = 0;
  PerAxis<std::int64_t> factors;

  static Affine constant(std::int64_t value, std::size_t variables);
  static Affine variable(std::size_t which, std::size_t variables);

  void add(const Affine& other, std::int64_t times);
  [[nodiscard]] std::size_t variables_used() const;
  /// The first variable with a factor other than 0, or the number of variables.
  [[nodiscard]] std::size_t first_variable() const;
  /// The hull of its values over a box that is not empty.
  [[nodiscard]] Interval range(const Box& box) const;
  auto operator<=>(const Affine&) const = default;
};

/// One index for each axis of a tensor, as a function of the same variables.
using IndexMap = std::vector<Affine>;

IndexMap identity_map(std::size_t rank);
/// Substitutes `inner`, a function of `variables` variables, for the variables of `outer`.
Affine compose(const Affine& outer, const IndexMap& inner, std::size_t variables);
IndexMap compose(const IndexMap& outer, const IndexMap& inner, std::size_t variables);

}  // namespace weft::engine
