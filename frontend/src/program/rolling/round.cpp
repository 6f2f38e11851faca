#include "program/rolling/round.h"

#include <weft/functions.h>

#include <algorithm>

#include "gradient/lineage.h"
#include "tensor/checks.h"
#include "tensor/views.h"

namespace weft::frontend {
namespace {

/// To copy this many elements takes less time than to plan one unrolled round.
constexpr double kSmallState = 1 << 14;
/// For each element that a round works on.
constexpr double kMaxCopies = 16;

ViewAxes axes_of(const MovingBox& box) {
  ViewAxes axes(box.size());
  for (std::size_t axis = 0; axis < box.size(); ++axis) axes[axis] = {box[axis].count, axis, 1};
  return axes;
}

Shape starts_of(const MovingBox& box) {
  Shape starts(box.size());
  std::ranges::transform(box, starts.begin(), [](const Extent& extent) { return extent.start.first; });
  return starts;
}

}  // namespace

void Guess::Written::widen(const MovingBox& box, std::size_t depth) {
  if (window.empty()) window = box;
  slides = !box.empty() && moving_axis(box, depth).has_value();
  for (std::size_t axis = 0; slides && axis < box.size(); ++axis) {
    Extent& extent = window[axis];
    const Linear offset = box[axis].start - extent.start;
    const engine::Interval both = engine::hull({0, extent.count}, {offset.first, offset.first + box[axis].count});
    extent = {extent.start + both.begin, both.size()};
    slides = offset.is_constant();
  }
}

Round::Round(Round* outer, Guess& guess, bool is_reversed, Device device)
    : outer(outer),
      depth(outer != nullptr ? outer->depth + 1 : 0),
      guess(guess),
      steps(guess.steps),
      is_reversed(is_reversed),
      device(device),
      loop_(steps, is_reversed, [this](const char*, const Base& base) { before_write(base); }) {
  if (depth == kMaxDepth) fail("it lies inside {} other loops", depth);
}

std::vector<Round*> Round::nest() {
  std::vector<Round*> rounds(depth + 1);
  for (Round* round = this; round != nullptr; round = round->outer) rounds[round->depth] = round;
  return rounds;
}

Linear Round::counting(const Linear& first, std::int64_t rate) const {
  Linear x = first;
  x.rates[depth] = rate;
  return x;
}

engine::Interval Round::range_of(const Linear& x, std::size_t from) const {
  engine::Interval range{x.first, checked_add(x.first, 1)};
  for (const Round* round = this; round != nullptr && round->depth >= from; round = round->outer) {
    const std::int64_t change = checked_mul(x.rates[round->depth], round->steps - 1);
    std::int64_t& end = change < 0 ? range.begin : range.end;
    end = checked_add(end, change);
  }
  return range;
}

bool Round::holds(const Linear& x) {
  const bool truth = x.first >= 0;
  const Linear margin = truth ? x : Linear(-1) - x;
  if (range_of(margin).begin >= 0) return truth;
  const std::vector<Round*> rounds = nest();
  const Round& culprit = **std::ranges::find_if(rounds, [&](Round* each) { return margin.rates[each->depth] < 0; });
  const std::int64_t slack = std::max<std::int64_t>(range_of(margin, culprit.depth + 1).begin, 0);
  culprit.guess.steps = 1 - slack / margin.rates[culprit.depth];
  culprit.retry();
}

Tensor Round::tensor_of(const Linear& x) {
  Tensor sum;
  for (Round* round : nest()) {
    const std::int64_t rate = x.rates[round->depth];
    if (rate == 0) continue;
    if (!round->counter_.defined()) {
      round->counter_ = round->loop_.slice(round->reordered(arange(round->steps, {.device = device})));
    }
    const Tensor term = rate == 1 ? round->counter_ : round->counter_ * rate;
    sum = sum.defined() ? sum + term : term;
  }
  // Even where it adds 0, so that another start compiles little.
  return sum.defined() ? sum + x.first : full({}, x.first, {.device = device});
}

const Round::Note* Round::note_on(const Base& base) const {
  for (const Round* round = this; round != nullptr; round = round->outer) {
    if (const auto found = round->notes_.find(&base); found != round->notes_.end()) return &found->second;
  }
  return nullptr;
}

bool Round::is_invariant(const Tensor& x) const {
  const Base& base = *impl_of(x).base;
  // An outer loop may cut its slice while this one is open.
  const Note* const note = outer != nullptr ? outer->note_on(base) : nullptr;
  return loop_.is_from_outside(base) || (note != nullptr && note->slice);
}

Tensor Round::boxes_of(const Tensor& x, const MovingBox& box) const {
  const std::size_t axis = moving_axis(box, depth).value();
  const std::int64_t rate = box[axis].start.rates[depth];
  ViewAxes axes = axes_of(box);
  Shape starts = starts_of(box);
  if (is_reversed) starts[axis] += rate * (steps - 1);
  axes.insert(axes.begin(), {steps, axis, is_reversed ? -rate : rate});
  return view_of(x, axes, std::move(starts));
}

Tensor Round::slice_of(const Tensor& x, const MovingBox& box) {
  Tensor slice = with_strides(loop_.slice(boxes_of(on_device(x), box)), strides_of(x));
  const std::shared_ptr<Base>& base = impl_of(slice).base;
  notes_[base.get()] = {base, Role::Shared, impl_of(x).base, box};
  return slice;
}

void Round::note_pick(const Tensor& copy, const Tensor& source) {
  const Note* const earlier = note_on(*impl_of(source).base);
  const std::shared_ptr<Base>& origin =
      earlier != nullptr && earlier->source && !earlier->slice ? earlier->source : impl_of(source).base;
  const std::shared_ptr<Base>& base = impl_of(copy).base;
  const Role role = role_of(source) == Role::Shared ? Role::Shared : Role::InPlace;
  picks_.emplace(origin.get(), &(notes_[base.get()] = {base, role, origin}));
}

void Round::check_is_current(const Value& value) const {
  if (outer != nullptr) outer->check_is_current(value);
  if (picks_.empty()) return;
  for_each_tensor(value, [&](const Tensor& x) {
    const auto found = notes_.find(impl_of(x).base.get());
    if (found == notes_.end() || !found->second.is_stale) return;
    fail("it reads a view at a moving place after a write to its tensor; clone the view first");
  });
}

void Round::set_role(const Tensor& x, Role role) { notes_[impl_of(x).base.get()] = {impl_of(x).base, role}; }

Round::Role Round::role_of(const Tensor& x) const {
  if (const auto found = notes_.find(impl_of(x).base.get()); found != notes_.end()) return found->second.role;
  return is_invariant(x) ? Role::Shared : Role::Fresh;
}

void Round::retry_with_write(const Base& base, const MovingBox& box) {
  const auto known = std::ranges::find(guess.written, &base, &Guess::Written::base);
  if (known != guess.written.end()) {
    known->widen(box, depth);
  } else {
    // The box may be of another view than the one that will slide.
    guess.written.push_back({&base, !box.empty()});
  }
  retry();
}

void Round::before_write(const Base& base) {
  for (Round* round = this; round != nullptr; round = round->outer) {
    const auto found = round->notes_.find(&base);
    if (found == round->notes_.end()) continue;
    Note& note = found->second;
    if (note.slice) round->retry_with_write(*note.source, *note.slice);
    if (note.source) fail("it writes through a view whose place is not a plain stack of slices");
    if (note.role == Role::Shared) fail("it writes to a tensor that grows by cat");
    note.was_written = true;
  }
  if (loop_.is_from_outside(base)) retry_with_write(base, {});
  for (auto [pick, end] = picks_.equal_range(&base); pick != end; ++pick) pick->second->is_stale = true;
}

Tensor Round::on_device(const Tensor& x) const {
  if (x.device() != device) fail("it has a tensor on {}, but runs on {}", x.device().name(), device.name());
  return x;
}

Round::State Round::add_state(const Tensor& first) {
  next_.emplace_back();
  return {next_.size() - 1, with_strides(loop_.state(on_device(first)), strides_of(first))};
}

void Round::check_cost(const Tensor& state, const Tensor& whole) const {
  if (static_cast<double>(state.numel()) <= std::max(kSmallState, kMaxCopies * work)) return;
  fail("it changes little of a tensor of shape {}, of which each step would have to copy {} elements",
       to_string(whole.shape()), state.numel());
}

std::size_t Round::add_output(const Tensor& output) {
  outputs_.push_back(on_device(output));
  return outputs_.size() - 1;
}

std::optional<std::size_t> moving_axis(const MovingBox& box, std::size_t depth) {
  std::optional<std::size_t> found;
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    if (box[axis].start.rates[depth] == 0) continue;
    if (found) fail("its index moves along two dims at once");
    found = axis;
  }
  return found;
}

Tensor first_box_of(const Tensor& x, const MovingBox& box) { return view_of(x, axes_of(box), starts_of(box)); }

Tensor with_strides(const Tensor& x, const Strides& strides) {
  return strides == strides_of(x) ? x : alias_of(x, {x.dtype(), x.shape(), strides});
}

bool has_own_history(const Tensor& x) {
  const TensorImpl& impl = impl_of(x);
  const std::lock_guard lock(impl.base->mutex);
  return impl.lineage && impl.lineage->root;
}

}  // namespace weft::frontend
