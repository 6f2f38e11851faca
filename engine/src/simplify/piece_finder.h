#pragma once

#include <engine/node.h>

#include <deque>
#include <unordered_map>

#include "box_index.h"

namespace weft::engine {

/// Finds the piece that a view shows, among all those of a run of writes or appends. Asking them one by one would
/// take a loop that reads and writes one row after another quadratic time.
class PieceFinder {
 public:
  /// Takes a piecewise node, after those under it.
  void add(const NodePtr& node);
  /// Views will not look through this node.
  void remove(const Node& node) { ends_.erase(&node); }

  /// Moves a view of `source` over `box` on to the one piece that it shows, or else to the earliest node of the run
  /// that has all it shows. Tells whether it reached a piece.
  bool look_through(NodePtr& source, IndexMap& map, const Box& box);

 private:
  /// The pieces of some nodes, each of which is the first piece of the next, at its origin.
  struct Run {
    struct Piece {
      NodePtr owner;
      std::size_t position;
    };
    std::vector<Piece> pieces;
    BoxIndex spans;
  };
  /// A node is the first `count` pieces of a run.
  struct End {
    Run* run;
    std::size_t count;
  };

  std::deque<Run> runs_;
  std::unordered_map<const Node*, End> ends_;
};

}  // namespace weft::engine
