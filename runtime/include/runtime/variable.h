#pragma once

#include <engine/node.h>
#include <weft/device.h>

namespace weft::runtime {

class VariableList;

/// The name of a value, which a tensor and its views share. Naming a node says that its value may be asked for, so the
/// evaluation policy may store it. Holding a node in any other way keeps its value, and changes nothing that is stored.
/// Both ways to name a node may evaluate pending work, of any variable, if that holds too much.
class Variable {
 public:
  Variable(engine::NodePtr node, Device device);
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable();

  /// The owner keeps these two from running at once.
  [[nodiscard]] const engine::NodePtr& node() const { return node_; }
  void assign(engine::NodePtr node);

 private:
  friend class VariableList;

  engine::NodePtr node_;
  const Device device_;
  VariableList& list_;
  /// How many nodes had been built when it got its node.
  std::uint64_t assigned_at_ = 0;
  Variable* newer_ = nullptr;
  Variable* older_ = nullptr;
};

/// While one exists, its thread evaluates only what it is asked to. For work that is built to be captured whole.
class KeepPending {
 public:
  KeepPending();
  KeepPending(const KeepPending&) = delete;
  KeepPending& operator=(const KeepPending&) = delete;
  ~KeepPending();
};

}  // namespace weft::runtime
