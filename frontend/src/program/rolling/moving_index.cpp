#include "program/rolling/moving_index.h"

#include <frontend/python_ops.h>
#include <weft/functions.h>

#include <algorithm>

#include "program/numbers.h"
#include "program/rolling/varying.h"
#include "tensor/checks.h"
#include "tensor/index_program.h"

namespace weft::frontend {
namespace {

using Step = detail::IndexStep::Kind;

bool is_none(const Value& value) { return std::holds_alternative<std::monostate>(value); }

Value arithmetic(std::string_view op, const Value& a, const Value& b, Round* round) {
  if (is_float(a) || is_float(b)) fail("arithmetic takes integers, but got {} and {}", describe(a), describe(b));
  if (round != nullptr && (std::holds_alternative<Tensor>(a) || std::holds_alternative<Tensor>(b))) {
    const auto operand = [&](const Value& x) { return symbol_in(x) != nullptr ? operand_of_number(x, *round) : x; };
    return call_op(op, List{operand(a), operand(b)}, {}, round->device);
  }
  if (round != nullptr && (symbol_in(a) != nullptr || symbol_in(b) != nullptr)) {
    return compute_varying(op, List{a, b}, *round);
  }
  return apply_operator(op, to_number(a), to_number(b));
}

Linear bound_of(const Value& value) {
  if (const std::optional<Linear> linear = linear_in(value)) return *linear;
  fail("a slice's bound is {}, and does not move in even steps", describe(value));
}

/// An index as a box of its subject, and then items that no longer move.
class MovingIndex {
 public:
  MovingIndex(const Value& subject, std::span<const Term> terms, Round& round)
      : subject_(subject), sizes_(sizes_of(subject)), round_(round) {
    const auto* sliding = symbol_in<Sliding>(subject);
    tensor_ = sliding != nullptr ? sliding->tensor : std::get<Tensor>(subject);
    std::int64_t unnamed = std::ssize(sizes_);
    for (const Term& term : terms) unnamed -= axes_used(items.emplace_back(still_item(term)));
    if (unnamed < 0) fail("the index names too many dims");
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (terms[i].kind == Term::Kind::Slice) {
        add_slice(terms[i]);
      } else if (std::holds_alternative<std::int64_t>(items[i])) {
        add_position(terms[i].value);
      } else {
        keep(terms[i].kind == Term::Kind::Ellipsis ? std::exchange(unnamed, 0) : axes_used(items[i]));
      }
    }
    keep(unnamed);
  }

  /// The box, as a view of what the round has of the subject. Each pick's axis stays whole.
  Tensor locate() {
    const auto* sliding = symbol_in<Sliding>(subject_);
    std::span<const Sliding::Window> windows;
    if (sliding != nullptr) windows = sliding->windows;
    for (Round* round : round_.nest()) {
      const MovingBox hull = hull_at(round->depth);
      if (!windows.empty() && windows.front().round == round) {
        if (contains(windows.front().box, hull)) {
          move_into(windows.front().box);
          windows = windows.subspan(1);
          continue;
        }
        tensor_ = std::exchange(windows, {}).front().miss(hull);
      }
      if (count_moving(round->depth) > 0) {
        if (!windows.empty()) windows.front().miss({});
        if (count_moving(round->depth) == 1 && round->is_invariant(tensor_)) {
          tensor_ = round->slice_of(tensor_, hull);
          move_into(hull);
        } else {
          pick_what_moves(round->depth);
        }
      }
    }
    return first_box_of(tensor_, box_);
  }

  /// A position along one axis that only the running loop knows.
  struct Pick {
    std::size_t axis = 0;
    Tensor position;
  };
  std::vector<Pick> picks;
  PerAxis<IndexItem> items;

 private:
  [[nodiscard]] IndexItem still_item(const Term& term) const {
    if (term.kind == Term::Kind::Ellipsis) return Ellipsis{};
    if (term.kind == Term::Kind::Slice) {
      const Linear step = is_none(term.step) ? 1 : bound_of(term.step);
      if (!step.is_constant() || step.first <= 0) fail("a slice's step must be positive, and the same in each round");
      return Slice{.start = {}, .end = {}, .step = step.first};
    }
    if (linear_in(term.value) || is_moving_position(term.value, round_)) return std::int64_t{0};
    return item_of(term.value, round_.device);
  }

  void keep(std::int64_t axes) {
    for (; axes > 0; --axes) add(0, sizes_[box_.size()]);
  }

  void add(const Linear& start, const Linear& count) {
    if (!count.is_constant()) fail("the size of what it selects changes with the round");
    box_.push_back({start, count.first});
  }

  void add_position(const Value& index) {
    const Linear& size = sizes_[box_.size()];
    if (const std::optional<Linear> linear = linear_in(index)) return add(moving_position(*linear, size, &round_), 1);
    picks.push_back({box_.size(), checked_position(index, size.first)});
    keep(1);
  }

  Tensor checked_position(const Value& index, std::int64_t size) {
    if (const auto* tensor = std::get_if<Tensor>(&index)) {
      // Looking it up wraps it, and faults if it is out of range.
      const Tensor positions = arange(size, {.device = round_.device});
      return positions[tensor->to(DType::Int64).unsqueeze(0)].squeeze(0);
    }
    const auto [low, high] = bounds_of(index, round_);
    if (low < static_cast<double>(-size) || high >= static_cast<double>(size)) {
      fail("an index that does not move in even steps may be out of range");
    }
    const Tensor position = tensor_of_number(index, round_);
    return low < 0 ? position % size : position;
  }

  Linear clamped(const Value& bound, const Linear& size, const Linear& otherwise) {
    if (is_none(bound)) return otherwise;
    const Linear x = bound_of(bound);
    if (round_.holds(x)) return round_.holds(size - x) ? x : size;
    return round_.holds(x + size) ? x + size : 0;
  }

  void add_slice(const Term& slice) {
    const Linear& size = sizes_[box_.size()];
    const Linear start = clamped(slice.value, size, 0);
    const Linear count = clamped(slice.end, size, size) - start;
    round_.holds(count - 1) ? add(start, count) : add(0, 0);
  }

  /// The box that holds this one in all rounds of the loops inside the one at `depth`.
  [[nodiscard]] MovingBox hull_at(std::size_t depth) const {
    MovingBox hull = box_;
    for (auto& [start, count] : hull) {
      const engine::Interval range = round_.range_of(start, depth + 1);
      std::fill(start.rates.begin() + depth + 1, start.rates.end(), 0);
      start.first = range.begin;
      count += range.size() - 1;
    }
    return hull;
  }

  static bool contains(const MovingBox& window, const MovingBox& box) {
    return std::ranges::equal(window, box, [](const Extent& outer, const Extent& inner) {
      const Linear offset = inner.start - outer.start;
      return offset.is_constant() && offset.first >= 0 && offset.first + inner.count <= outer.count;
    });
  }

  void move_into(const MovingBox& window) {
    for (std::size_t axis = 0; axis < box_.size(); ++axis) box_[axis].start = box_[axis].start - window[axis].start;
  }

  [[nodiscard]] std::ptrdiff_t count_moving(std::size_t depth) const {
    return std::ranges::count_if(box_, [&](const Extent& extent) { return extent.start.rates[depth] != 0; });
  }

  void pick_what_moves(std::size_t depth) {
    for (std::size_t axis = 0; axis < box_.size(); ++axis) {
      if (box_[axis].start.rates[depth] == 0) continue;
      if (box_[axis].count != 1) fail("it takes a moving slice of a tensor that it computes or changes");
      picks.push_back({axis, round_.tensor_of(box_[axis].start)});
      box_[axis] = {0, tensor_.size(axis)};
    }
  }

  const Value& subject_;
  const std::vector<Linear> sizes_;
  Round& round_;
  Tensor tensor_;
  MovingBox box_;
};

Tensor picked(const Tensor& view, const std::vector<MovingIndex::Pick>& picks) {
  Tensor part = view;
  for (const auto& [axis, position] : picks) part = part.index_select(axis, position.unsqueeze(0));
  return with_strides(part, strides_of(view));
}

}  // namespace

std::vector<Term> terms_of(const Expression& index, const Expression::Resolver& resolve, Round* round) {
  std::vector<Term> stack;
  const auto pop = [&] {
    if (stack.back().kind != Term::Kind::Value) fail("... may stand only between the commas of an index");
    Value value = std::move(stack.back().value);
    stack.pop_back();
    return value;
  };
  const auto push = [&](Value value) { stack.push_back({.value = std::move(value)}); };
  const auto combine = [&](std::string_view op) {
    const Value right = pop();
    push(arithmetic(op, pop(), right, round));
  };
  for (const detail::IndexStep& step : index.steps()) {
    if (step.kind == Step::Tuple && &step == &index.steps().back()) break;
    if (step.kind == Step::Integer) push(step.value);
    if (step.kind == Step::Bool) push(step.value != 0);
    if (step.kind == Step::None) push({});
    if (step.kind == Step::Ellipsis) stack.push_back({Term::Kind::Ellipsis});
    if (step.kind == Step::Name) push(resolve(index.name_at(step)));
    if (step.kind == Step::Negate) push(std::int64_t{-1});
    if (step.kind == Step::Negate || step.kind == Step::Multiply) combine("mul");
    if (step.kind == Step::Add) combine("add");
    if (step.kind == Step::Subtract) combine("sub");
    if (step.kind == Step::FloorDivide) combine("floor_divide");
    if (step.kind == Step::Slice) {
      Value stride = pop();
      Value end = pop();
      Value start = pop();
      stack.push_back({Term::Kind::Slice, std::move(start), std::move(end), std::move(stride)});
    }
    if (step.kind == Step::List || step.kind == Step::Tuple) {
      List items(static_cast<std::size_t>(step.value));
      std::generate(items.rbegin(), items.rend(), pop);
      push(std::move(items));
    }
  }
  return stack;
}

bool is_moving_position(const Value& value, const Round& round) {
  if (const auto* varying = symbol_in<Varying>(value)) return varying->kind() == DType::Int64;
  const auto* x = std::get_if<Tensor>(&value);
  return x != nullptr && x->dim() == 0 && is_integer(x->dtype()) && x->dtype() != DType::UInt8 &&
         !round.is_invariant(*x);
}

Linear moving_position(const Linear& index, const Linear& size, Round* round) {
  const auto holds = [&](const Linear& x) { return round != nullptr ? round->holds(x) : x.first >= 0; };
  const Linear position = holds(index) ? index : index + size;
  if (holds(position) && holds(size - position - 1)) return position;
  fail("index {} is out of range for a size of {}", index.first, size.first);
}

std::vector<Linear> sizes_of(const Value& subject) {
  if (const auto* sliding = symbol_in<Sliding>(subject)) return sliding->sizes;
  const auto* tensor = std::get_if<Tensor>(&subject);
  if (tensor == nullptr) fail("it takes a moving part of {}", describe(subject));
  return {tensor->shape().begin(), tensor->shape().end()};
}

Tensor read_moving(const Value& subject, std::span<const Term> terms, Round& round) {
  MovingIndex index(subject, terms, round);
  Tensor part = index.locate();
  if (!index.picks.empty()) {
    const Tensor view = std::exchange(part, picked(part, index.picks));
    round.note_pick(part, view);
  }
  return read_selection(select_items("getitem", part, index.items));
}

void write_moving(const Value& subject, std::span<const Term> terms, const Operand& value, Round& round) {
  MovingIndex index(subject, terms, round);
  const Tensor view = index.locate();
  const Tensor part = picked(view, index.picks);
  write_selection(select_items("setitem", part, index.items), value);
  Tensor mask;
  for (const auto& [axis, position] : index.picks) {
    Shape line(view.shape().size(), 1);
    line[axis] = view.size(axis);
    const Tensor is_there = arange(line[axis], {.device = round.device}).view(line) == position;
    mask = mask.defined() ? mask & is_there : is_there;
  }
  // The tensor is a state, and so is copied at each step anyway.
  if (mask.defined()) view.copy_(where(mask, part, view));
}

}  // namespace weft::frontend
