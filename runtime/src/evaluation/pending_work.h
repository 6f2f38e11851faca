#pragma once

#include <engine/signature.h>
#include <runtime/evaluate.h>

#include <forward_list>
#include <limits>

#include "evaluation/live_nodes.h"

namespace weft::runtime {

/// A walk over the nodes behind some roots, each after its inputs. It decides nothing; policy.h does. It is valid while
/// the lock on graphs is held and the roots exist, until the next walk.
class PendingWork {
 public:
  /// It leaves out the nodes that were born earlier, and so cannot be run.
  explicit PendingWork(std::uint64_t first_birth = 0);
  /// With the roots as its outputs. If another thread is writing over something that it reads, it waits.
  PendingWork(std::span<const engine::Output> roots, GraphLock& lock);

  /// Adds the work behind a node, unless that passes `most` nodes in all. Then the walk cannot go on.
  bool reach(const engine::NodePtr& root, std::size_t most = std::numeric_limits<std::size_t>::max());
  void add_output(const engine::NodePtr& node);
  void set_strides(std::size_t output, const Strides& strides) { outputs_[output].strides = strides; }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] const engine::NodePtr& operator[](std::size_t position) const { return *entries_[position].node; }
  [[nodiscard]] bool contains(const engine::Node& node) const { return node.bookkeeping.last_walk == walk_; }
  /// How many nodes of this work read it.
  [[nodiscard]] std::uint32_t uses(std::size_t position) const { return entries_[position].uses; }
  [[nodiscard]] bool is_output(std::size_t position) const { return entries_[position].is_output; }
  /// Whether a variable names it, or a node outside this work reads it.
  [[nodiscard]] bool is_wanted(std::size_t position) const;
  [[nodiscard]] const std::vector<engine::Output>& outputs() const { return outputs_; }
  /// Those whose own op can fault.
  [[nodiscard]] std::vector<engine::NodePtr> risky_nodes() const;

  /// Gives the storages their slots, and the constants too, since planning does not depend on them.
  Arguments take_arguments();
  /// These two come after that. Equal signatures stand for equal graphs.
  [[nodiscard]] engine::Signature signature() const;
  [[nodiscard]] engine::Graph graph() const;

 private:
  static constexpr std::size_t kNoSlot = std::numeric_limits<std::size_t>::max();
  struct Entry {
    const engine::NodePtr* node;
    std::uint32_t uses = 0;
    bool is_output = false;
    bool bounds_positions = false;
    std::size_t slot = kNoSlot;
  };

  std::uint64_t walk_;
  std::uint64_t first_birth_;
  SmallVector<Entry, 64> entries_;
  std::vector<engine::Output> outputs_;
  /// Outputs that no root leads to.
  std::forward_list<engine::NodePtr> further_roots_;
};

/// In the walk that is going on.
inline std::size_t position(const engine::NodePtr& node) { return node->bookkeeping.position_in_walk; }

template <class Fact>
using PerNode = SmallVector<Fact, 64>;

inline bool has_several_results(const engine::Node& node) { return !node.results.empty(); }

}  // namespace weft::runtime
