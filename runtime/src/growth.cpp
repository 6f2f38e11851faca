#include "growth.h"

namespace weft::runtime {
namespace {

/// Serves as the buffer's deleter, which is where a handle can carry such a note.
struct Growth {
  std::shared_ptr<void> allocation;
  DType dtype;
  std::size_t axis;
  Shape capacity;
  /// Along the axis, how far some tensor has claimed the buffer.
  std::int64_t filled;

  void operator()(void*) { allocation.reset(); }
};

std::shared_ptr<void> with_note(Growth growth) {
  void* const address = growth.allocation.get();
  return {address, std::move(growth)};
}

Growth* growth_of(const engine::Node& data) { return std::get_deleter<Growth>(data.as<engine::Data>()->memory); }

}  // namespace

std::optional<std::size_t> growth_axis(const Shape& smaller, const Shape& larger) {
  if (smaller.size() != larger.size()) return std::nullopt;
  std::optional<std::size_t> found;
  for (std::size_t axis = 0; axis < smaller.size(); ++axis) {
    if (smaller[axis] == larger[axis]) continue;
    if (found || smaller[axis] > larger[axis]) return std::nullopt;
    found = axis;
  }
  return found;
}

std::shared_ptr<void> marked_if_joined(const engine::Node& node, std::shared_ptr<void> memory) {
  if (node.as<engine::Piecewise>() == nullptr) return memory;
  const std::optional<std::size_t> axis = growth_axis(node.inputs[0]->shape, node.shape);
  return axis ? with_note({std::move(memory), node.dtype, *axis, node.shape, node.shape[*axis]}) : memory;
}

bool has_grown_along(const engine::Node& data, std::size_t axis) {
  const Growth* const growth = growth_of(data);
  // A view of the bytes as another dtype shares the handle, and so the note, which is not about it.
  return growth != nullptr && growth->axis == axis && growth->dtype == data.dtype &&
         growth->allocation.get() == data.as<engine::Data>()->memory.get();
}

bool claim_room(const engine::Node& data, const Shape& shape) {
  Growth& growth = *growth_of(data);
  Shape filled = growth.capacity;
  filled[growth.axis] = growth.filled;
  const engine::Data& layout = *data.as<engine::Data>();
  const bool is_the_whole =
      data.shape == filled && layout.offset == 0 && layout.strides == row_major_strides(growth.capacity);
  if (!is_the_whole || shape[growth.axis] > growth.capacity[growth.axis]) return false;
  growth.filled = shape[growth.axis];
  return true;
}

engine::Data allocate_with_room(DType dtype, const Shape& shape, std::size_t axis, Backend& backend) {
  Shape capacity = shape;
  capacity[axis] *= 2;
  std::shared_ptr<void> memory = backend.allocate(checked_mul(element_count(capacity), size_of(dtype)));
  return {with_note({std::move(memory), dtype, axis, capacity, shape[axis]}), 0, row_major_strides(capacity)};
}

}  // namespace weft::runtime
