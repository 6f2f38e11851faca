#include "program/rolling/long_lists.h"

#include <frontend/python_ops.h>
#include <weft/functions.h>

#include <algorithm>

#include "program/loops.h"
#include "program/numbers.h"
#include "program/rolling/written.h"
#include "tensor/checks.h"
#include "tensor/views.h"

namespace weft::frontend {
namespace {

void check_is_complete(const LongList& list) {
  if (list.miss) fail("it reads the whole of a list that it appends to");
}

}  // namespace

LongList as_long_list(const Value& list) {
  if (const auto* already = symbol_in<LongList>(list)) return *already;
  LongList result;
  for (const Value& item : std::get<List>(list)) result.runs.push_back({item});
  return result;
}

List plain_list(const LongList& list) {
  check_is_complete(list);
  check_part_count("a list", list.size().first);
  List items;
  for (const LongList::Run& run : list.runs) {
    for (std::int64_t i = 0; i < run.size(); ++i) {
      items.push_back(run.is_stacked ? Value(std::get<Tensor>(run.items).select(0, i)) : run.items);
    }
  }
  return items;
}

Value joined_lists(const Value& head, const Value& tail) {
  LongList list = as_long_list(head);
  const LongList more = as_long_list(tail);
  check_is_complete(more);
  list.runs.insert(list.runs.end(), more.runs.begin(), more.runs.end());
  std::int64_t count = std::ssize(list.runs);
  for (const LongList::Run& run : list.runs) {
    if (const auto* inner = std::get_if<List>(&run.items)) count += checked_item_count(*inner);
  }
  check_item_count(count);
  return symbol(std::move(list));
}

Value item_of(const LongList& list, const Linear& index, Round* round) {
  Linear position = moving_position(index, list.size(), round) - list.hidden;
  if (list.miss && !position.is_constant()) fail("it reads more than the end of a list that it appends to");
  if (position.first < 0) list.miss(-position.first);
  auto run = list.runs.begin();
  for (; position.first >= run->size(); ++run) position = position - run->size();
  if (position.is_constant()) {
    return run->is_stacked ? Value(std::get<Tensor>(run->items).select(0, position.first)) : run->items;
  }
  round->holds(position);
  round->holds(Linear(run->size() - 1) - position);
  return read_moving(run->items, std::array{Term{.value = value_of_linear(position)}}, *round);
}

Value slice_of(const LongList& list, const Term& slice) {
  check_is_complete(list);
  const Range range = slice_of_list(list.size().first, slice.value, slice.end, slice.step);
  const std::int64_t distance = range.count > 1 ? std::abs(range.step) : 1;
  // Rising, and reversed at the end if it has to be.
  std::int64_t next = range.step > 0 ? range.start : range[range.count - 1];
  std::int64_t left = range.count;
  LongList part;
  for (auto run = list.runs.begin(); left > 0; next -= run++->size()) {
    if (next >= run->size()) continue;
    const std::int64_t count = std::min(left, ceil_div(run->size() - next, distance));
    LongList::Run& taken = part.runs.emplace_back(*run);
    if (auto* rows = std::get_if<Tensor>(&taken.items); taken.is_stacked) {
      ViewAxes axes = whole_axes(rows->shape());
      axes[0] = {count, 0, range.step > 0 ? distance : -distance};
      *rows = view_of(*rows, axes, {range.step > 0 ? next : next + distance * (count - 1)});
    }
    next += count * distance;
    left -= count;
  }
  if (range.step < 0) std::ranges::reverse(part.runs);
  return symbol(std::move(part));
}

Tensor join_items(std::string_view op, const LongList& list, const Value& dim, Device device) {
  check_is_complete(list);
  // The items of a run are alike, so one of each meets every check.
  List samples;
  for (const LongList::Run& run : list.runs) {
    samples.push_back(run.is_stacked ? Value(std::get<Tensor>(run.items).select(0, 0)) : run.items);
  }
  Tensor sample = std::get<Tensor>(call_op(op, List{samples, dim}, {}, device));
  if (std::ranges::none_of(list.runs, &LongList::Run::is_stacked)) return sample;

  const std::size_t axis = axis_of("cat", to_integer(dim), sample);
  std::vector<Tensor> parts;
  for (const LongList::Run& run : list.runs) {
    const auto& items = std::get<Tensor>(run.items);
    if (op == "stack") {
      parts.push_back(run.is_stacked ? with_axis_moved(items, 0, axis) : items.unsqueeze(axis));
    } else if (items.dim() == sample.dim() + (run.is_stacked ? 1 : 0)) {
      parts.push_back(run.is_stacked ? joined_along(items, axis) : items);
    }
  }
  return cat(parts, axis).to(sample.dtype()).contiguous();
}

}  // namespace weft::frontend
