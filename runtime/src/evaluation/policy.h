// The evaluation policy: which nodes of live graphs are stored, beside those that the user asks for. Whatever it
// chooses, no value changes. What a run stores for its own use alone is the planner's business.
// All of these need the lock on graphs.
#pragma once

#include "evaluation/pending_work.h"

namespace weft::runtime {

/// Pending work may hold this much beyond what eager evaluation would.
constexpr std::int64_t kPendingBudget = 96 << 20;
/// What a pending node holds, counting what it takes to plan it.
constexpr std::int64_t kBytesPerNode = 2048;

/// Nodes without a name that other pending work wants, and that are too large to store together.
struct Surplus {
  std::vector<engine::NodePtr> nodes;
  double bytes = 0;
};

/// Makes outputs of the wanted nodes on which about as much work has been repeated as storing them takes. Without
/// this, a loop that reads f(state) but never state would repeat its whole history at each step. If there is a surplus,
/// it either accepts that some of it is computed again later, or changes nothing and returns it.
Surplus store_repeated_work(PendingWork& work, bool accepts_surplus = true);

/// The named nodes that read the surplus, as far as they are smaller than it. Computing them too uses it up.
/// It ends the walk before.
std::vector<engine::NodePtr> find_consumers(const Surplus& surplus, std::span<const engine::NodePtr> named,
                                            bool may_fault);

struct Burden {
  /// The named nodes that hold far more than their own size, in nodes and in tensors that have lost their names.
  std::vector<engine::NodePtr> nodes;
  double bytes = 0;
  /// By how much they pass the budget. Eager evaluation has held the largest of those tensors too, so that does not
  /// count, and one large input never breaks up its chain.
  double excess = 0;
  /// Of all the pending ops.
  std::uint64_t oldest_birth = std::numeric_limits<std::uint64_t>::max();
};

Burden find_burden(const PendingWork& work);

/// The work that depends on no placeholder, such as the cast of a weight, and that is too costly to redo in each run.
std::vector<engine::NodePtr> find_known_work(const PendingWork& work);

/// Makes store_repeated_work store what is wanted at or above the node the first time, as it does for a library call.
void never_repeat(engine::Node& node);

/// A span of the clock of Node::birth.
struct Births {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

/// Of the nodes that a training step has named, those that later steps go on from. What was built from the work of its
/// backward pass, after that, are parameters and an optimiser's state. What is no larger may be a running statistic.
std::vector<engine::NodePtr> find_step_results(std::span<const engine::NodePtr> named, Births backward);

/// A node that is an evaluated tensor with a few small pieces over it or after it.
struct SmallWrite {
  StoragePtr storage;
  /// That of the tensor, which no older node can read.
  std::uint64_t base_birth = 0;
  /// The node's, if it is computed there. Empty if it has outgrown the storage.
  Strides strides;
  /// Along which it is longer than that tensor, if it is.
  std::optional<std::size_t> growth_axis = {};
  bool overwrites = false;
};

std::optional<SmallWrite> as_small_write(const engine::Node& node);
/// Those that are outputs or wanted, each after its inputs.
std::vector<engine::NodePtr> find_small_writes(const PendingWork& work);

/// Whether nothing could see the storage's elements once the work is done. To that end it makes outputs of the small
/// wanted nodes that are computed from them.
bool gives_up(PendingWork& work, const StoragePtr& storage);

/// The small nodes through which the named ones read the write's storage, other than through `top`, the write itself.
/// Empty if evaluating them would not do. It ends the walk before.
std::vector<engine::NodePtr> find_small_readers(std::span<const engine::NodePtr> named, const SmallWrite& write,
                                                const engine::Node& top);

/// The note that a new buffer for this node gets, so that a second append along the same axis makes room for more.
std::optional<Storage::Room> room_of_join(const engine::Node& node);

}  // namespace weft::runtime
