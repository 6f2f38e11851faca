#pragma once

#include <runtime/variable.h>

#include <mutex>
#include <span>
#include <vector>

namespace weft::runtime {

/// The variables that may name pending work, the last assigned first. There are several lists, so that threads which
/// build ops seldom wait for each other. Whoever needs the lock on graphs too takes that first.
class alignas(64) VariableList {
 public:
  struct Named {
    engine::NodePtr node;
    Device device;
  };

  static VariableList& of_this_thread();
  static std::span<VariableList> all();

  /// Returns the node that the variable named before. Null takes it off the list.
  engine::NodePtr assign(Variable& variable, engine::NodePtr node);
  /// Up to `most` of the pending nodes. Drops the variables that it finds evaluated. Needs the lock on graphs.
  std::vector<Named> pending(std::size_t most);

  std::mutex mutex;

 private:
  void unlink(Variable& variable);

  Variable* newest_ = nullptr;
};

}  // namespace weft::runtime
