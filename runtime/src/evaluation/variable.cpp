#include <runtime/interruption.h>

#include <algorithm>
#include <array>
#include <utility>

#include "evaluation/relief.h"
#include "evaluation/variable_list.h"

namespace weft::runtime {
namespace {

constinit std::array<VariableList, 16> lists;

}  // namespace

VariableList& VariableList::of_this_thread() {
  static constinit std::atomic<std::size_t> threads = 0;
  thread_local VariableList& list = lists[threads++ % lists.size()];
  return list;
}

std::span<VariableList> VariableList::all() { return lists; }

engine::NodePtr VariableList::assign(Variable& variable, engine::NodePtr node) {
  if (node) ++node->names;
  if (variable.node_) --variable.node_->names;
  const std::lock_guard lock(mutex);
  unlink(variable);
  if (node) {
    variable.assigned_at_ = engine::Node::births.load(std::memory_order_relaxed);
    variable.older_ = std::exchange(newest_, &variable);
    if (variable.older_ != nullptr) variable.older_->newer_ = &variable;
  }
  return std::exchange(variable.node_, std::move(node));
}

void VariableList::unlink(Variable& variable) {
  if (newest_ == &variable) newest_ = variable.older_;
  if (variable.older_ != nullptr) variable.older_->newer_ = variable.newer_;
  if (variable.newer_ != nullptr) variable.newer_->older_ = variable.older_;
  variable.older_ = variable.newer_ = nullptr;
}

void VariableList::add_pending(std::vector<engine::NodePtr>& nodes, Device device, std::uint64_t since) {
  const std::lock_guard lock(mutex);
  for (Variable* next = newest_; next != nullptr && next->assigned_at_ >= since;) {
    Variable& variable = *std::exchange(next, next->older_);
    if (variable.node_->inputs.empty()) {
      unlink(variable);
    } else if (variable.device_ == device) {
      nodes.push_back(variable.node_);
    }
  }
}

std::vector<engine::NodePtr> VariableList::all_pending(Device device) {
  std::vector<engine::NodePtr> nodes;
  for (VariableList& list : lists) list.add_pending(nodes, device);
  std::ranges::sort(nodes, {}, [](const engine::NodePtr& node) { return node->birth; });
  return nodes;
}

std::vector<Device> VariableList::devices_in_use() {
  std::vector<Device> devices;
  for (VariableList& list : lists) {
    const std::lock_guard lock(list.mutex);
    for (const Variable* variable = list.newest_; variable != nullptr; variable = variable->older_) {
      if (std::ranges::count(devices, variable->device_) == 0) devices.push_back(variable->device_);
    }
  }
  return devices;
}

Variable::Variable(engine::NodePtr node, Device device) : device_(device), list_(VariableList::of_this_thread()) {
  // First, so that nothing is on the list if it throws.
  relieve_if_due();
  list_.assign(*this, std::move(node));
}

Variable::~Variable() { list_.assign(*this, nullptr); }

void Variable::assign(engine::NodePtr node) {
  const Interruption shield;  // The owner holds its lock, and has recorded the write.
  relieve_if_due();
  list_.assign(*this, std::move(node));
}

}  // namespace weft::runtime
