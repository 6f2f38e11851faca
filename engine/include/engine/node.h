// The lazy graph: a few primitives, and the functions that build them.
#pragma once

#include <engine/affine.h>
#include <engine/ops.h>
#include <engine/shape.h>

#include <atomic>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

namespace weft::runtime {
class Storage;
}

namespace weft::engine {

/// Elements in memory. Only live graphs have them, and the engine never looks behind the pointer.
struct Data {
  std::shared_ptr<runtime::Storage> storage;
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

/// Stands for a Constant in a captured graph: the bits that each run supplies in `slot`.
struct Scalar {
  std::size_t slot = 0;
  bool operator==(const Scalar&) const = default;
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

inline Placement at_origin(std::size_t rank) {
  return {PerAxis<std::int64_t>(rank, 0), PerAxis<std::int64_t>(rank, 1)};
}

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

/// [batch..., m, k] times [batch..., k, n], with equal batch sizes, in float32 or float64.
struct Matmul {
  /// A half precision in which both factors are exact. A pass may give them that dtype, and the result stays float32.
  std::optional<DType> narrow = std::nullopt;
  bool operator==(const Matmul&) const = default;
};

/// The first `count` elements in a stable sort along the last axis. NaN is the largest value.
struct Sort {
  /// Its results: where the elements were, in int64, and the elements.
  static constexpr std::size_t kPositions = 0;
  static constexpr std::size_t kValues = 1;
  std::int64_t count = 0;
  bool descending = false;
  bool operator==(const Sort&) const = default;
};

/// The int64 positions, rising, of the true elements of a bool vector.
struct TruePositions {
  bool operator==(const TruePositions&) const = default;
};

/// Inputs are (base, index, values). A copy of the base in which element i of the values replaces the element at i
/// with `index[i]` on `axis`, in rising order along that axis. The index is int64, within range and of the values'
/// shape, which is at most the base's on the other axes.
struct Scatter {
  std::size_t axis = 0;
  /// Add, Mul, Min or Max: the element becomes op(value, element), and rounds each time. Never on bool or half
  /// precision.
  std::optional<Op> op = std::nullopt;
  /// It is a row-major output whose buffer holds the base already.
  bool is_in_place = false;
  bool operator==(const Scatter&) const = default;
};

/// The discrete Fourier transform of each row, unscaled, in float32 or float64. A row's result depends on that row
/// alone. A real row is [length], a complex one [length, 2], and half a spectrum [length / 2 + 1, 2]. Passes may add a
/// second input of the first one's shape. The rows are then those of the product of the two.
struct Fourier {
  enum class Kind : std::uint8_t {
    Forward,   // Complex to complex, with exp(-2 pi i j k / length).
    Backward,  // The same with the opposite sign.
    FromReal,  // Forward, from a real row to half a spectrum.
    ToReal,    // Backward, from half a spectrum. It ignores the imaginary parts that a real row's spectrum lacks.
  };
  Kind kind = Kind::Forward;
  std::int64_t length = 1;

  [[nodiscard]] bool is_complex() const { return kind == Kind::Forward || kind == Kind::Backward; }
  [[nodiscard]] Shape input_row() const { return kind == Kind::FromReal ? Shape{length} : spectrum(); }
  [[nodiscard]] Shape output_row() const { return kind == Kind::ToReal ? Shape{length} : spectrum(); }
  [[nodiscard]] Shape spectrum() const { return {is_complex() ? length : length / 2 + 1, 2}; }
  bool operator==(const Fourier&) const = default;
};

/// Work that a back end does with a library routine.
using Call = std::variant<Matmul, Sort, TruePositions, Scatter, Fourier>;

struct LoopBody;

/// Runs a body (loop.h) once for each step. A step reads the states that the one before left, and its own slice of each
/// sequence. The results are the last states, and then the outputs of all steps. A reversed loop begins with the last
/// slices, and its outputs keep their places.
struct Loop {
  std::shared_ptr<const LoopBody> body;
  /// At least one.
  std::int64_t steps = 1;
  bool is_reversed = false;
  bool operator==(const Loop& other) const;
};

/// In a loop's body: what one step sees of the loop's input in `slot`.
struct StandIn {
  std::size_t slot = 0;
  bool operator==(const StandIn&) const = default;
};

/// One result of its input, a node that has several. Such a node has no elements of its own, and no other readers.
struct Result {
  std::size_t index = 0;
  bool operator==(const Result&) const = default;
};

using Primitive = std::variant<Data, Input, Constant, Scalar, Iota, Elementwise, View, Reshape, Piecewise, Scan, Reduce,
                               Gather, Call, Loop, StandIn, Result>;

/// For std::visit, which then refuses to compile where a kind has no case.
template <class... Functions>
struct Cases : Functions... {
  using Functions::operator()...;
};
template <class... Functions>
Cases(Functions...) -> Cases<Functions...>;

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
      : dtype(dtype), shape(shape), primitive(std::forward<Kind>(primitive)), inputs(std::move(inputs)) {
    for (const NodePtr& input : this->inputs) ++input->readers;
  }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  /// Takes a primitive, or a kind of Call.
  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    if constexpr (std::is_constructible_v<Call, Kind> && !std::is_same_v<Kind, Call>) {
      return std::get_if<Kind>(std::get_if<Call>(&primitive));
    } else {
      return std::get_if<Kind>(&primitive);
    }
  }
  [[nodiscard]] std::size_t rank() const { return shape.size(); }
  [[nodiscard]] std::int64_t bytes() const { return checked_mul(element_count(shape), size_of(dtype)); }

  /// Returns the old inputs.
  NodeList become(Data data);

  /// A node counts as one, and a wide join as one for each piece, since it takes as much to plan.
  static std::int64_t weight(const NodeList& inputs) { return inputs.size() > 3 ? std::ssize(inputs) : 1; }
  /// The weight of all the nodes that the process has built.
  static inline std::atomic<std::uint64_t> births = 0;

  const DType dtype;
  const Shape shape;
  Primitive primitive;
  NodeList inputs;
  /// Work that runs in this order needs no more memory than it would have needed eagerly.
  std::uint64_t birth = births.fetch_add(static_cast<std::uint64_t>(weight(inputs)), std::memory_order_relaxed);

  /// Who wants its value: the variables that name it, and the nodes that read it. A bare pointer is neither.
  std::atomic<std::uint32_t> names = 0;
  std::atomic<std::uint32_t> readers = 0;
  /// For a node with several results: the nodes that were built for them.
  std::vector<std::weak_ptr<Node>> results;

  /// Kept by the runtime, under its lock.
  struct Bookkeeping {
    std::uint64_t last_walk = 0;
    std::size_t position_in_walk = 0;
    /// What has been spent on computing it without storing it, in elements.
    double spent = 0;
  } bookkeeping;
};

/// The same node, of the same birth, on other inputs of the same dtypes and shapes.
NodePtr with_inputs(const Node& node, NodeList inputs);

// The frontend checks the user's arguments; these functions only assert. They return their argument where the result
// would equal it, and a Constant where the result is empty, so no other primitive ever has a size of 0.

NodePtr data(DType dtype, const Shape& shape, Data data);
NodePtr input(DType dtype, const Shape& shape, Input input);
NodePtr constant(DType dtype, const Shape& shape, Bits bits);
NodePtr scalar(DType dtype, const Shape& shape, std::size_t slot);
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

NodePtr matmul(NodePtr a, NodePtr b, std::optional<DType> narrow = std::nullopt);
/// One node for each result.
NodeList sort(NodePtr x, std::int64_t count, bool descending);
inline NodePtr argsort(NodePtr x, std::int64_t count, bool descending) {
  return sort(std::move(x), count, descending)[Sort::kPositions];
}
/// `count` is the number of true elements.
NodePtr true_positions(NodePtr mask, std::int64_t count);
NodePtr scatter(NodePtr base, std::size_t axis, NodePtr index, NodePtr values, std::optional<Op> op = std::nullopt);
NodePtr fourier(Fourier transform, NodeList factors);

struct TensorType {
  DType dtype = DType::Bool;
  Shape shape;
};
/// One node for each result of a primitive that has several.
NodeList with_results(Primitive primitive, NodeList inputs);
/// Empty, unless the node has several results.
std::vector<TensorType> result_types(const Node& node);

}  // namespace weft::engine
