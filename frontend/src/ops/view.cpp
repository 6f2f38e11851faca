// Ops whose results alias their input.
#include <algorithm>
#include <utility>

#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/views.h"

namespace weft {

using namespace frontend;

namespace {

Tensor strided(const Tensor& x, std::size_t axis, SliceRange range, std::int64_t step = 1) {
  ViewAxes axes = whole_axes(x.shape());
  axes[axis] = {range.count, axis, step};
  Shape starts(axes.size(), 0);
  starts[axis] = range.start;
  return view_of(x, axes, std::move(starts));
}

/// Fills in a size of -1.
Shape resolved_shape(const char* op, const Shape& from, const Shape& asked) {
  const std::int64_t count = element_count(from);
  Shape shape = asked;
  const auto free = std::ranges::find(shape, -1);
  if (std::ranges::count(shape, -1) > 1) fail("{}: only one size may be -1, but the shape is {}", op, to_string(asked));
  if (free != shape.end()) *free = 1;
  check_shape(op, shape);
  if (free != shape.end()) {
    const std::int64_t rest = element_count(shape);
    if (rest == 0) fail("{}: the -1 in shape {} could be any size", op, to_string(asked));
    *free = count / rest;
  }
  if (element_count(shape) != count) {
    fail("{}: shape {} cannot hold the {} elements of shape {}", op, to_string(asked), count, to_string(from));
  }
  return shape;
}

std::optional<Tensor> reshaped_view(const Tensor& x, const Shape& shape) {
  const Geometry& geometry = impl_of(x).geometry;
  std::optional<Strides> strides = reshaped_strides(geometry.shape, geometry.strides, shape);
  if (!strides) return std::nullopt;
  return alias_of(x, {geometry.dtype, shape, std::move(*strides), geometry.offset});
}

/// The geometry after `ratio` neighbours on the last axis have merged into one element.
Geometry merged_geometry(const char* op, Geometry geometry, std::int64_t ratio) {
  const auto divisible = [&](std::int64_t count) { return count % ratio == 0; };
  bool aligned = divisible(geometry.offset) && divisible(geometry.shape.back());
  for (std::size_t axis = 0; axis + 1 < geometry.shape.size(); ++axis) {
    aligned = aligned && (geometry.shape[axis] == 1 || divisible(geometry.strides[axis]));
    geometry.strides[axis] /= ratio;
  }
  if (!aligned) {
    fail("{}: the last size, the other strides and the offset must be multiples of {}, but the shape is {}", op, ratio,
         to_string(geometry.shape));
  }
  geometry.shape.back() /= ratio;
  geometry.offset /= ratio;
  return geometry;
}

void check_last_stride(const char* op, const Tensor& x) {
  if (x.dim() > 0 && strides_of(x).back() == 1) return;
  fail("{}: the last dim must have stride 1, but the strides are {}", op, to_string(strides_of(x)));
}

Ref squeezed(const Tensor& x, const std::vector<std::size_t>& candidates) {
  ViewAxes axes = whole_axes(x.shape());
  erase_if(axes,
           [&](const ViewAxis& axis) { return axis.size == 1 && std::ranges::count(candidates, axis.source) > 0; });
  return Access::ref(view_of(x, axes));
}

/// An integer is the size of each part but the last.
Shape sections_of(const Dims& sizes, std::int64_t total) {
  if (sizes.given != Dims::Given::Integer || sizes.size() != 1) return sizes;
  const std::int64_t size = sizes[0];
  if (size < (total == 0 ? 0 : 1)) fail("split: parts of size {} cannot make up a dim of size {}", size, total);
  const std::int64_t count = total == 0 ? 1 : ceil_div(total, size);
  check_part_count("split", count);
  Shape sections(count, size);
  sections.back() = total - (count - 1) * size;
  return sections;
}

}  // namespace

Ref Tensor::slice(Int dim, std::optional<Int> start, std::optional<Int> end, Int step) const& {
  const std::size_t axis = existing_axis("slice", dim, *this);
  return Access::ref(strided(*this, axis, slice_range("slice", shape()[axis], start, end, step), step));
}

Ref Tensor::narrow(Int dim, Int start, Int length) const& {
  const std::size_t axis = existing_axis("narrow", dim, *this);
  const std::int64_t size = shape()[axis];
  const std::int64_t first = start + (start < 0 ? size : 0);
  if (first < 0 || length < 0 || length > size - first) {
    fail("narrow: start {} and length {} do not fit dim {} of size {}", start, length, axis, size);
  }
  return Access::ref(strided(*this, axis, {first, length}));
}

Ref Tensor::select(Int dim, Int index) const& {
  const std::size_t axis = existing_axis("select", dim, *this);
  ViewAxes axes = whole_axes(shape());
  Shape starts(axes.size(), 0);
  starts[axis] = position_of("select", index, axis, shape()[axis]);
  axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(axis));
  return Access::ref(view_of(*this, axes, std::move(starts)));
}

Ref Tensor::view(const Shape& size) const& {
  std::optional<Tensor> view = reshaped_view(*this, resolved_shape("view", shape(), size));
  if (!view) {
    fail("view: a tensor with shape {} and strides {} has no view of shape {}; use reshape", to_string(shape()),
         to_string(strides()), to_string(size));
  }
  return Access::ref(std::move(*view));
}

Ref Tensor::view(DType dtype) const& {
  Geometry geometry = impl_of(*this).geometry;
  const std::int64_t from = size_of(geometry.dtype);
  const std::int64_t to = size_of(dtype);
  geometry.dtype = dtype;
  if (from != to) check_last_stride("view", *this);
  if (from < to) geometry = merged_geometry("view", std::move(geometry), to / from);
  if (from > to) {
    for (std::int64_t& stride : geometry.strides) stride *= from / to;
    geometry.strides.back() = 1;
    geometry.shape.back() *= from / to;
    geometry.offset *= from / to;
  }
  return Access::ref(alias_of(*this, std::move(geometry)));
}

Ref Tensor::reshape(const Shape& shape) const& {
  const Shape resolved = resolved_shape("reshape", this->shape(), shape);
  if (std::optional<Tensor> view = reshaped_view(*this, resolved)) return Access::ref(std::move(*view));
  return Access::cut_off(make_tensor(reshaped(node_of(*this), storage_shape(resolved, dtype())), dtype(), device()));
}

Ref Tensor::flatten(Int start_dim, Int end_dim) const& {
  const auto first = static_cast<std::ptrdiff_t>(axis_of("flatten", start_dim, *this));
  const auto last = static_cast<std::ptrdiff_t>(axis_of("flatten", end_dim, *this));
  if (first > last) fail("flatten: start_dim {} comes after end_dim {}", start_dim, end_dim);
  if (dim() == 0) return reshape({1});
  Shape flat = shape();
  flat[static_cast<std::size_t>(first)] = element_count({flat.begin() + first, flat.begin() + last + 1});
  flat.erase(flat.begin() + first + 1, flat.begin() + last + 1);
  return reshape(flat);
}

Ref Tensor::unflatten(Int dim, const Shape& sizes) const& {
  const std::size_t axis = existing_axis("unflatten", dim, *this);
  if (sizes.empty()) fail("unflatten: there must be at least one size");
  const Shape parts = resolved_shape("unflatten", {shape()[axis]}, sizes);
  Shape split = shape();
  split.erase(split.begin() + axis);
  split.insert(split.begin() + axis, parts.begin(), parts.end());
  return view(split);
}

Ref Tensor::view_as(const Tensor& other) const& { return view(other.shape()); }

Ref Tensor::squeeze() const& {
  ViewAxes axes = whole_axes(shape());
  erase_if(axes, [](const ViewAxis& axis) { return axis.size == 1; });
  return Access::ref(view_of(*this, axes));
}

Ref Tensor::squeeze(const Dims& dim) const& { return squeezed(*this, axes_of("squeeze", dim, *this)); }

Ref Tensor::unsqueeze(Int dim) const& {
  ViewAxes axes = whole_axes(shape());
  axes.insert(axes.begin() + axis_of("unsqueeze", dim, axes.size() + 1), ViewAxis{});
  return Access::ref(view_of(*this, axes));
}

Ref Tensor::expand(const Shape& size) const& {
  ViewAxes axes = whole_axes(shape());
  bool fits = size.size() >= axes.size();
  const std::size_t added = fits ? size.size() - axes.size() : 0;
  axes.insert(axes.begin(), added, ViewAxis{});
  for (std::size_t axis = 0; fits && axis < size.size(); ++axis) {
    if (size[axis] == axes[axis].size || (size[axis] == -1 && axis >= added)) continue;
    fits = axes[axis].size == 1 && size[axis] >= 0;
    axes[axis] = {size[axis]};
  }
  if (!fits)
    fail("expand: shape {} does not expand to {}; only a size of 1 can change", to_string(shape()), to_string(size));
  return Access::ref(view_of(*this, axes));
}

Ref Tensor::expand_as(const Tensor& other) const& { return expand(other.shape()); }

Ref Tensor::broadcast_to(const Shape& size) const& { return expand(size); }

Ref Tensor::movedim(const Dims& source, const Dims& destination) const& {
  if (source.size() != destination.size()) {
    fail("movedim: the source {} and the destination {} must have the same length", to_string(source),
         to_string(destination));
  }
  const std::vector<std::size_t> from = axes_of("movedim", source, *this);
  const std::vector<std::size_t> to = axes_of("movedim", destination, *this);
  ViewAxes axes = whole_axes(shape());
  erase_if(axes, [&](const ViewAxis& axis) { return std::ranges::count(from, axis.source) > 0; });
  for (std::size_t place = 0; place < shape().size(); ++place) {
    const auto i = static_cast<std::size_t>(std::ranges::find(to, place) - to.begin());
    if (i < to.size()) axes.insert(axes.begin() + place, {shape()[from[i]], from[i], 1});
  }
  return Access::ref(view_of(*this, axes));
}

Ref Tensor::permute(const Dims& dims) const& {
  if (dims.size() != shape().size())
    fail("permute: {} must name each dim of shape {}", to_string(dims), to_string(shape()));
  ViewAxes axes;
  for (const std::size_t axis : axes_of("permute", dims, *this)) axes.push_back({shape()[axis], axis, 1});
  return Access::ref(view_of(*this, axes));
}

Ref Tensor::transpose(Int dim0, Int dim1) const& {
  const std::size_t a = axis_of("transpose", dim0, *this);
  const std::size_t b = axis_of("transpose", dim1, *this);
  ViewAxes axes = whole_axes(shape());
  if (a != b) std::swap(axes[a], axes[b]);
  return Access::ref(view_of(*this, axes));
}

Ref Tensor::t() const& {
  if (dim() > 2) fail("t: the tensor must have at most 2 dims, but has shape {}", to_string(shape()));
  return transpose(0, -1);
}

Ref Tensor::unfold(Int dimension, Int size, Int step) const& {
  const std::size_t axis = axis_of("unfold", dimension, *this);
  const std::int64_t extent = dim() == 0 ? 1 : shape()[axis];
  if (size < 0 || size > extent) fail("unfold: a window of size {} does not fit dim {} of size {}", size, axis, extent);
  if (step <= 0) fail("unfold: the step must be positive, but is {}", step);
  if (dim() == 0) return Access::ref(view_of(*this, {{size}}));
  ViewAxes axes = whole_axes(shape());
  axes[axis] = {(extent - size) / step + 1, axis, step};
  axes.push_back({size, axis, 1});
  return Access::ref(view_of(*this, axes));
}

Refs Tensor::unbind(Int dim) const& {
  const std::int64_t count = shape()[existing_axis("unbind", dim, *this)];
  check_part_count("unbind", count);
  std::vector<Tensor> parts;
  parts.reserve(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i) parts.push_back(select(dim, i));
  return Access::refs(std::move(parts));
}

Refs Tensor::split(const Dims& split_size_or_sections, Int dim) const& {
  const std::size_t axis = existing_axis("split", dim, *this);
  const Shape sections = sections_of(split_size_or_sections, shape()[axis]);
  std::vector<Tensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t count : sections) {
    if (count < 0 || count > shape()[axis] - start) break;
    parts.push_back(strided(*this, axis, {start, count}));
    start += count;
  }
  if (parts.size() != sections.size() || start != shape()[axis]) {
    fail("split: the sections {} must not be negative, and must add up to {}, the size of dim {}", to_string(sections),
         shape()[axis], axis);
  }
  return Access::refs(std::move(parts));
}

Refs Tensor::chunk(Int chunks, Int dim) const& {
  const std::int64_t size = shape()[existing_axis("chunk", dim, *this)];
  if (chunks <= 0) fail("chunk: the number of chunks must be positive, but is {}", chunks);
  if (size > 0) return split(ceil_div(size, chunks), dim);
  check_part_count("chunk", chunks);
  return split(Shape(static_cast<std::size_t>(chunks), 0), dim);
}

Refs Tensor::tensor_split(const Dims& indices_or_sections, Int dim) const& {
  const std::int64_t size = shape()[existing_axis("tensor_split", dim, *this)];
  if (indices_or_sections.given == Dims::Given::Integer) {
    const std::int64_t count = indices_or_sections[0];
    if (count <= 0) fail("tensor_split: the number of sections must be positive, but is {}", count);
    check_part_count("tensor_split", count);
    Shape sections(static_cast<std::size_t>(count), size / count);
    std::fill_n(sections.begin(), size % count, size / count + 1);
    return split(sections, dim);
  }
  std::vector<Tensor> parts;
  parts.reserve(indices_or_sections.size() + 1);
  std::int64_t start = 0;
  for (const std::int64_t end : indices_or_sections) parts.push_back(slice(dim, std::exchange(start, end), end));
  parts.push_back(slice(dim, start));
  return Access::refs(std::move(parts));
}

Refs Tensor::tensor_split(const Tensor& tensor_indices_or_sections, Int dim) const& {
  const Tensor& cuts = tensor_indices_or_sections;
  if (cuts.dtype() != DType::Int64 || cuts.dim() > 1) {
    fail("tensor_split: indices_or_sections must be int64 of rank 0 or 1, but is {} with shape {}",
         name_of(cuts.dtype()), to_string(cuts.shape()));
  }
  return tensor_split(cuts.dim() == 0 ? Dims(cuts.item().as_integer()) : Dims(cuts.to_vector<std::int64_t>()), dim);
}

Ref Tensor::real() const& { return weft::is_complex(dtype()) ? view_as_real().select(-1, 0) : Access::ref(*this); }

Ref Tensor::imag() const& {
  check_dtype("imag", dtype(), kComplex);
  return view_as_real().select(-1, 1);
}

Ref Tensor::view_as_real() const& {
  check_dtype("view_as_real", dtype(), kComplex);
  Geometry geometry{storage_dtype(dtype()), storage_shape(shape(), dtype()), strides(),
                    2 * impl_of(*this).geometry.offset};
  for (std::int64_t& stride : geometry.strides) stride *= 2;
  geometry.strides.push_back(1);
  return Access::ref(alias_of(*this, std::move(geometry)));
}

Ref Tensor::view_as_complex() const& {
  if ((dtype() != DType::Float32 && dtype() != DType::Float64) || dim() == 0 || shape().back() != 2) {
    fail("view_as_complex: the tensor must be float32 or float64 with a last size of 2, but is {} with shape {}",
         name_of(dtype()), to_string(shape()));
  }
  check_last_stride("view_as_complex", *this);
  Geometry geometry = merged_geometry("view_as_complex", impl_of(*this).geometry, 2);
  geometry.dtype = complex_dtype(dtype());
  geometry.shape.pop_back();
  geometry.strides.pop_back();
  return Access::ref(alias_of(*this, std::move(geometry)));
}

}  // namespace weft
