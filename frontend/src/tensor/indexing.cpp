#include "tensor/indexing.h"

#include <frontend/errors.h>
#include <runtime/evaluate.h>

#include <algorithm>

#include "gradient/rules.h"
#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/strides.h"
#include "tensor/views.h"

namespace weft::frontend {
namespace {

bool is_mask(const Tensor& index) { return index.dtype() <= DType::UInt8; }

/// Walks the items and the tensor's axes side by side.
class SelectionBuilder {
 public:
  SelectionBuilder(const char* op, const Tensor& x, std::span<const IndexItem> items)
      : op_(op), x_(x), shape_(x.shape()), starts_(shape_.size(), 0), unnamed_(x.dim()) {
    for (const IndexItem& item : items) unnamed_ -= axes_used(item);
    if (unnamed_ < 0) {
      fail_with<IndexError>("{}: the index names {} dims, but the tensor has shape {}", op, x.dim() - unnamed_,
                            to_string(shape_));
    }
    for (const IndexItem& item : items) std::visit([&](const auto& each) { add(each); }, item);
  }

  Selection finish() && {
    keep(std::ssize(shape_) - static_cast<std::int64_t>(axis_));
    return {view_of(x_, axes_, std::move(starts_)), std::move(pickers_)};
  }

 private:
  void keep(std::int64_t count) {
    for (; count > 0; --count, ++axis_) axes_.push_back({shape_[axis_], axis_, 1});
  }

  void add(NewAxis) { axes_.emplace_back(); }
  void add(Ellipsis) { keep(std::exchange(unnamed_, 0)); }

  void add(std::int64_t index) {
    starts_[axis_] = position_of(op_, index, axis_, shape_[axis_]);
    ++axis_;
  }

  void add(const Slice& slice) {
    const SliceRange range = slice_range(op_, shape_[axis_], slice.start, slice.end, slice.step);
    starts_[axis_] = range.start;
    axes_.push_back({range.count, axis_++, slice.step});
  }

  void add(const Tensor& index) {
    if (is_mask(index)) return add_mask(index);
    if (index.dim() == 0 && is_integer(index.dtype())) return add(index.item().as_integer());
    if (index.dtype() != DType::Int64 && index.dtype() != DType::Int32) {
      fail_with<IndexError>("{}: an index tensor must be int64, int32 or bool, but is {}", op_, name_of(index.dtype()));
    }
    add_picker(index);
    keep(1);
  }

  void add_mask(const Tensor& mask) {
    if (mask.dim() == 0) {
      add_picker(mask.to(DType::Bool).unsqueeze(0));
      return add(NewAxis{});
    }
    if (!std::equal(mask.shape().begin(), mask.shape().end(), &shape_[axis_])) {
      fail_with<IndexError>("{}: a mask of shape {} does not match the tensor's shape {} from dim {} on", op_,
                            to_string(mask.shape()), to_string(shape_), axis_);
    }
    add_picker(mask.to(DType::Bool));
    keep(mask.dim());
  }

  /// Keeps the index's present value, on the tensor's device.
  void add_picker(const Tensor& index) {
    if (index.device() != Device::cpu()) check_same_device(op_, x_, index);
    const Device device = x_.device();
    pickers_.push_back(
        {axes_.size(), make_tensor(node_on(index, device), index.dtype(), device, preserved_strides(index))});
  }

  const char* op_;
  const Tensor& x_;
  const Shape& shape_;
  PerAxis<std::int64_t> starts_;
  std::int64_t unnamed_;
  std::size_t axis_ = 0;
  ViewAxes axes_;
  std::vector<Selection::Picker> pickers_;
};

/// The view, with each mask's axes merged into one, and integers for each picked axis.
/// The result has the axes that are not picked, with the indices' common shape inserted at `first`.
struct Picks {
  Shape source_shape;
  Strides source_strides;
  std::vector<std::size_t> axes;
  std::vector<Expr> indices;
  Shape index_shape;
  std::size_t first = 0;
  Shape result_shape;

  [[nodiscard]] bool is_picked(std::size_t axis) const { return std::ranges::count(axes, axis) > 0; }
};

Picks resolve(const char* op, const Selection& selection) {
  const Tensor& view = selection.view;
  Picks picks;
  auto picker = selection.pickers.begin();
  for (std::size_t axis = 0; axis < view.shape().size(); ++axis) {
    picks.source_shape.push_back(view.shape()[axis]);
    picks.source_strides.push_back(strides_of(view)[axis]);
    if (picker == selection.pickers.end() || picker->axis != axis) continue;
    const Tensor& index = (picker++)->index;
    picks.axes.push_back(picks.source_shape.size() - 1);
    if (is_mask(index)) {
      picks.source_shape.back() = index.numel();
      picks.indices.push_back(true_positions(node_of(index), view.device()));
      axis += index.shape().size() - 1;
    } else {
      picks.indices.emplace_back(node_of(index));
    }
    picks.index_shape = broadcast_shapes(op, picks.index_shape, picks.indices.back().shape());
  }
  for (std::size_t i = 0; i < picks.axes.size() && element_count(picks.index_shape) > 0; ++i) {
    if (is_mask(selection.pickers[i].index)) continue;
    picks.indices[i] = checked_indices(op, Op::WrapIndex, picks.indices[i], picks.source_shape[picks.axes[i]]);
  }

  const bool adjacent = picks.axes.back() - picks.axes.front() + 1 == picks.axes.size();
  picks.first = adjacent ? picks.axes.front() : 0;
  for (std::size_t axis = 0; axis < picks.source_shape.size(); ++axis) {
    if (!picks.is_picked(axis)) picks.result_shape.push_back(picks.source_shape[axis]);
  }
  picks.result_shape.insert(picks.result_shape.begin() + static_cast<std::ptrdiff_t>(picks.first),
                            picks.index_shape.begin(), picks.index_shape.end());
  check_shape(op, picks.result_shape);
  return picks;
}

/// PyTorch orders the result's axes by the source's strides, and then by those of the indices.
Strides picked_strides(const Selection& selection, const Picks& picks) {
  const auto first = static_cast<std::ptrdiff_t>(picks.first);
  std::vector<Strides> operands(1);
  for (std::size_t axis = 0; axis < picks.source_shape.size(); ++axis) {
    if (!picks.is_picked(axis)) operands[0].push_back(picks.source_strides[axis]);
  }
  operands[0].insert(operands[0].begin() + first, picks.index_shape.size(), 0);
  for (const Selection::Picker& picker : selection.pickers) {
    if (is_mask(picker.index)) continue;
    Strides& strides = operands.emplace_back(picks.result_shape.size(), 0);
    std::ranges::copy(broadcast_strides(picker.index, picks.index_shape), strides.begin() + first);
  }
  return strides_following(picks.result_shape, operands);
}

/// The node of what is assigned, without its leading axes of size 1.
Expr value_node(const char* op, const Tensor& target, const Operand& value) {
  const DType dtype = target.dtype();
  if (!value.is_tensor()) return filled(value.number(), dtype, {});
  const Tensor x = value.tensor();
  if (x.dim() > 0) check_same_device(op, target, x);
  const Shape shape(std::ranges::find_if(x.shape(), [](std::int64_t size) { return size != 1; }), x.shape().end());
  return reshaped(convert(node_on(x, target.device()), x.dtype(), dtype), storage_shape(shape, dtype));
}

void check_value_shape(const char* op, const Expr& value, const Shape& shape, DType dtype) {
  const std::span<const std::int64_t> own(value.shape().data(), value.rank() - (is_complex(dtype) ? 1 : 0));
  if (broadcasts_to(own, shape)) return;
  fail("{}: a value of shape {} does not broadcast to the selected shape {}", op, to_string(own), to_string(shape));
}

/// Where every element under a mask gets the same value, their number does not matter.
bool write_under_mask(const char* op, const Selection& selection, const Expr& value) {
  const auto& [axis, mask] = selection.pickers.front();
  const Expr old = node_of(selection.view);
  if (selection.pickers.size() > 1 || !is_mask(mask)) return false;
  const Shape after(old.shape().begin() + static_cast<std::ptrdiff_t>(axis) + mask.dim(), old.shape().end());
  if (!broadcasts_to(value.shape(), after)) return false;
  write(op, selection.view, choose(placed(node_of(mask), old.shape(), axis), value, old));
  return true;
}

/// Brings the picked axes together and merges them, so that one scatter along one axis does the write.
void scatter_picks(const char* op, const Tensor& view, const Picks& picks, const Expr& value, bool adds) {
  const DType dtype = view.dtype();
  const auto first = static_cast<std::ptrdiff_t>(picks.first);
  const Expr source = reshaped(node_of(view), storage_shape(picks.source_shape, dtype));
  std::vector<std::size_t> order;
  Shape merged;
  for (std::size_t axis = 0; axis < source.rank(); ++axis) {
    if (picks.is_picked(axis)) continue;
    order.push_back(axis);
    merged.push_back(source.shape()[axis]);
  }
  order.insert(order.begin() + first, picks.axes.begin(), picks.axes.end());
  merged.insert(merged.begin() + first, source.shape()[picks.axes[0]]);
  Expr index = picks.indices[0];
  for (std::size_t i = 1; i < picks.axes.size(); ++i) {
    index = index * source.shape()[picks.axes[i]] + picks.indices[i];
    merged[picks.first] *= source.shape()[picks.axes[i]];
  }

  Shape written = merged;
  written[picks.first] = element_count(picks.index_shape);
  const Expr values = reshaped(engine::broadcast(value, storage_shape(picks.result_shape, dtype)), written);
  index = placed(reshaped(index, {written[picks.first]}), written, picks.first);
  const Expr permuted = engine::permute(source, order);
  const DType working = adds ? combining_dtype(source.dtype()) : source.dtype();
  const Expr result = Expr(engine::scatter(reshaped(permuted, merged).to(working), picks.first, index,
                                           values.to(working), adds ? std::optional(Op::Add) : std::nullopt))
                          .to(source.dtype());

  std::vector<std::size_t> inverse(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = axis;
  const Expr restored = engine::permute(reshaped(result, permuted.shape()), inverse);
  write(op, view, reshaped(restored, storage_shape(view.shape(), dtype)));
}

}  // namespace

Expr true_positions(const Expr& mask, Device device) {
  const Expr flat = reshaped(mask, {element_count(mask.shape())});
  const std::vector<engine::Output> roots{{mask}, {fold(Combiner::Sum, flat.to(DType::Int64), {0})}};
  runtime::evaluate(roots, device);
  return engine::true_positions(flat, make_tensor(roots[1].node, DType::Int64, device).item().as_integer());
}

Expr checked_indices(const char* op, Op check, const Expr& index, std::int64_t size) {
  if (size == 0 && element_count(index.shape()) > 0)
    fail_with<IndexError>("{}: every index is out of range for a dim of size 0", op);
  const Expr wide = index.to(DType::Int64);
  return compute(check, wide, like(wide, size));
}

std::int64_t axes_used(const IndexItem& item) {
  if (const auto* index = std::get_if<Tensor>(&item)) return is_mask(*index) ? index->dim() : 1;
  return std::holds_alternative<NewAxis>(item) || std::holds_alternative<Ellipsis>(item) ? 0 : 1;
}

Selection select_items(const char* op, const Tensor& x, std::span<const IndexItem> items) {
  return SelectionBuilder(op, x, items).finish();
}

Tensor read_selection(const Selection& selection) {
  const Tensor& view = selection.view;
  if (selection.pickers.empty()) return view;
  const Picks picks = resolve("getitem", selection);
  const DType dtype = view.dtype();
  const Shape shape = storage_shape(picks.result_shape, dtype);
  if (element_count(shape) == 0) {
    return make_tensor(with_zero_gradient(filled(0, dtype, picks.result_shape), Expr(node_of(view))), dtype,
                       view.device());
  }

  const Expr source = reshaped(node_of(view), storage_shape(picks.source_shape, dtype));
  const std::size_t index_end = picks.first + picks.index_shape.size();
  std::vector<int> axes;
  for (std::size_t axis = 0, next = 0; axis < source.rank(); ++axis) {
    if (next == picks.first) next = index_end;
    axes.push_back(picks.is_picked(axis) ? engine::Gather::kIndexed : static_cast<int>(next++));
  }
  engine::NodeList indices;
  indices.reserve(picks.indices.size());
  for (const Expr& index : picks.indices) indices.push_back(placed(index, shape, index_end - index.rank()));
  return make_tensor(engine::gather(source, std::move(axes), std::move(indices)), dtype, view.device(),
                     picked_strides(selection, picks));
}

void write_selection(const Selection& selection, const Operand& value, const char* op, bool adds) {
  const Tensor& view = selection.view;
  const DType dtype = view.dtype();
  // Unlike fill_, an assignment lets a number overflow half precision.
  if (!value.is_tensor()) fitting(op, value.number(), is_half(dtype) ? DType::Float64 : dtype);
  if (selection.pickers.empty()) {
    if (!value.is_tensor()) return copy_into(op, view, value);
    Tensor source = value.tensor();
    while (source.dim() > view.dim() && source.shape()[0] == 1) source = source.select(0, 0);
    return copy_into(op, view, source);
  }

  const bool one_mask = selection.pickers.size() == 1 && is_mask(selection.pickers[0].index);
  if (value.is_tensor() && (!one_mask || value.tensor().numel() != 1)) {
    check_same_dtype(op, "a value for picked elements", value.tensor(), view);
  }
  const Expr node = value_node(op, view, value);
  if (!adds && write_under_mask(op, selection, node)) return;
  const Picks picks = resolve(op, selection);
  check_value_shape(op, node, picks.result_shape, dtype);
  if (element_count(picks.result_shape) > 0) return scatter_picks(op, view, picks, node, adds);
  if (needs_gradient(node)) write(op, view, with_zero_gradient(node_of(view), node));
}

}  // namespace weft::frontend
