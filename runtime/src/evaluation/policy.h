// The evaluation policy: which nodes of live graphs are stored, beside those that the user asks for. Whatever it
// chooses, no value changes. What a run stores for its own use alone is the planner's business.
// All of these need the lock on graphs.
#pragma once

#include "evaluation/pending_work.h"

namespace weft::runtime {

/// Makes outputs of the wanted nodes on which about as much work has been repeated as storing them takes. Without
/// this, a loop that reads f(state) but never state would repeat its whole history at each step.
void store_repeated_work(PendingWork& work);

/// Pending work may hold this much beyond what eager evaluation would.
constexpr std::int64_t kPendingBudget = 96 << 20;
/// What a pending node holds, counting what it takes to plan it.
constexpr std::int64_t kBytesPerNode = 2048;

struct Burden {
  /// The named nodes that hold far more than their own size, in nodes and in tensors that have lost their names.
  std::vector<engine::NodePtr> nodes;
  double bytes = 0;
  /// Eager evaluation has held the largest of those tensors too, so one large input never breaks up its chain.
  bool is_over_budget = false;
};

Burden find_burden(const PendingWork& work);

/// The work that depends on no placeholder, such as the cast of a weight, and that is too costly to redo in each run.
std::vector<engine::NodePtr> find_known_work(const PendingWork& work);

/// A node that is an evaluated tensor with a few small pieces over it or after it.
struct SmallWrite {
  StoragePtr storage;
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

/// Those of the candidates that read the storage other than through `write`, and that cost less than copying it.
std::vector<engine::NodePtr> find_small_readers(std::span<const engine::NodePtr> candidates, const Storage& storage,
                                                const engine::Node& write);

/// The note that a new buffer for this node gets, so that a second append along the same axis makes room for more.
std::optional<Storage::Room> room_of_join(const engine::Node& node);

}  // namespace weft::runtime
