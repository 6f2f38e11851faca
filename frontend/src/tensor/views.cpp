#include "tensor/views.h"

#include <frontend/errors.h>
#include <runtime/evaluate.h>

#include <algorithm>

#include "gradient/lineage.h"
#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/strides.h"
#include "tensor/tracing.h"

namespace weft {
namespace frontend {
namespace {

using Kind = ViewStep::Kind;

Tensor with_step(const Tensor& x, Geometry&& geometry, ViewStep&& step) {
  const TensorImpl& source = impl_of(x);
  auto impl = std::make_shared<TensorImpl>(std::move(geometry), source.device, source.base, source.steps);
  const std::optional<ViewStep> own = source.base->has_history ? std::optional(step) : std::nullopt;
  append_step(impl->steps, std::move(step));
  if (own) inherit_history(*impl, source, *own);
  return Access::wrap(std::move(impl));
}

/// The engine cannot take the bits of a value, so this evaluates it.
NodePtr reinterpret(const NodePtr& node, DType dtype, const Shape& shape, Device device) {
  if (element_count(shape) == 0) return engine::constant(dtype, shape, 0);
  if (dtype == DType::Bool) return engine::cast(reinterpret(node, DType::UInt8, shape, device), dtype);
  // A small part is copied here, and so keeps no large buffer alive.
  runtime::evaluate(node, device);
  return runtime::adopt(dtype, shape, runtime::row_major_memory(node, device), runtime::Storage::Access::Borrowed);
}

/// `source` with `value` written over the view, if the view is a strided box of it, up to the order of its axes.
NodePtr overwritten(const NodePtr& source, const ViewStep& step, const NodePtr& value) {
  ViewAxes axes(source->rank());
  engine::Placement placement{Shape(source->rank(), 0), Shape(source->rank(), 1)};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const engine::Affine& index = step.map[axis];
    if (index.variables_used() > 1) return nullptr;
    placement.starts[axis] = index.offset;
    const std::size_t variable = index.first_variable();
    if (variable == step.shape.size()) continue;
    const auto walks_too = [&](const ViewAxis& other) { return other.step != 0 && other.source == variable; };
    if (std::ranges::any_of(axes, walks_too)) return nullptr;
    placement.steps[axis] = index.factors[variable];
    axes[axis] = {step.shape[variable], variable, 1};
  }
  if (element_count(shape_of(axes)) != element_count(step.shape)) return nullptr;
  const bool is_in_order = std::ranges::is_sorted(axes, {}, &ViewAxis::source) && shape_of(axes) == step.shape;
  return engine::overwrite(source, is_in_order ? value : NodePtr(view_node(value, axes)), std::move(placement));
}

/// The same for any steps: the view of the elements' own numbers says where each value goes.
NodePtr scattered(const NodePtr& source, std::span<const ViewStep> steps, const NodePtr& value, Device device) {
  const Shape flat{element_count(source->shape)};
  const Shape written{element_count(value->shape)};
  const Expr numbers = read_through(reshaped(engine::iota(flat[0]), source->shape), steps, device);
  return reshaped(engine::scatter(reshaped(source, flat), 0, reshaped(numbers, written), reshaped(value, written)),
                  source->shape);
}

NodePtr present_value(const TensorImpl& impl) {
  Base& base = *impl.base;
  std::unique_lock lock(base.mutex);
  if (base.part && base.view_of_part.lock().get() == &impl) return base.part;
  NodePtr whole = base.value.node();
  lock.unlock();
  return read_through(std::move(whole), impl.steps, impl.device);
}

bool same_view(const Tensor& a, const Tensor& b) {
  return share_history(impl_of(a), impl_of(b)) && a.dtype() == b.dtype() && impl_of(a).steps == impl_of(b).steps;
}

}  // namespace

Tensor view_of(const Tensor& x, const ViewAxes& axes, PerAxis<std::int64_t> starts, std::optional<std::size_t> across) {
  const Geometry& from = impl_of(x).geometry;
  starts.resize(from.shape.size());
  Geometry geometry{from.dtype, shape_of(axes), Strides(axes.size()), from.offset};
  check_shape("view", geometry.shape);
  for (std::size_t axis = 0; axis < starts.size(); ++axis) geometry.offset += starts[axis] * from.strides[axis];
  std::int64_t inner_extent = 1;
  for (std::size_t axis = axes.size(); axis-- > 0;) {
    const auto& [size, source, step] = axes[axis];
    // A step that is never taken may be of any size, and could overflow.
    const std::int64_t stride = step == 0 ? 0 : (size > 1 ? step : 1) * from.strides[source];
    geometry.strides[axis] = step == 0 && size == 1 ? inner_extent : stride;
    inner_extent = size * geometry.strides[axis];
  }

  ViewStep step{Kind::Map, storage_dtype(from.dtype), storage_shape(geometry.shape, from.dtype)};
  if (is_complex(from.dtype)) {
    ViewAxes with_parts = axes;
    with_parts.push_back({2, starts.size(), 1});
    starts.push_back(0);
    step.map = map_of(with_parts, starts);
  } else {
    step.map = map_of(axes, starts);
  }
  if (across) {
    geometry.strides.back() += from.strides[*across];
    if (axes.back().size > 1) step.map[*across].factors[axes.size() - 1] = 1;
  }
  return with_step(x, std::move(geometry), std::move(step));
}

Tensor with_axis_moved(const Tensor& x, std::size_t from, std::size_t to) {
  ViewAxes axes = whole_axes(x.shape());
  const ViewAxis moved = axes[from];
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, moved);
  return view_of(x, axes);
}

Tensor alias_of(const Tensor& x, Geometry geometry) {
  const Shape from = storage_shape(x.shape(), x.dtype());
  ViewStep step{Kind::Reshape, storage_dtype(geometry.dtype), storage_shape(geometry.shape, geometry.dtype)};
  if (step.dtype != storage_dtype(x.dtype())) {
    step.kind = Kind::Reinterpret;
  } else if (const std::optional<ViewAxes> axes = regrouping(from, step.shape)) {
    step.kind = Kind::Map;
    step.map = map_of(*axes, Shape(from.size(), 0));
  }
  return with_step(x, std::move(geometry), std::move(step));
}

SliceRange slice_range(const char* op, std::int64_t size, std::optional<std::int64_t> start,
                       std::optional<std::int64_t> end, std::int64_t step) {
  if (step <= 0) fail("{}: a slice's step must be positive, but is {}; flip reverses a dim", op, step);
  const auto clamped = [&](std::int64_t bound) {
    return std::clamp<std::int64_t>(bound < 0 ? bound + size : bound, 0, size);
  };
  const std::int64_t first = clamped(start.value_or(0));
  const std::int64_t length = std::max<std::int64_t>(clamped(end.value_or(size)) - first, 0);
  return {first, step == 1 ? length : ceil_div(length, step)};
}

std::int64_t position_of(const char* op, std::int64_t index, std::size_t axis, std::int64_t size) {
  if (index < -size || index >= size)
    fail_with<IndexError>("{}: index {} is out of range for dim {} of size {}", op, index, axis, size);
  return index < 0 ? index + size : index;
}

void append_step(ViewSteps& steps, ViewStep&& step) {
  if (!steps.empty() && steps.back().kind == step.kind) {
    if (step.kind == Kind::Map) step.map = engine::compose(steps.back().map, step.map, step.shape.size());
    steps.pop_back();
  }
  steps.push_back(std::move(step));
}

NodePtr read_through(NodePtr node, std::span<const ViewStep> steps, Device device) {
  for (const ViewStep& step : steps) {
    if (step.kind == Kind::Map) {
      node = engine::view(std::move(node), step.shape, step.map);
    } else if (step.kind == Kind::Reshape) {
      node = engine::reshape(std::move(node), step.shape);
    } else {
      node = reinterpret(node, step.dtype, step.shape, device);
    }
  }
  return node;
}

NodePtr write_through(NodePtr base, std::span<const ViewStep> steps, NodePtr value, Device device) {
  engine::NodeList sources;
  sources.push_back(std::move(base));
  for (std::size_t i = 0; i + 1 < steps.size(); ++i) {
    sources.push_back(read_through(sources.back(), steps.subspan(i, 1), device));
  }
  // Windows and broadcasts may name an element twice part of the way, so a scatter starts again from the end.
  std::size_t end = steps.size();
  NodePtr value_at_end = value;
  for (std::size_t i = steps.size(); i-- > 0;) {
    const NodePtr& source = sources[i];
    if (steps[i].kind == Kind::Reshape) {
      value = engine::reshape(value, source->shape);
    } else if (steps[i].kind == Kind::Reinterpret) {
      value = value_at_end = reinterpret(value, source->dtype, source->shape, device);
      end = i;
    } else {
      value = overwritten(source, steps[i], value);
      if (!value) value = scattered(source, steps.subspan(i, end - i), value_at_end, device);
    }
  }
  return value;
}

NodePtr node_of(const Tensor& tensor) { return node_of(impl_of(tensor)); }

NodePtr node_of(const TensorImpl& impl) {
  if (!impl.base->has_history) return present_value(impl);
  return engine::tracked(present_value(impl), record_read(impl));
}

void write(const char* op, const Tensor& target, NodePtr value) {
  const TensorImpl& impl = impl_of(target);
  if (target.numel() == 0) return;
  if (overlaps_itself(impl.geometry.shape, impl.geometry.strides)) {
    fail("{}: the target, with shape {} and strides {}, names an element twice; clone it first", op,
         to_string(impl.geometry.shape), to_string(impl.geometry.strides));
  }
  Base& base = *impl.base;
  check_writable_when_traced(op, base);
  if (base.has_history || engine::is_tracked(value)) value = record_write(op, impl, value);
  const std::lock_guard lock(base.mutex);
  if (!impl.steps.empty()) value = write_through(base.value.node(), impl.steps, std::move(value), impl.device);
  base.value.assign(std::move(value));
  base.part = nullptr;
}

void copy_into(const char* op, const Tensor& target, const Operand& source) {
  const DType dtype = target.dtype();
  if (!source.is_tensor()) return write(op, target, filled(source.number(), dtype, target.shape()));
  const Tensor value = source.tensor();
  if (!broadcasts_to(value.shape(), target.shape())) {
    fail("{}: a value of shape {} does not broadcast to the target's shape {}", op, to_string(value.shape()),
         to_string(target.shape()));
  }
  // Python ends `x[i] += y` with such a write.
  if (same_view(target, value)) return;
  const NodePtr node = convert(node_on(value, target.device()), value.dtype(), dtype);
  write(op, target, engine::broadcast(node, storage_shape(target.shape(), dtype)));
}

}  // namespace frontend

Tensor detail::write_result(const char* op, const Tensor& target, const Tensor& result) {
  if (result.shape() != target.shape()) {
    fail("{}: the result has shape {}, but the target has shape {}", op, to_string(result.shape()),
         to_string(target.shape()));
  }
  if (!frontend::can_cast(result.dtype(), target.dtype())) {
    fail("{}: the result is {}, which a target of {} cannot hold", op, name_of(result.dtype()),
         name_of(target.dtype()));
  }
  frontend::check_same_device(op, target, result);
  frontend::write(op, target, frontend::node_as(result, target.dtype()));
  return target;
}

}  // namespace weft
