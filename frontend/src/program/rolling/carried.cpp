#include "program/rolling/carried.h"

#include <engine/region.h>
#include <weft/functions.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "gradient/lineage.h"
#include "program/rolling/long_lists.h"
#include "program/rolling/varying.h"
#include "tensor/checks.h"

namespace weft::frontend {
namespace {

using Variables = Interpreter::Variables;

/// Each item that a round looks back over is a state.
constexpr std::int64_t kMaxReach = 256;

std::set<const Base*> find_unshared(const LoopNames& names, const Variables& before) {
  std::set<const Base*> bases;
  for (const std::string& name : names.carried) {
    const auto found = before.find(name);
    if (found == before.end()) continue;
    for_each_tensor(found->second, [&](const Tensor& x) {
      const std::shared_ptr<Base>& base = impl_of(x).base;
      // A write to a parameter must meet its refusal.
      if (has_own_history(x) && x.requires_grad()) return;
      if (base.use_count() == 1 && Access::handle(x).use_count() == 1) bases.insert(base.get());
    });
  }
  return bases;
}

std::vector<const Value*> find_inputs(const LoopNames& names, const Variables& before) {
  std::vector<const Value*> values;
  for (const std::string& name : names.inputs) {
    const auto found = before.find(name);
    if (found == before.end() || (names.added_to.contains(name) && is_list(found->second))) continue;
    values.push_back(&found->second);
  }
  return values;
}

bool has_same_form(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         engine::same_strides(a.shape(), strides_of(a), strides_of(b));
}

/// As Python's `is`, but that equal numbers and equal views count too.
bool is_same(const Value& a, const Value& b) {
  const auto compare = [&]<class Kind>(const Kind& x) {
    const Kind& y = std::get<Kind>(b);
    if constexpr (std::same_as<Kind, Tensor>) {
      return share_history(impl_of(x), impl_of(y)) && impl_of(x).steps == impl_of(y).steps && has_same_form(x, y);
    } else if constexpr (std::same_as<Kind, double>) {
      return std::bit_cast<std::uint64_t>(x) == std::bit_cast<std::uint64_t>(y);
    } else if constexpr (std::same_as<Kind, List>) {
      return std::ranges::equal(x, y, is_same);
    } else {
      return x == y;
    }
  };
  return a.index() == b.index() && std::visit(compare, static_cast<const Value::variant&>(a));
}

[[noreturn]] void refuse_change(const std::string& name, const Value& first, const Value& last) {
  fail("a round changes '{}' from {} to {}", name, describe(first), describe(last));
}

/// Visits the leaves of `last`, which must nest as `seen` does.
void for_each_leaf(const std::string& name, const Value& seen, const Value& last,
                   const std::function<void(const Value&)>& visit) {
  const auto* items = std::get_if<List>(&seen);
  if (items == nullptr) return visit(last);
  const auto* others = std::get_if<List>(&last);
  if (others == nullptr || others->size() != items->size()) refuse_change(name, seen, last);
  for (std::size_t i = 0; i < items->size(); ++i) for_each_leaf(name, (*items)[i], (*others)[i], visit);
}

bool has_falling_strides(const Tensor& x) {
  return x.is_contiguous() || std::ranges::is_sorted(strides_of(x), std::greater());
}

Tensor end_of(const Tensor& x, std::size_t axis, std::int64_t count, bool is_front) {
  if (count > x.size(axis)) fail("it reads further back than a growing tensor is long");
  return x.narrow(axis, is_front ? 0 : x.size(axis) - count, count);
}

Tensor with_item_strides(const Tensor& rows, Strides strides) {
  std::int64_t span = 1;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) span += strides[axis] * (rows.shape()[axis + 1] - 1);
  strides.insert(strides.begin(), span);
  return with_strides(rows, strides);
}

}  // namespace

CarriedValues::CarriedValues(Round& round, const LoopNames& names, const Variables& before)
    : round_(round),
      names_(names),
      unshared_(find_unshared(names, before)),
      written_(round, find_inputs(names, before)) {
  for (const std::string& name : names.inputs) {
    const auto found = before.find(name);
    if (found == before.end()) continue;
    seen_[name] = names.carried.contains(name) ? enter(name, found->second, false) : written_.entered(found->second);
  }
}

Value CarriedValues::enter(const std::string& name, const Value& first, bool is_item) {
  const bool is_appended_to = !is_item && names_.added_to.contains(name) && is_list(first);
  if (const auto* list = std::get_if<List>(&first); list != nullptr && !is_appended_to) {
    List items(list->size());
    std::ranges::transform(*list, items.begin(), [&](const Value& item) { return enter(name, item, true); });
    return items;
  }
  const std::size_t slot = leaves_.size();
  if (round_.guess.carried.size() == slot) round_.guess.carried.emplace_back();
  Leaf& leaf = leaves_.emplace_back(&name, &first);
  leaf.first_tensor = tensors_.size();
  const bool grows = !is_item && names_.grown.contains(name) && std::holds_alternative<Tensor>(first);
  leaf.seen = is_appended_to ? enter_list(leaf, slot) : grows ? enter_grown(leaf, slot) : enter_plain(leaf, slot);
  return leaf.seen;
}

Value CarriedValues::enter_plain(Leaf& leaf, std::size_t slot) {
  const Guess::Carried& guess = round_.guess.carried[slot];
  const Value& first = *leaf.first;
  if (const std::optional<Linear> integer = linear_in(first)) {
    leaf.kind = Kind::Integer;
    return value_of_linear(round_.counting(*integer, guess.rate.value_or(0)));
  }
  if (is_float(first) && guess.is_mended) {
    leaf.kind = Kind::Float;
    leaf.state = round_.add_state(tensor_of_number(first, round_));
    return symbol(Varying(leaf.state.stand_in, -HUGE_VAL, HUGE_VAL));
  }
  if (std::holds_alternative<Tensor>(first) && !guess.is_mended) {
    leaf.kind = Kind::Tensor;
    return enter_tensor(*leaf.name, std::get<Tensor>(first), false);
  }
  return written_.entered(first);
}

Tensor CarriedValues::enter_tensor(const std::string& name, const Tensor& first, bool is_in_list) {
  round_.check_is_current(first);
  if (written_.contains(first)) alias_of_written_ = &name;
  const Round::State state = round_.add_state(first);
  round_.set_role(state.stand_in, Round::Role::Carried);
  tensors_.push_back({&name, {}, state, !is_in_list && unshared_.contains(impl_of(first).base.get()), is_in_list});
  return state.stand_in;
}

Value CarriedValues::enter_list(Leaf& leaf, std::size_t slot) {
  const Guess::Carried& guess = round_.guess.carried[slot];
  leaf.kind = Kind::Appended;
  const LongList first = as_long_list(*leaf.first);
  LongList seen;
  seen.hidden = round_.counting(first.size() - guess.reach, guess.rate.value_or(1));
  seen.miss = [&round = round_, slot](std::int64_t count) {
    round.guess.carried[slot].reach += count;
    round.retry();
  };
  if (guess.reach > kMaxReach) fail("it looks {} items back in '{}'", guess.reach, *leaf.name);
  for (std::int64_t position = -guess.reach; position < 0; ++position) {
    const Value item = item_of(first, position, round_.outer);
    if (!std::holds_alternative<Tensor>(item)) fail("it reads {} from the end of '{}'", describe(item), *leaf.name);
    seen.runs.push_back({enter_tensor(*leaf.name, std::get<Tensor>(item), true)});
  }
  return symbol(std::move(seen));
}

Value CarriedValues::enter_grown(Leaf& leaf, std::size_t slot) {
  const Guess::Carried& guess = round_.guess.carried[slot];
  leaf.kind = Kind::Grown;
  const auto& first = std::get<Tensor>(*leaf.first);
  const Growth& growth = names_.grown.at(*leaf.name);
  const std::size_t axis = existing_axis("cat", growth.dim, first);
  // Only at these ranks can cat give other strides than row-major ones.
  if (first.dim() >= 4 && !first.is_contiguous()) fail("'{}' grows by cat, but is not contiguous", *leaf.name);
  if (written_.contains(first)) alias_of_written_ = leaf.name;
  round_.check_is_current(first);
  leaf.state = round_.add_state(end_of(first, axis, guess.reach, growth.is_at_front));
  round_.set_role(leaf.state.stand_in, Round::Role::Shared);

  Sliding seen({first.shape().begin(), first.shape().end()}, leaf.state.stand_in);
  seen.growth_axis = axis;
  seen.grows_at_front = growth.is_at_front;
  seen.sizes[axis] = round_.counting(seen.sizes[axis], guess.rate.value_or(1));
  MovingBox box;
  for (const std::int64_t size : first.shape()) box.push_back({0, size});
  box[axis] = {growth.is_at_front ? 0 : seen.sizes[axis] - guess.reach, guess.reach};
  const auto miss = [&round = round_, slot, axis, growth, end = box[axis],
                     name = leaf.name](const MovingBox& wanted) -> Tensor {
    const Linear further = wanted.empty()       ? 0
                           : growth.is_at_front ? wanted[axis].start + wanted[axis].count - end.count
                                                : end.start - wanted[axis].start;
    if (!further.is_constant() || further.first <= 0) fail("it reads more than the end of '{}', which grows", *name);
    round.guess.carried[slot].reach += further.first;
    round.retry();
  };
  seen.windows.push_back({&round_, std::move(box), miss});
  return symbol(std::move(seen));
}

std::int64_t CarriedValues::leave(const Variables& after, bool ends_loop) {
  std::vector<const Value*> lasts;
  for (const std::string& name : names_.carried) {
    if (!seen_.contains(name)) continue;
    for_each_leaf(name, seen_.at(name), after.at(name), [&](const Value& last) { lasts.push_back(&last); });
  }
  bool is_mended = false;
  for (std::size_t slot = 0; slot < leaves_.size(); ++slot) is_mended = mend(slot, *lasts[slot]) || is_mended;
  if (is_mended) {
    // What moves, and how far it can, may be different now.
    round_.guess = {.block = round_.guess.block, .carried = std::move(round_.guess.carried)};
    round_.retry();
  }
  if (alias_of_written_ != nullptr) fail("it binds '{}' again, and writes to an alias of it", *alias_of_written_);
  for (std::size_t slot = 0; slot < leaves_.size(); ++slot) leave_leaf(slot, *lasts[slot]);
  written_.leave();

  const auto is_local = [&](const std::string& name) { return !seen_.contains(name); };
  const bool leaves_locals = std::ranges::any_of(names_.read_later, is_local);
  const std::int64_t tail = check_aliases(round_, names_, tensors_, appended_, leaves_locals);
  for (const Leaf& leaf : leaves_) {
    if (leaf.kind == Kind::Float && (tail > 0 || !ends_loop || names_.read_later.contains(*leaf.name))) {
      fail("the float '{}' changes from round to round, and is needed after the loop", *leaf.name);
    }
  }
  return tail;
}

bool CarriedValues::mend(std::size_t slot, const Value& last) {
  const Leaf& leaf = leaves_[slot];
  Guess::Carried& guess = round_.guess.carried[slot];
  std::int64_t change = 0;
  switch (leaf.kind) {
    case Kind::Fixed:
      return is_float(leaf.seen) && !is_same(leaf.seen, last) && !std::exchange(guess.is_mended, true);
    case Kind::Tensor:
      return guess.is_mended = is_same(leaf.seen, last);
    case Kind::Float:
      return false;
    case Kind::Integer:
      change = linear_in(last) ? (*linear_in(last) - *linear_in(leaf.seen)).first : 0;
      break;
    case Kind::Appended:
      change = (symbol_in<LongList>(last)->size() - symbol_in<LongList>(leaf.seen)->size()).first;
      break;
    case Kind::Grown:
      const Sliding& seen = *symbol_in<Sliding>(leaf.seen);
      change = symbol_in<Sliding>(last)->tensor.size(*seen.growth_axis) - guess.reach;
      break;
  }
  const std::int64_t assumed = guess.rate.value_or(leaf.kind == Kind::Integer ? 0 : 1);
  if (guess.rate && change != assumed) refuse_change(*leaf.name, *leaf.first, last);
  guess.rate = change;
  return change != assumed;
}

void CarriedValues::leave_leaf(std::size_t slot, const Value& last) {
  Leaf& leaf = leaves_[slot];
  bool keeps_form = true;
  switch (leaf.kind) {
    case Kind::Fixed:
      keeps_form = is_same(leaf.seen, last);
      break;
    case Kind::Integer:
      keeps_form = linear_in(last) == *linear_in(leaf.seen) + *round_.guess.carried[slot].rate;
      break;
    case Kind::Float:
      keeps_form = is_float(last) && symbol_in(last) != nullptr;
      if (keeps_form) round_.set_next(leaf.state, tensor_of_number(last, round_));
      break;
    case Kind::Tensor:
      return leave_tensor(tensors_[leaf.first_tensor], last);
    case Kind::Appended:
      return leave_list(leaf, *symbol_in<LongList>(last));
    case Kind::Grown:
      return leave_grown(leaf, *symbol_in<Sliding>(last));
  }
  if (!keeps_form) refuse_change(*leaf.name, *leaf.first, last);
}

void CarriedValues::leave_tensor(CarriedTensor& carried, const Value& last) {
  const auto* next = std::get_if<Tensor>(&last);
  if (next == nullptr || !has_same_form(*next, carried.state.stand_in)) {
    refuse_change(*carried.name, carried.state.stand_in, last);
  }
  round_.check_cost(*next, *next);
  carried.next = *next;
  round_.set_next(carried.state, *next);
}

void CarriedValues::leave_list(Leaf& leaf, const LongList& last) {
  const auto reach = std::ssize(symbol_in<LongList>(leaf.seen)->runs);
  for (std::int64_t i = 0; i < reach; ++i) {
    leave_tensor(tensors_[leaf.first_tensor + static_cast<std::size_t>(i)], item_of(last, i - reach, &round_));
  }
  std::vector<Tensor> rows;
  Tensor model;
  for (auto run = last.runs.begin() + reach; run != last.runs.end(); ++run) {
    const auto* items = std::get_if<Tensor>(&run->items);
    if (items == nullptr) fail("it appends {} to '{}'", describe(run->items), *leaf.name);
    const Tensor item = run->is_stacked ? items->select(0, 0) : *items;
    if (!model.defined()) model = item;
    // From that rank on, the items' strides could decide those of their stack.
    if (!has_same_form(item, model) || (item.dim() >= 3 && !has_falling_strides(item))) {
      fail("it appends unlike or permuted tensors to '{}'", *leaf.name);
    }
    rows.push_back(run->is_stacked ? *items : items->unsqueeze(0));
    appended_.push_back({leaf.name, *items});
  }
  if (rows.empty()) fail("it appends nothing to '{}'", *leaf.name);
  leaf.output = round_.add_output(cat(rows));
  leaf.item_strides = strides_of(model);
}

void CarriedValues::leave_grown(Leaf& leaf, const Sliding& last) {
  const std::size_t axis = *last.growth_axis;
  const std::int64_t reach = leaf.state.stand_in.size(axis);
  const std::int64_t added = last.tensor.size(axis) - reach;
  round_.check_cost(leaf.state.stand_in, std::get<Tensor>(*leaf.first));
  round_.set_next(leaf.state, end_of(last.tensor, axis, reach, last.grows_at_front));
  leaf.output = round_.add_output(end_of(last.tensor, axis, added, last.grows_at_front));
}

Value CarriedValues::last_value(const Leaf& leaf, const OpenLoop::Results& results) const {
  switch (leaf.kind) {
    case Kind::Tensor: {
      const Round::State& state = tensors_[leaf.first_tensor].state;
      return with_strides(results.last_states[state.index], strides_of(state.stand_in));
    }
    case Kind::Integer: {
      const Linear rate = linear_in(leaf.seen)->rates[round_.depth];
      return value_of_linear(*linear_in(*leaf.first) + rate * round_.steps);
    }
    case Kind::Appended: {
      const Tensor rows = joined_along(round_.reordered(results.outputs[leaf.output]), 0);
      LongList list = as_long_list(*leaf.first);
      list.runs.push_back({with_item_strides(rows, leaf.item_strides), true});
      return symbol(std::move(list));
    }
    case Kind::Grown: {
      const Sliding& seen = *symbol_in<Sliding>(leaf.seen);
      const Tensor& steps = results.outputs[leaf.output];
      const Tensor added =
          joined_along(seen.grows_at_front == round_.is_reversed ? steps : steps.flip(0), *seen.growth_axis);
      const auto& first = std::get<Tensor>(*leaf.first);
      return cat(seen.grows_at_front ? std::vector{added, first} : std::vector{first, added}, *seen.growth_axis)
          .contiguous();
    }
    default:
      return *leaf.first;
  }
}

Variables CarriedValues::commit(const OpenLoop::Results& results) const {
  written_.write_back(results);
  auto leaf = leaves_.begin();
  const std::function<void(Value&)> replace = [&](Value& value) {
    if (auto* items = std::get_if<List>(&value)) {
      std::ranges::for_each(*items, replace);
    } else {
      value = last_value(*leaf++, results);
    }
  };
  Variables lasts;
  for (const std::string& name : names_.carried) {
    if (seen_.contains(name)) replace(lasts[name] = seen_.at(name));
  }
  return lasts;
}

}  // namespace weft::frontend
