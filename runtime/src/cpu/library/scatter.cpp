// Copies the base, and then writes or combines the values. Threads split an axis other than the indexed one, or else
// the rows of the result. So each element gets its values from one thread, in order.
#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>

#include "cpu/task.h"
#include "cpu/threads.h"

namespace weft::runtime::cpu {
namespace {

using engine::Interval;
using engine::kNoAxis;

/// The rows of a shape, as offsets into three arrays.
class RowWalk {
 public:
  using Offsets = std::array<std::int64_t, 3>;

  struct EveryRow {
    bool operator()(const Offsets& /*first*/) const { return true; }
  };

  /// No two threads get points that differ only on the `serial` axis.
  RowWalk(const Shape& shape, const std::array<Strides, 3>& strides, std::size_t serial, double cycles_per_point) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] > 1)
        add_axis({shape[axis], {strides[0][axis], strides[1][axis], strides[2][axis]}, axis == serial});
    }
    if (axes_.empty()) axes_.push_back({1, {}, true});
    const auto is_free = [](const Axis& axis) { return !axis.is_serial; };
    split_ = static_cast<std::size_t>(std::ranges::find_if(axes_, is_free) - axes_.begin());
    if (split_ == axes_.size()) return;
    grain_ = split_ + 1 == axes_.size() ? kMinSplitRow : 1;
    parts_ = ceil_div(axes_[split_].extent, grain_);
    workers_ = workers_for(parts_, static_cast<double>(element_count(shape)) * cycles_per_point);
  }

  /// Calls `row(first, steps, length, later)`, where `later` starts the same stretch of a row that is due soon.
  /// Where there are several rows, it skips those that are not `wanted(first)`.
  template <class Row, class Wanted = EveryRow>
  void run(Row row, Wanted wanted = {}) const {
    parallel_for(parts_, workers_, [&](int, std::int64_t begin, std::int64_t end) {
      descend(0, {}, {begin * grain_, end * grain_}, row, wanted);
    });
  }

  [[nodiscard]] bool has_rows_for_one_thread() const { return parts_ == 1 && axes_.size() > 1; }
  [[nodiscard]] const Offsets& steps() const { return axes_.back().strides; }
  [[nodiscard]] std::int64_t length() const { return axes_.back().extent; }

 private:
  /// Keeps threads off each other's cache lines.
  static constexpr std::int64_t kMinSplitRow = 64;

  static constexpr std::size_t kRowsAhead = 8;
  static constexpr std::size_t kRowsInBatch = 512;

  struct Axis {
    std::int64_t extent;
    Offsets strides;
    bool is_serial;

    [[nodiscard]] Offsets at(Offsets from, std::int64_t i) const {
      return {from[0] + i * strides[0], from[1] + i * strides[1], from[2] + i * strides[2]};
    }
  };

  void add_axis(const Axis& axis) {
    const bool continues = !axes_.empty() && !axes_.back().is_serial && !axis.is_serial &&
                           std::ranges::equal(axes_.back().strides, axis.strides,
                                              [&](auto outer, auto inner) { return outer == inner * axis.extent; });
    if (continues) {
      axes_.back() = {axes_.back().extent * axis.extent, axis.strides, false};
    } else {
      axes_.push_back(axis);
    }
  }

  void descend(std::size_t depth, Offsets first, Interval share, auto& row, auto& wanted) const {
    const auto range_at = [&](std::size_t level) {
      return level == split_ ? intersect(share, {0, axes_[level].extent}) : Interval{0, axes_[level].extent};
    };
    const Interval range = range_at(depth);
    if (depth + 2 < axes_.size()) {
      for (std::int64_t i = range.begin; i < range.end; ++i)
        descend(depth + 1, axes_[depth].at(first, i), share, row, wanted);
      return;
    }
    const Axis& last = axes_.back();
    const Interval columns = range_at(axes_.size() - 1);
    first = last.at(first, columns.begin);
    if (axes_.size() == 1) return row(first, last.strides, columns.size(), first);
    // Rows are picked in batches, since a branch on each would be mispredicted.
    std::array<std::int64_t, kRowsInBatch> picked;
    for (std::int64_t i = range.begin; i < range.end;) {
      std::size_t count = 0;
      for (; i < range.end && count < picked.size(); ++i) {
        picked[count] = i;
        count += wanted(axes_[depth].at(first, i)) ? 1 : 0;
      }
      for (std::size_t k = 0; k < count; ++k) {
        row(axes_[depth].at(first, picked[k]), last.strides, columns.size(),
            axes_[depth].at(first, picked[std::min(k + kRowsAhead, count - 1)]));
      }
    }
  }

  std::vector<Axis> axes_;
  std::size_t split_ = 0;
  std::int64_t grain_ = 1;
  std::int64_t parts_ = 1;
  int workers_ = 1;
};

Strides without_axis(Strides strides, std::size_t axis) {
  strides[axis] = 0;
  return strides;
}

class ScatterTask final : public Task {
 public:
  ScatterTask(const engine::Scatter& scatter, engine::LibraryCall call)
      : scatter_(scatter),
        call_(std::move(call)),
        strides_(row_major_strides(call_.output().shape)),
        copy_(call_.output().shape, {strides_, call_.inputs[0].strides, strides_}, kNoAxis, 0.5),
        update_(call_.inputs[1].shape,
                {without_axis(strides_, scatter_.axis), call_.inputs[1].strides, call_.inputs[2].strides},
                scatter_.axis, 3),
        owners_(update_.has_rows_for_one_thread() && update_.length() >= kMinRowToOwn
                    ? workers_for(call_.output().shape[scatter_.axis],
                                  static_cast<double>(element_count(call_.inputs[1].shape)))
                    : 1) {}

  [[nodiscard]] std::int64_t scratch_bytes() const override { return 0; }

  void run(const Memory& memory) const override {
    const DType dtype = call_.output().dtype;
    with_bits_of(dtype, [&]<class Bits>(Bits) {
      if (!scatter_.is_in_place) copy<Bits>(memory);
      if (!scatter_.op) {
        update<Bits>(memory, [](Bits, Bits value) { return value; });
      } else if (dtype == DType::UInt8) {
        combine<std::uint8_t>(memory, *scatter_.op);
      } else if (!is_floating(dtype)) {
        combine<std::make_signed_t<Bits>>(memory, *scatter_.op);
      } else {
        combine<std::conditional_t<sizeof(Bits) == sizeof(float), float, double>>(memory, *scatter_.op);
      }
    });
  }

 private:
  using Offsets = RowWalk::Offsets;

  /// A shorter row takes less time to write than to skip.
  static constexpr std::int64_t kMinRowToOwn = 16;

  template <class Bits>
  void copy(const Memory& memory) const {
    auto* output = reinterpret_cast<Bits*>(memory.at(call_.output().location));
    const auto* base = reinterpret_cast<const Bits*>(memory.at(call_.inputs[0].location));
    copy_.run([=](Offsets first, Offsets steps, std::int64_t length, Offsets /*later*/) {
      if (steps[1] == 1) {
        std::copy_n(base + first[1], length, output + first[0]);
      } else if (steps[1] == 0) {
        std::fill_n(output + first[0], length, base[first[1]]);
      } else {
        for (std::int64_t i = 0; i < length; ++i) output[first[0] + i] = base[first[1] + i * steps[1]];
      }
    });
  }

  template <class Number>
  void combine(const Memory& memory, engine::Op op) const {
    // Integers wrap.
    using Wide = std::conditional_t<std::is_integral_v<Number>, std::uint64_t, Number>;
    if (op == engine::Op::Add) {
      update<Number>(memory, [](Number old, Number x) {
        return static_cast<Number>(static_cast<Wide>(old) + static_cast<Wide>(x));
      });
    } else if (op == engine::Op::Mul) {
      update<Number>(memory, [](Number old, Number x) {
        return static_cast<Number>(static_cast<Wide>(old) * static_cast<Wide>(x));
      });
    } else if (op == engine::Op::Max) {
      update<Number>(memory, [](Number old, Number x) { return std::isnan(x) ? x : std::max(old, x); });
    } else {
      update<Number>(memory, [](Number old, Number x) { return std::isnan(x) ? x : std::min(old, x); });
    }
  }

  template <class Element, class Merge>
  void update(const Memory& memory, Merge merge) const {
    auto* output = reinterpret_cast<Element*>(memory.at(call_.output().location));
    const auto* indices = reinterpret_cast<const std::int64_t*>(memory.at(call_.inputs[1].location));
    const auto* values = reinterpret_cast<const Element*>(memory.at(call_.inputs[2].location));
    const std::int64_t stride = strides_[scatter_.axis];
    if (const Offsets& steps = update_.steps(); steps[0] != 1 || steps[1] != 0 || (steps[2] != 1 && steps[2] != 0)) {
      return update_.run([=](Offsets first, Offsets steps, std::int64_t length, Offsets /*later*/) {
        for (std::int64_t i = 0; i < length; ++i) {
          Element& target = output[first[0] + i * steps[0] + indices[first[1] + i * steps[1]] * stride];
          target = merge(target, values[first[2] + i * steps[2]]);
        }
      });
    }
    const auto write_row = [=](Offsets first, Offsets steps, std::int64_t length, Offsets later) {
      // Whole rows go to places that the processor cannot foresee.
      constexpr std::int64_t kLine = 64 / sizeof(Element);
      for (std::int64_t i = 0; i < std::min(length, 8 * kLine); i += kLine) {
        __builtin_prefetch(output + later[0] + indices[later[1]] * stride + i);
        __builtin_prefetch(values + later[2] + i * steps[2]);
      }
      Element* const row = output + first[0] + indices[first[1]] * stride;
      if (steps[2] == 1) {
        std::transform(row, row + length, values + first[2], row, merge);
      } else {
        std::transform(row, row + length, row,
                       [merge, value = values[first[2]]](Element old) { return merge(old, value); });
      }
    };
    const std::int64_t share = ceil_div(call_.output().shape[scatter_.axis], owners_);
    parallel_for(owners_, owners_, [&](int, std::int64_t begin, std::int64_t end) {
      update_.run(write_row, [=](const Offsets& first) {
        return static_cast<std::uint64_t>(indices[first[1]] - begin * share) <
               static_cast<std::uint64_t>((end - begin) * share);
      });
    });
  }

  const engine::Scatter scatter_;
  const engine::LibraryCall call_;
  const Strides strides_;
  const RowWalk copy_;
  const RowWalk update_;
  /// How many threads share out the rows of the result. Each of them reads all the indices.
  const int owners_;
};

}  // namespace

std::unique_ptr<Task> make_task(const engine::Scatter& scatter, engine::LibraryCall call) {
  return std::make_unique<ScatterTask>(scatter, std::move(call));
}

}  // namespace weft::runtime::cpu
