// An operand as a window on a source: a View on its input, an Input on its buffer, and any other node on itself. The
// windows of a loop's steps differ in their offsets alone, and so are the slices of one larger window.
#pragma once

#include <engine/node.h>

namespace weft::engine::rolling {

/// One for each axis of the source. A buffer has one axis.
using Offsets = PerAxis<std::int64_t>;

/// Equal for windows on the same source. Equal uniform nodes count as one source.
std::uint64_t source_hash(const Node& window);
bool same_source(const Node& a, const Node& b);
/// Whether they would show the same elements, if they had the same source and offsets.
bool same_pattern(const Node& a, const Node& b);
/// The offsets of `to` less those of `from`, which has the same pattern.
Offsets shift_between(const Node& from, const Node& to);
/// Whether `to` has the pattern of `from`, and lies `times` shifts further.
bool is_shifted(const Node& from, const Node& to, const Offsets& shift = {}, std::int64_t times = 0);
inline bool same_window(const Node& a, const Node& b) { return same_source(a, b) && is_shifted(a, b); }

/// A view that leaves no view under it, and is uniform if `x` is.
NodePtr direct_view(const NodePtr& x, const Shape& shape, IndexMap map);
/// `count` windows along a new first axis, each one shift further than the one before.
NodePtr slid(const NodePtr& window, const Offsets& shift, std::int64_t count);

inline std::uint64_t mixed(std::uint64_t hash, std::integral auto number) {
  hash = (hash ^ static_cast<std::uint64_t>(number)) * 0x9e3779b97f4a7c15 + 1;
  return hash ^ hash >> 29;
}
inline std::uint64_t mixed(std::uint64_t hash, const PerAxis<std::int64_t>& numbers) {
  for (const std::int64_t number : numbers) hash = mixed(hash, number);
  return hash;
}

}  // namespace weft::engine::rolling
