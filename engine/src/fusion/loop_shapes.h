// Chooses the loops of a nest so that what is inlined into it needs no division and no remainder.
//
//   table[:, 0::2] = a; table[:, 1::2] = b     for i, for j: two copies of the body, at [i, 2j] and [i, 2j + 1]
//   (x.t() + y).flatten()                      for i, for j: at [i * columns + j]
//   points * scale[:, None], of shape [n, 3]   for i: three copies, at [i, 0], [i, 1] and [i, 2]
#pragma once

#include <engine/indexed_graph.h>
#include <engine/plan.h>

namespace weft::engine {

/// What the nodes behind a node would like of the loops over it.
struct LoopHints {
  struct Axis {
    /// The lengths of the runs that reshapes joined into this axis, rising, each a multiple of the one before.
    std::vector<std::int64_t> runs;
    /// The step of strided pieces along it.
    std::int64_t period = 1;
  };
  /// One for each axis, or none.
  std::vector<Axis> axes;
  /// Something treats the last axis apart from the one before it, so they cannot be walked as one.
  bool is_ragged = false;

  /// Unless it does not divide the axis, or does not agree with the other runs.
  void add_run(const Shape& shape, std::size_t axis, std::int64_t run);
  /// Whether the loops that it wants for an axis are several, with none unrolled, and take `width` positions at a time.
  [[nodiscard]] bool splits_into_groups(std::size_t axis, std::int64_t width) const;
};

/// The last two axes that are longer than 1, as (outer, inner).
std::optional<std::pair<std::size_t, std::size_t>> last_two_axes(const Shape& shape);

/// `is_stored` tells which nodes will be read from memory in any case.
std::vector<LoopHints> find_loop_hints(const IndexedGraph& graph, const std::vector<bool>& is_stored);

struct Loops {
  struct Loop {
    std::int64_t extent = 1;
    /// The tensor's axis that it walks, or kNoAxis for the one loop of a single point, and by how much a step moves.
    std::size_t axis = kNoAxis;
    std::int64_t step = 1;
  };
  std::vector<Loop> loops;
  /// The index into the tensor for each unrolled copy of the body. One may run past the end in the last step.
  std::vector<IndexMap> copies;

  [[nodiscard]] Box box() const;
};

/// Each axis that `keep_whole` marks gets exactly one loop, unless its size is 1.
Loops choose_loops(const Shape& shape, const LoopHints& hints, const std::vector<bool>& keep_whole,
                   const Target& target);

}  // namespace weft::engine
