#include "record/spell_view.h"

#include <engine/shape.h>

#include <algorithm>
#include <numeric>

namespace weft::frontend {
namespace {

using engine::Affine;
using engine::IndexMap;
/// Axes of the view.
using Variables = std::vector<std::size_t>;

bool walks_a_diagonal(const IndexMap& map, std::size_t rank) {
  for (std::size_t v = 0; v < rank; ++v) {
    if (std::ranges::count_if(map, [&](const Affine& index) { return index.factors[v] != 0; }) > 1) return true;
  }
  return false;
}

/// Reverses the variables that walk downwards, and returns them.
Variables make_rising(IndexMap& map, const Shape& shape) {
  Variables reversed;
  for (Affine& index : map) {
    for (std::size_t v = 0; v < shape.size(); ++v) {
      if (index.factors[v] >= 0) continue;
      index.offset += index.factors[v] * (shape[v] - 1);
      index.factors[v] = -index.factors[v];
      reversed.push_back(v);
    }
  }
  return reversed;
}

/// The longest step first.
Variables variables_of(const Affine& index) {
  Variables used(index.factors.size());
  std::iota(used.begin(), used.end(), 0);
  std::erase_if(used, [&](std::size_t v) { return index.factors[v] == 0; });
  std::ranges::sort(used, std::greater(), [&](std::size_t v) { return index.factors[v]; });
  return used;
}

/// Cuts each axis down to the positions that its index takes, and drops those with just one.
std::string bounds_text(const Affine& index, std::int64_t extent, const Shape& shape) {
  if (index.variables_used() == 0) return std::to_string(index.offset);
  const std::int64_t span = index.range(engine::whole_box(shape)).size();
  const std::int64_t step = index.variables_used() == 1 ? index.factors[index.first_variable()] : 1;
  return span == extent && step == 1 ? ":" : slice_text(index.offset, ceil_div(span, step), step);
}

/// Gives each further variable of the axis's index a last axis of its own, and notes it in `axes`.
Id unfold_axis(Script& script, Id x, std::size_t axis, const Affine& index, const Shape& shape, Variables& axes) {
  const Variables used = variables_of(index);
  if (used.size() == 1) return x;
  std::int64_t span = index.range(engine::whole_box(shape)).size();
  for (std::size_t i = 0; i + 1 < used.size(); ++i) {
    const std::int64_t step = index.factors[used[i]];
    span -= step * (shape[used[i]] - 1);
    x = script.call("unfold", {x, integer(axis), integer(span), integer(step)});
    axis = axes.size();
    axes.push_back(used[i + 1]);
  }
  const std::int64_t step = index.factors[used.back()];
  return step == 1 ? x : script.getitem(x, {"...", slice_text(0, shape[used.back()], step)});
}

/// `axes` has the variable that each axis of x stands for.
Id arrange(Script& script, Id x, const Variables& axes, const Shape& shape) {
  std::vector<std::size_t> order;
  std::vector<std::string> items;
  bool repeats = false;
  for (std::size_t v = 0; v < shape.size(); ++v) {
    const auto found = std::ranges::find(axes, v);
    items.emplace_back(found == axes.end() ? "None" : ":");
    if (found != axes.end()) order.push_back(static_cast<std::size_t>(found - axes.begin()));
    repeats = repeats || (found == axes.end() && shape[v] > 1);
  }
  if (!std::ranges::is_sorted(order)) x = script.call("permute", {x, integers(order)});
  x = script.getitem(x, items);
  return repeats ? script.call("expand", {x, integers(shape)}) : x;
}

}  // namespace

Id spell_view(Script& script, Id x, Shape source, const Shape& shape, IndexMap map) {
  if (walks_a_diagonal(map, shape.size())) {
    map = {compose(Affine{0, row_major_strides(source)}, map, shape.size())};
    source = {element_count(source)};
    x = script.reshape(x, source);
  }
  const Variables reversed = make_rising(map, shape);

  std::vector<std::string> items(map.size());
  for (std::size_t axis = 0; axis < map.size(); ++axis) items[axis] = bounds_text(map[axis], source[axis], shape);
  x = script.getitem(x, items);

  erase_if(map, [](const Affine& index) { return index.variables_used() == 0; });
  Variables axes(map.size());
  std::ranges::transform(map, axes.begin(), [](const Affine& index) { return variables_of(index)[0]; });
  for (std::size_t axis = 0; axis < map.size(); ++axis) x = unfold_axis(script, x, axis, map[axis], shape, axes);

  x = arrange(script, x, axes, shape);
  return reversed.empty() ? x : script.call("flip", {x, integers(reversed)});
}

}  // namespace weft::frontend
