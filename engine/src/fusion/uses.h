// What fusion in registers works on: nodes as they are used inside loop bodies.
#pragma once

#include <engine/indexed_graph.h>
#include <engine/layout.h>
#include <engine/plan.h>

namespace weft::engine {

using UseId = std::size_t;

/// A buffer that a kernel reads or writes: an input slot, or the result of a stored node.
struct BufferId {
  bool is_input = false;
  std::size_t index = 0;
  auto operator<=>(const BufferId&) const = default;
};

struct BufferView {
  BufferId buffer;
  Layout layout;
};

/// A node's value at map(i), for the points i of one body.
struct Use {
  enum class Kind : std::uint8_t {
    Computed,  // From `operands`.
    Loaded,    // From the node's own buffer.
    Reshaped,  // From the buffer of the reshape's input.
    Follows,   // The value that operands[0], a use of the same node, had `lag` steps ago.
    Unneeded,
  };
  NodeId node = 0;
  std::size_t body = 0;
  IndexMap map;
  /// The value has to be right here, wherever map(i) is inside the node. Elsewhere it may be anything.
  /// One box for all readers, rather than a condition for each, is what keeps the code linear.
  Box needed;

  Kind kind = Kind::Computed;
  std::vector<UseId> operands = {};
  std::int64_t lag = 0;
  /// That of a scan.
  std::int64_t width = 0;
};

/// The loop along which a body carries state.
struct Sweep {
  std::size_t loop = kNoAxis;
  std::int64_t direction = 1;

  [[nodiscard]] bool exists() const { return loop != kNoAxis; }
  bool operator==(const Sweep&) const = default;
};

/// How a fold walks a loop of its body.
struct FoldOrder {
  Sweep along;
  std::int64_t width = 0;
  /// Where on the loop its first term lies.
  std::int64_t start = 0;

  /// Whether one body can keep both orders. Its lanes run along one loop, and hold the same group of each fold.
  [[nodiscard]] bool agrees_with(const FoldOrder& other) const {
    if (along.loop != other.along.loop) return width <= 1 || other.width <= 1;
    if (along != other.along) return false;
    return width == 0 || other.width == 0 || (width == other.width && (start - other.start) % width == 0);
  }
};

}  // namespace weft::engine
