// Fusion in registers. One walk from the outputs to the inputs meets each node when all its uses are known, and either
// inlines it into the bodies that use it or stores it, which opens a new nest. Storing is always right.
//
//   previous = cumsum(a, 1)                      for batch, for field (the sweep), for column:
//   a = zeros; a[:, 1:] += x * previous[:, :-1]      previous at [batch, field - 1, column], a scan's state
//   table = cumsum(a, 1)                             a at [batch, field, column], a choice of two pieces
#pragma once

#include "fusion/loop_shapes.h"
#include "fusion/uses.h"

namespace weft::engine {

/// At the points of `box`, a value goes to a result of the nest at `destination`. A Dot takes several.
struct Write {
  NodeId result = 0;
  std::vector<UseId> values;
  IndexMap destination;
  Box box;
};

struct BodyDraft {
  /// A sweep may have to start earlier than this.
  std::vector<CellAxis> axes;
  std::vector<Write> writes = {};
  /// Each comes before its operands.
  std::vector<UseId> uses = {};
  Sweep sweep = {};
  /// The loops that may become the sweep.
  std::vector<bool> may_sweep = {};
  /// Those of its scans, and first that of its reduction.
  std::vector<FoldOrder> orders = {};
  std::size_t instructions = 0;
  bool has_slow_work = false;
  bool has_loop = false;
  bool has_narrow_loop = false;

  [[nodiscard]] Box box() const;
};

/// A stored node. A call has no loops and no bodies.
struct NestDraft {
  NodeId node = 0;
  std::string reason;
  std::vector<Loops::Loop> loops = {};
  std::vector<std::size_t> bodies = {};
  bool has_body_per_piece = false;
  /// That of a reduction.
  std::int64_t width = 0;
  /// The node itself, or those of its several results that are read.
  std::vector<NodeId> results = {};
};

struct Inlining {
  std::vector<Use> uses;
  std::vector<BodyDraft> bodies;
  /// Readers before writers.
  std::vector<NestDraft> nests;
};

Inlining inline_nodes(const IndexedGraph& graph, const Target& target);

}  // namespace weft::engine
