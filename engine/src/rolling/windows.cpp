#include "rolling/windows.h"

#include <engine/region.h>
#include <engine/traits.h>

#include <algorithm>

namespace weft::engine::rolling {
namespace {

const Node* under(const Node& window) { return window.as<View>() != nullptr ? window.inputs[0].get() : &window; }

}  // namespace

std::uint64_t source_hash(const Node& window) {
  if (const auto* buffer = window.as<Input>()) return mixed(1, buffer->slot);
  if (const auto* supplied = window.as<Scalar>()) return mixed(2, supplied->slot);
  if (const auto* value = window.as<Constant>()) return mixed(3, value->bits);
  return mixed(4, reinterpret_cast<std::uintptr_t>(under(window)));
}

bool same_source(const Node& a, const Node& b) {
  if (const auto* buffer = a.as<Input>()) return b.as<Input>() != nullptr && b.as<Input>()->slot == buffer->slot;
  return is_uniform(a) ? a.primitive == b.primitive : under(a) == under(b);
}

bool same_pattern(const Node& a, const Node& b) {
  if (a.dtype != b.dtype || a.shape != b.shape) return false;
  if (const auto* buffer = a.as<Input>()) {
    return b.as<Input>() != nullptr && same_strides(a.shape, buffer->strides, b.as<Input>()->strides);
  }
  if (const auto* view = a.as<View>()) {
    return b.as<View>() != nullptr && under(a)->shape == under(b)->shape &&
           std::ranges::equal(view->map, b.as<View>()->map, {}, &Affine::factors, &Affine::factors);
  }
  return b.as<Input>() == nullptr && b.as<View>() == nullptr;
}

Offsets shift_between(const Node& from, const Node& to) {
  Offsets shift;
  if (const auto* buffer = from.as<Input>()) shift.push_back(to.as<Input>()->offset - buffer->offset);
  if (const auto* view = from.as<View>()) {
    for (std::size_t axis = 0; axis < view->map.size(); ++axis) {
      shift.push_back(to.as<View>()->map[axis].offset - view->map[axis].offset);
    }
  }
  return shift;
}

bool is_shifted(const Node& from, const Node& to, const Offsets& shift, std::int64_t times) {
  if (!same_pattern(from, to)) return false;
  const Offsets actual = shift_between(from, to);
  for (std::size_t axis = 0; axis < actual.size(); ++axis) {
    if (actual[axis] != (shift.empty() ? 0 : shift[axis] * times)) return false;
  }
  return true;
}

NodePtr direct_view(const NodePtr& x, const Shape& shape, IndexMap map) {
  if (is_uniform(*x)) return resized(*x, shape);
  const auto* inner = x->as<View>();
  if (inner == nullptr) return view(x, shape, std::move(map));
  return view(x->inputs[0], shape, compose(inner->map, map, shape.size()));
}

NodePtr slid(const NodePtr& window, const Offsets& shift, std::int64_t count) {
  const auto step_along = [&](std::size_t axis) { return shift.empty() ? 0 : shift[axis]; };
  Shape shape = window->shape;
  shape.insert(shape.begin(), count);
  if (const auto* buffer = window->as<Input>()) {
    Input larger = *buffer;
    larger.strides.insert(larger.strides.begin(), step_along(0));
    return input(window->dtype, shape, std::move(larger));
  }
  const auto* view = window->as<View>();
  IndexMap map = view != nullptr ? view->map : identity_map(window->rank());
  for (std::size_t axis = 0; axis < map.size(); ++axis) {
    map[axis].factors.insert(map[axis].factors.begin(), step_along(axis));
  }
  return direct_view(view != nullptr ? window->inputs[0] : window, shape, std::move(map));
}

}  // namespace weft::engine::rolling
