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
  static VariableList& of_this_thread();
  static std::span<VariableList> all();

  /// Returns the node that the variable named before. Null takes it off the list.
  engine::NodePtr assign(Variable& variable, engine::NodePtr node);
  /// Adds the pending nodes on the device that were named since that birth. Drops the variables that it finds
  /// evaluated. Needs the lock on graphs, as does the next.
  void add_pending(std::vector<engine::NodePtr>& nodes, Device device, std::uint64_t since = 0);
  /// Of all the lists, oldest first, so that like rounds of a loop give the same graph.
  static std::vector<engine::NodePtr> all_pending(Device device);
  static std::vector<Device> devices_in_use();

  std::mutex mutex;

 private:
  void unlink(Variable& variable);

  Variable* newest_ = nullptr;
};

}  // namespace weft::runtime
