#pragma once

#include <engine/signature.h>
#include <runtime/evaluate.h>

#include "live_nodes.h"

namespace weft::runtime {

/// A walk over the nodes behind some roots. It is valid while the lock on graphs is held, until the next walk.
class PendingWork {
 public:
  explicit PendingWork(std::span<const engine::NodePtr> roots);

  /// Makes outputs of the nodes that someone else holds and whose work is being done for the second time. Without
  /// this, a loop that reads f(state) but never state would repeat its whole history at each step.
  void keep_repeated_work() { keep(false); }
  /// The same for all the work that someone else holds.
  void keep_shared_work() { keep(true); }

  /// Whether it is an output, or something outside this work holds it.
  [[nodiscard]] bool is_named(const engine::NodePtr& node) const;
  /// The named nodes that may be writes or appends, each after its inputs.
  [[nodiscard]] std::vector<const engine::NodePtr*> named_joins() const;

  [[nodiscard]] const std::vector<engine::NodePtr>& outputs() const { return outputs_; }
  [[nodiscard]] const std::vector<std::shared_ptr<void>>& inputs() const { return inputs_; }
  /// Equal signatures stand for equal graphs.
  [[nodiscard]] engine::Signature signature() const;
  [[nodiscard]] engine::Graph graph() const;

 private:
  struct Entry {
    const engine::NodePtr* node;
    std::int64_t uses = 0;
    std::size_t slot = 0;
    bool is_output = false;
  };

  void walk_from(const engine::NodePtr& root, std::uint64_t walk);
  void assign_slots();
  void keep(bool at_first_sight);

  SmallVector<Entry, 64> order_;
  std::vector<engine::NodePtr> outputs_;
  std::vector<std::shared_ptr<void>> inputs_;
};

}  // namespace weft::runtime
