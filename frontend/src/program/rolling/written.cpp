#include "program/rolling/written.h"

#include <algorithm>

#include "gradient/lineage.h"
#include "tensor/checks.h"
#include "tensor/strides.h"
#include "tensor/views.h"

namespace weft::frontend {
namespace {

/// Up to this many lags are states of their own, which can stay in registers.
constexpr std::int64_t kMaxLags = 16;
/// More lags are one state. To shift this many elements of it takes about as long as to start an inner loop.
constexpr std::int64_t kLongestShift = 256;

/// How a window moves along its axis, in positions of the window.
struct Motion {
  Motion(const MovingBox& window, std::size_t depth)
      : axis(moving_axis(window, depth).value()), rate(window[axis].start.rates[depth]) {
    const std::int64_t width = window[axis].count;
    fresh = std::min(std::abs(rate), width);
    kept = width - fresh;
    entering = rate > 0 ? kept : 0;
    leaving = rate > 0 ? 0 : kept;
    staying = rate > 0 ? 0 : fresh;
  }

  [[nodiscard]] MovingBox part(MovingBox window, std::int64_t start, std::int64_t count) const {
    window[axis] = {window[axis].start + start, count};
    return window;
  }

  std::size_t axis;
  std::int64_t rate;
  /// How many positions enter in each round, and how many are left from the round before.
  std::int64_t fresh;
  std::int64_t kept;
  /// Where those two parts start, and where the part does that leaves after the round.
  std::int64_t entering;
  std::int64_t staying;
  std::int64_t leaving;
};

Tensor whole_of(const Tensor& x) {
  const TensorImpl& impl = impl_of(x);
  const std::lock_guard lock(impl.base->mutex);
  const engine::Node& node = *impl.base->value.node();
  return Access::wrap(std::make_shared<TensorImpl>(Geometry{node.dtype, node.shape, row_major_strides(node.shape)},
                                                   impl.device, impl.base));
}

/// Whether a box that misses the window can be read from the tensor as it was before the loop.
bool is_apart(Round& round, const MovingBox& window, const MovingBox& box) {
  const Motion motion(window, round.depth);
  const auto swept = [&](const Extent& extent) {
    const engine::Interval starts = round.range_of(extent.start);
    return engine::Interval{starts.begin, starts.end - 1 + extent.count};
  };
  const Linear offset = box[motion.axis].start - window[motion.axis].start;
  std::int64_t across = 1;
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    if (axis == motion.axis && offset.is_constant()) continue;
    if (engine::intersect(swept(window[axis]), swept(box[axis])).empty()) return true;
    across *= window[axis].count;
  }
  if (!offset.is_constant()) return false;
  const std::int64_t gap = std::max(offset.first - window[motion.axis].count, -offset.first - box[motion.axis].count);
  const std::int64_t steps = gap / std::abs(motion.rate) + 1;
  if (steps <= kMaxLags || gap * across <= kLongestShift) return false;
  round.independent_steps = std::min(round.independent_steps, steps);
  return true;
}

}  // namespace

WrittenTensors::WrittenTensors(Round& round, const std::vector<const Value*>& inputs) : round_(round) {
  for (const Guess::Written& guess : round.guess.written) {
    if (round.outer != nullptr) round.outer->before_write(*guess.base);
    Entry entry{guess, {}, {}};
    bool mixes_histories = false;
    const auto note_view = [&](const Tensor& x) {
      if (impl_of(x).base.get() != guess.base) return;
      if (!entry.target.defined()) entry.target = x;
      mixes_histories = mixes_histories || !share_history(impl_of(x), impl_of(entry.target));
      entry.is_whole = entry.is_whole || overlaps_itself(x.shape(), strides_of(x)) ||
                       x.dtype() != entry.target.dtype() || impl_of(x).steps != impl_of(entry.target).steps;
    };
    for (const Value* input : inputs) for_each_tensor(*input, note_view);
    if (!entry.target.defined()) fail("it writes to an item of a list that grows");
    if (mixes_histories || (has_own_history(entry.target) && (entry.is_whole || entry.target.requires_grad()))) {
      fail("it writes to a parameter, or to a tensor that it also reads detached");
    }
    if (entry.is_whole) entry.target = whole_of(entry.target);
    entry.guess.slides = guess.slides && !entry.is_whole;

    if (entry.guess.slides) {
      open_window(entry);
    } else {
      entry.seen = entry.parts.emplace_back(0, round.add_state(entry.target)).state.stand_in;
    }
    round.set_role(entry.seen, Round::Role::InPlace);
    entries_.push_back(std::move(entry));
  }
}

void WrittenTensors::open_window(Entry& entry) {
  const MovingBox& window = entry.guess.window;
  if (window.empty()) {
    entry.seen = entry.target.clone();
    return;
  }
  const Motion motion(window, round_.depth);
  const std::int64_t thickness = motion.kept <= kMaxLags * motion.fresh ? motion.fresh : motion.kept;
  std::vector<Tensor> pieces;
  for (std::int64_t done = 0; done < motion.kept; done += thickness) {
    const std::int64_t start = motion.staying + done;
    const Tensor first =
        first_box_of(entry.target, motion.part(window, start, std::min(thickness, motion.kept - done)));
    pieces.push_back(entry.parts.emplace_back(start, round_.add_state(first)).state.stand_in);
  }
  pieces.insert(motion.rate > 0 ? pieces.end() : pieces.begin(),
                round_.slice_of(entry.target, motion.part(window, motion.entering, motion.fresh)));
  entry.seen = with_strides(cat(pieces, motion.axis), strides_of(entry.target));
}

const WrittenTensors::Entry* WrittenTensors::find(const Tensor& x) const {
  const Base* const base = impl_of(x).base.get();
  const auto found = std::ranges::find(entries_, base, [](const Entry& entry) { return entry.guess.base; });
  return found != entries_.end() ? &*found : nullptr;
}

Value WrittenTensors::entered(const Tensor& x, std::optional<Sliding> around) const {
  const Entry& entry = *find(x);
  if (!entry.guess.slides) {
    const TensorImpl& impl = impl_of(x);
    const std::shared_ptr<Base>& base = impl_of(entry.seen).base;
    Tensor seen = entry.is_whole
                      ? Access::wrap(std::make_shared<TensorImpl>(impl.geometry, impl.device, base, impl.steps))
                      : with_strides(entry.seen, strides_of(x));
    if (!around) return seen;
    around->tensor = std::move(seen);
    return symbol(std::move(*around));
  }
  Sliding sliding = around ? std::move(*around) : Sliding({x.shape().begin(), x.shape().end()}, {});
  sliding.tensor = entry.seen;
  const auto miss = [&round = round_, slot = &entry - entries_.data(), before = entry.target](const MovingBox& box) {
    Guess::Written& guess = round.guess.written[static_cast<std::size_t>(slot)];
    if (!box.empty() && (guess.window.empty() || is_apart(round, guess.window, box))) return before;
    guess.widen(box, round.depth);
    round.retry();
  };
  sliding.windows.push_back({&round_, entry.guess.window, miss});
  return symbol(std::move(sliding));
}

Value WrittenTensors::entered(const Value& value) const {
  bool is_touched = false;
  if (!entries_.empty()) for_each_tensor(value, [&](const Tensor& x) { is_touched = is_touched || contains(x); });
  if (!is_touched) return value;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return entered(*tensor, {});
  if (const auto* sliding = symbol_in<Sliding>(value)) return entered(sliding->tensor, *sliding);
  const auto* list = std::get_if<List>(&value);
  if (list == nullptr) fail("it writes to an item of a list that another loop has made");
  List items(list->size());
  std::ranges::transform(*list, items.begin(), [&](const Value& item) { return entered(item); });
  return items;
}

void WrittenTensors::leave() {
  for (Entry& entry : entries_) {
    if (!entry.guess.slides) {
      round_.check_cost(entry.seen, entry.target);
      round_.set_next(entry.parts[0].state, entry.seen);
      continue;
    }
    if (entry.guess.window.empty()) fail("it writes to a tensor in some rounds only");
    const Motion motion(entry.guess.window, round_.depth);
    for (const auto& [start, state] : entry.parts) {
      round_.set_next(state, entry.seen.narrow(motion.axis, start + motion.rate, state.stand_in.size(motion.axis)));
    }
    const Tensor leaving = entry.seen.narrow(motion.axis, motion.leaving, motion.fresh);
    entry.output = round_.add_output(leaving);
    round_.work += static_cast<double>(leaving.numel());
    round_.check_cost(entry.seen, entry.target);
  }
}

void WrittenTensors::write_back(const OpenLoop::Results& results) const {
  for (const Entry& entry : entries_) {
    if (entry.guess.slides) {
      write_window_back(entry, results);
    } else {
      entry.target.copy_(results.last_states[entry.parts[0].state.index]);
    }
  }
}

void WrittenTensors::write_window_back(const Entry& entry, const OpenLoop::Results& results) const {
  const MovingBox& window = entry.guess.window;
  const Motion motion(window, round_.depth);
  const std::int64_t steps = round_.steps;
  const Tensor& outputs = results.outputs[entry.output];
  const Tensor rising = (motion.rate < 0) == round_.is_reversed ? outputs : outputs.flip(0);

  MovingBox lowest = motion.part(window, motion.leaving + std::min<std::int64_t>(motion.rate * (steps - 1), 0), 0);
  const std::int64_t distance = std::abs(motion.rate);
  lowest[motion.axis].count = distance * (steps - 1) + motion.fresh;
  const Tensor span = first_box_of(entry.target, lowest);
  if (motion.fresh == distance) {
    span.copy_(joined_along(rising, motion.axis));
  } else {
    ViewAxes apart = whole_axes(span.shape());
    apart[motion.axis].size = motion.fresh;
    apart.insert(apart.begin(), {steps, motion.axis, distance});
    view_of(span, apart).copy_(rising);
  }
  for (const auto& [start, state] : entry.parts) {
    const Tensor& last = results.last_states[state.index];
    first_box_of(entry.target, motion.part(window, start + motion.rate * steps, last.size(motion.axis))).copy_(last);
  }
}

Tensor joined_along(const Tensor& stacked, std::size_t axis) {
  return with_axis_moved(stacked, 0, axis).flatten(axis, axis + 1);
}

}  // namespace weft::frontend
