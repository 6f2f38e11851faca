// The record of forward work, from which gradient.h builds the backward pass.
//
// History rides on pointers, not on nodes. A *tracked* NodePtr points to an ordinary node and also owns an Origin,
// which says how that value was made. The builders of node.h give a tracked result if an input is tracked, and keep
// only plain pointers in the graph. So a graph is the same with and without gradients, evaluation erases no history,
// and a pending value keeps none alive.
#pragma once

#include <engine/node.h>

#include <functional>
#include <span>

namespace weft::engine {

struct Origin;
using OriginPtr = std::shared_ptr<Origin>;
struct Rule;

/// A value that an adjoint will read. It counts as a reader, so evaluation stores it if it is costly to compute again.
class Saved {
 public:
  Saved() = default;
  explicit Saved(const NodePtr& node);
  Saved(Saved&& other) noexcept = default;
  Saved& operator=(Saved&& other) noexcept;
  ~Saved() { take(); }

  [[nodiscard]] const NodePtr& node() const { return node_; }
  NodePtr take() noexcept;

 private:
  NodePtr node_;
};

/// How a value was made. Nothing changes it, except that a backward pass may release what it has saved.
struct Origin {
  /// Where gradients end. The engine never looks behind the pointer.
  struct Leaf {
    std::weak_ptr<void> owner;
  };
  /// The first input, if it is tracked, gets the gradient as it is, and the others get zeros.
  struct Copy {};
  /// The results of a rule have origins of their own, each a Result of this one. A rule that was released is null.
  using Kind = std::variant<Leaf, Copy, Primitive, std::shared_ptr<const Rule>>;
  struct Input {
    /// Null if it is not tracked.
    OriginPtr origin;
    Shape shape = {};
    Saved value = {};
  };
  using Inputs = SmallVector<Input, 2>;

  Origin(DType dtype, const Shape& shape, Kind kind, Inputs inputs = {});
  Origin(const Origin&) = delete;
  Origin& operator=(const Origin&) = delete;
  ~Origin();

  /// How many leaves exist. Without one, nothing is tracked.
  static inline std::atomic<std::int64_t> leaves = 0;

  const DType dtype;
  const Shape shape;
  Kind kind;
  Inputs inputs;
  SmallVector<Saved, 1> outputs;
  /// On the clock of Node::birth, and later than that of its inputs.
  const std::uint64_t birth = Node::births.fetch_add(1, std::memory_order_relaxed);
  /// Whether a tensor stands for it already.
  std::atomic<bool> is_claimed = false;
};

/// The one test that work without gradients pays for.
inline bool may_be_tracked() { return Origin::leaves.load(std::memory_order_relaxed) > 0; }

/// Null for a plain pointer.
OriginPtr origin_of(const NodePtr& node);
bool has_origin(const NodePtr& node);
inline bool is_tracked(const NodePtr& node) { return may_be_tracked() && has_origin(node); }
inline bool any_is_tracked(std::span<const NodePtr> nodes) {
  return may_be_tracked() && std::ranges::any_of(nodes, has_origin);
}

/// The same node with this history in place of any other. The origin may be null.
NodePtr tracked(NodePtr node, OriginPtr origin);
inline NodePtr untracked(NodePtr node) {
  return may_be_tracked() ? tracked(std::move(node), nullptr) : std::move(node);
}
NodeList untracked(NodeList nodes);

/// The node's origin, or a copy of it if a tensor has claimed that one. So each tensor has a gradient of its own.
OriginPtr claim_origin(const NodePtr& node);

/// Tracks a plain node as what the primitive makes of the inputs, unless it is no float.
NodePtr recorded(NodePtr node, const Primitive& primitive, std::span<const NodePtr> inputs);
/// Lets the node depend on the inputs too, with a gradient of zero. Then they do not count as unused.
NodePtr with_zero_gradient(NodePtr node, std::span<const NodePtr> inputs);

struct RuleArguments {
  /// One for each output, and null where none has arrived.
  NodeList gradients;
  /// Null where they were not saved.
  NodeList inputs;
  NodeList outputs;
  /// Whether these nodes are tracked, for a further derivative.
  bool is_recorded = false;
};

/// Gives a gradient for each input, of its dtype and shape, or null for zeros.
using CustomRule = std::function<NodeList(const RuleArguments&)>;
enum class Saves : std::uint8_t { Nothing, Inputs, Outputs, InputsAndOutputs };

/// The outputs, with the rule in place of any history that they have.
NodeList with_rule(NodeList outputs, std::span<const NodePtr> inputs, Saves saves, CustomRule rule);

}  // namespace weft::engine
