// Reading the nodes of live graphs.
#pragma once

#include <engine/node.h>
#include <runtime/storage.h>

#include <mutex>

namespace weft::runtime {

/// Guards the primitive, the inputs and the bookkeeping of every live node. The functions below need it held.
using GraphLock = std::unique_lock<std::mutex>;
GraphLock lock_graphs();

/// The memory that a node shows, if it is Data or a chain of views of Data.
std::optional<engine::Data> shown_memory(const engine::Node& node);
bool is_placeholder(const engine::Node& node);

}  // namespace weft::runtime
