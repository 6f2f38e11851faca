// Questions about reading a node at map(i), for the points i of a box.
#pragma once

#include <engine/node.h>

#include <optional>

namespace weft::engine {

/// The box without the points at which an index of one variable, or of none, falls outside the shape. Indices of
/// several variables cannot narrow a box.
Box clip(Box box, const IndexMap& map, const Shape& shape);
/// The smallest box that holds both.
Box box_hull(Box a, const Box& b);
bool stays_inside(const Box& box, const IndexMap& map, const Shape& shape);

/// The smallest box that holds all the indices.
Box ranges(const IndexMap& map, const Box& box);

/// If a view of `shape` shows all of its source, and only reorders axes: the map from the source's indices to its own.
std::optional<IndexMap> inverse_of(const IndexMap& map, const Shape& shape, const Shape& source);

/// The row-major position of the element.
Affine flat_index(const IndexMap& map, const Shape& shape);
/// The inverse of flat_index, where it needs no division.
std::optional<IndexMap> unflatten(Affine flat, const Box& box, const Shape& shape);

/// index = high * modulus + low, with 0 <= low < modulus over the box.
struct Digits {
  Affine high;
  Affine low;
};
/// A factor that lies within `skew` of a multiple of the modulus moves both digits, along a diagonal.
std::optional<Digits> split_digits(const Affine& index, const Box& box, std::int64_t modulus, std::int64_t skew = 0);

/// How the points meet one piece of a piecewise node.
struct PieceHit {
  enum class Kind : std::uint8_t {
    Misses,
    Inside,
    Partly,
    Irregular,  // Which points hit it depends on a remainder.
  };
  Kind kind = Kind::Misses;
  /// For Inside and Partly: the index into the piece.
  IndexMap map = {};
};
PieceHit hit_piece(const Box& box, const IndexMap& map, const Placement& at, const Shape& piece_shape);

/// From an index into a piece to the index into the whole.
IndexMap placement_map(const Placement& at);
/// The smallest box of the whole that holds the piece.
Box span_of(const Placement& at, const Shape& piece_shape);

}  // namespace weft::engine
