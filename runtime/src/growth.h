// Buffers with room to spare along one axis. Appending fills the room, and older tensors go on seeing their own,
// shorter part. Only a tensor that is joined to a second time along the same axis gets such a buffer.
#pragma once

#include <engine/node.h>
#include <runtime/backend.h>

#include <optional>

namespace weft::runtime {

/// The one axis along which `larger` exceeds `smaller`, if the others are equal.
std::optional<std::size_t> growth_axis(const Shape& smaller, const Shape& larger);

// These three need the lock on graphs.

/// The memory of a node that has just been computed, with a note if it came from joining.
std::shared_ptr<void> marked_if_joined(const engine::Node& node, std::shared_ptr<void> memory);
bool has_grown_along(const engine::Node& data, std::size_t axis);
/// Takes the room that extends the Data node to `shape`, unless it is too small or another append was first.
bool claim_room(const engine::Node& data, const Shape& shape);

/// A buffer for `shape`, with as much room again.
engine::Data allocate_with_room(DType dtype, const Shape& shape, std::size_t axis, Backend& backend);

}  // namespace weft::runtime
