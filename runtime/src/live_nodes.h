// Reading and changing the nodes of live graphs.
#pragma once

#include <engine/node.h>

#include <mutex>
#include <optional>

namespace weft::runtime {

/// Guards the primitive, the inputs and the bookkeeping of every live node. The functions below need it held.
std::unique_lock<std::mutex> lock_graphs();

struct ShownMemory {
  engine::Data data;
  /// The node at the end of the chain of views.
  const engine::Node* source = nullptr;
};

/// The memory that a node shows, if it is Data or a chain of views of Data.
std::optional<ShownMemory> shown_memory(const engine::Node& node);

/// The old inputs go to `released`, to be freed after unlocking.
void become_data(engine::Node& node, engine::Data data, std::vector<engine::NodePtr>& released);

std::int64_t byte_count(const engine::Node& node);
/// A handle whose get() is the first element.
std::shared_ptr<void> first_element(const engine::Data& data, DType dtype);

}  // namespace weft::runtime
