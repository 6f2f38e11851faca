// The lazy graph: a few primitives, and the functions that build them.
#pragma once

#include <engine/affine.h>
#include <engine/ops.h>
#include <engine/shape.h>

#include <memory>
#include <variant>
#include <vector>

namespace weft::engine {

/// Elements in memory. The engine never looks behind the handle, whose get() is an address on the tensor's device.
struct Data {
  std::shared_ptr<void> memory;
  std::int64_t offset = 0;
  Strides strides;
  bool operator==(const Data&) const = default;
};

/// Stands for Data in a captured graph: elements of the buffer that each run supplies in `slot`.
struct Input {
  std::size_t slot = 0;
  std::int64_t offset = 0;
  Strides strides;
  bool operator==(const Input&) const = default;
};

/// The same value everywhere.
struct Constant {
  Bits bits = 0;
  bool operator==(const Constant&) const = default;
};

/// 0, 1, 2, ... in int64, along its only axis.
struct Iota {
  bool operator==(const Iota&) const = default;
};

/// Its inputs have its shape.
struct Elementwise {
  Op op = Op::Cast;
  bool operator==(const Elementwise&) const = default;
};

/// result[i] = input[map(i)]: slices, flips, permutations, broadcasts and sliding windows.
struct View {
  IndexMap map;
  bool operator==(const View&) const = default;
};

/// The input's elements in row-major order.
struct Reshape {
  bool operator==(const Reshape&) const = default;
};

/// Element i of a piece lands at starts + steps * i. Steps are positive.
struct Placement {
  PerAxis<std::int64_t> starts;
  PerAxis<std::int64_t> steps;
  bool operator==(const Placement&) const = default;
};

/// Its inputs, laid out in order, later over earlier. Together they cover the result.
struct Piecewise {
  std::vector<Placement> placements;
  bool operator==(const Piecewise&) const = default;
};

/// An inclusive scan. The state has accumulator_dtype(), and each result rounds to the node's dtype.
struct Scan {
  Combiner combiner = Combiner::Sum;
  std::size_t axis = 0;
  bool operator==(const Scan&) const = default;
};

/// Folds each block of the input into one element, in accumulator_dtype(). The rank stays. A block size of 1 keeps
/// an axis, and the axis's own size reduces it. The last block may be short.
struct Reduce {
  Combiner combiner = Combiner::Sum;
  PerAxis<std::int64_t> blocks;
  bool operator==(const Reduce&) const = default;
};

/// Inputs are the source and then int64 indices of the result's shape, all within range.
/// `axes[d]` is the result axis that runs along source axis d, or kIndexed where the next index picks the position.
struct Gather {
  static constexpr int kIndexed = -1;
  std::vector<int> axes;
  bool operator==(const Gather&) const = default;
};

/// Work that a back end does with a library routine. The functions below that build each kind give its meaning.
struct Call {
  enum class Kind : std::uint8_t { Matmul, Argsort, TruePositions, Scatter, ScatterAdd };
  Kind kind = Kind::Matmul;
  std::size_t axis = 0;
  bool descending = false;
  bool operator==(const Call&) const = default;
};

using Primitive =
    std::variant<Data, Input, Constant, Iota, Elementwise, View, Reshape, Piecewise, Scan, Reduce, Gather, Call>;

struct Node;
using NodePtr = std::shared_ptr<Node>;
using NodeList = SmallVector<NodePtr, 2>;

/// Unlike a list in braces, it moves what it can, and so spares the reference counts.
template <class... Nodes>
NodeList node_list(Nodes&&... nodes) {
  NodeList inputs;
  (inputs.emplace_back(std::forward<Nodes>(nodes)), ...);
  return inputs;
}

/// A node's value never changes, but evaluation turns the node into Data and drops its inputs, on any thread.
/// So whoever holds a node of a live graph reads only its dtype and shape. Captured graphs (graph.h) stay as they are.
struct Node {
  template <class Kind>
  Node(DType dtype, const Shape& shape, Kind&& primitive, NodeList&& inputs)
      : dtype(dtype), shape(shape), primitive(std::forward<Kind>(primitive)), inputs(std::move(inputs)) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&primitive);
  }
  [[nodiscard]] std::size_t rank() const { return shape.size(); }

  const DType dtype;
  const Shape shape;
  Primitive primitive;
  NodeList inputs;

  /// Kept by the runtime, under its lock.
  struct Bookkeeping {
    std::uint64_t last_walk = 0;
    std::uint32_t position_in_walk = 0;
    bool was_computed = false;
  } bookkeeping;
};

// The frontend checks the user's arguments; these functions only assert. They return their argument where the result
// would equal it, and a Constant where the result is empty, so no other primitive ever has a size of 0.

NodePtr data(DType dtype, const Shape& shape, Data data);
NodePtr input(DType dtype, const Shape& shape, Input input);
NodePtr constant(DType dtype, const Shape& shape, Bits bits);
NodePtr iota(std::int64_t count);

NodePtr cast(NodePtr x, DType dtype);
NodePtr elementwise(Op op, NodeList inputs);

NodePtr view(NodePtr x, const Shape& shape, IndexMap map);
/// `count` elements from `start`; the step may be negative.
NodePtr slice(NodePtr x, std::size_t axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);
/// Result axis i is axis `order[i]` of x.
NodePtr permute(NodePtr x, const std::vector<std::size_t>& order);
/// Aligns the last axes, as NumPy does.
NodePtr broadcast(NodePtr x, const Shape& shape);
NodePtr reshape(NodePtr x, const Shape& shape);

NodePtr piecewise(DType dtype, const Shape& shape, NodeList pieces, std::vector<Placement> placements);
NodePtr concatenate(const std::vector<NodePtr>& pieces, std::size_t axis);
/// `base` with `piece` written over it.
NodePtr overwrite(NodePtr base, NodePtr piece, Placement placement);

NodePtr scan(Combiner combiner, NodeList inputs, std::size_t axis);
/// Leaves size 1 on each of `axes`.
NodePtr reduce(Combiner combiner, NodePtr x, const std::vector<std::size_t>& axes);
NodePtr reduce_blocks(Combiner combiner, NodePtr x, PerAxis<std::int64_t> blocks);

/// Pass the user's indices through Op::CheckIndex or Op::WrapIndex first, before they are broadcast.
NodePtr gather(NodePtr source, std::vector<int> axes, NodeList indices);

/// [batch..., m, k] times [batch..., k, n], with equal batch sizes, in float32 or float64.
NodePtr matmul(NodePtr a, NodePtr b);
/// The int64 positions of the first `count` elements in a stable sort along the last axis. NaN is the largest value.
NodePtr argsort(NodePtr x, std::int64_t count, bool descending);
/// The int64 positions, rising, of the `count` true elements of a bool vector.
NodePtr true_positions(NodePtr mask, std::int64_t count);
/// A copy of `base` in which element i of `values` replaces, or is added to, the element at i with `index[i]` on
/// `axis`, in rising order along that axis. `index` is int64, within range and of the shape of `values`, which is at
/// most that of `base` on the other axes. Additions round one by one, and are never on bool or half precision.
NodePtr scatter(NodePtr base, std::size_t axis, NodePtr index, NodePtr values, bool add);

/// A word or two for plans and pictures, such as "mul" or "scan sum".
std::string describe(const Node& node);

}  // namespace weft::engine
