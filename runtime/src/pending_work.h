#pragma once

#include <engine/signature.h>
#include <runtime/evaluate.h>

#include <mutex>

namespace weft::runtime {

/// Guards the primitive, the inputs and the bookkeeping of every node of a live graph.
std::unique_lock<std::mutex> lock_graphs();

/// A walk over the nodes behind some roots. It is valid only while the lock is held.
class PendingWork {
 public:
  explicit PendingWork(std::span<const engine::NodePtr> roots);

  /// Makes outputs of the nodes that someone else holds and whose work is being done for the second time. Without
  /// this, a loop that reads f(state) but never state would repeat its whole history at each step.
  void keep_repeated_work();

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

  std::vector<Entry> order_;
  std::vector<engine::NodePtr> outputs_;
  std::vector<std::shared_ptr<void>> inputs_;
};

}  // namespace weft::runtime
