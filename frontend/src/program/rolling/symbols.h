// What a name may stand for, other than a plain value, in and after a loop that is not unrolled.
#pragma once

#include <frontend/op_table.h>

#include <array>
#include <functional>
#include <optional>

namespace weft::frontend {

/// Of loops inside one another that are all rolled.
constexpr std::size_t kMaxDepth = 8;

/// first + rates[0] * r0 + rates[1] * r1 + ..., where r0 counts the rounds of the outermost loop from 0.
/// Its arithmetic throws weft::Error where it overflows.
struct Linear {
  Linear(std::int64_t first = 0) : first(first) {}

  [[nodiscard]] bool is_constant() const { return *this == Linear(first); }
  bool operator==(const Linear&) const = default;
  friend Linear operator+(Linear a, const Linear& b);
  friend Linear operator*(Linear a, std::int64_t factor);
  friend Linear operator-(const Linear& a, const Linear& b) { return a + b * -1; }

  std::int64_t first;
  std::array<std::int64_t, kMaxDepth> rates = {};
};

/// A number that changes from round to round.
struct Varying final : Symbol {
  explicit Varying(const Linear& linear) : linear(linear) {}
  Varying(Tensor tensor, double low, double high) : tensor(std::move(tensor)), low(low), high(high) {}
  [[nodiscard]] std::string text() const override { return "a number that changes with the round"; }
  [[nodiscard]] DType kind() const { return linear ? DType::Int64 : tensor.dtype(); }

  std::optional<Linear> linear;
  /// Any other number is a tensor of rank 0, in bool, int64 or float64, with bounds that hold in every round.
  Tensor tensor;
  double low = 0;
  double high = 0;
};

struct Extent {
  Linear start;
  std::int64_t count = 0;
};
/// One for each dim.
using MovingBox = std::vector<Extent>;

class Round;

/// A tensor of which a round has only a window, because it is written at a moving place or grows at its end.
struct Sliding final : Symbol {
  struct Window {
    const Round* round = nullptr;
    /// Where it lies in the window before it, or else in the whole. Empty until a write has missed it.
    MovingBox box;
    /// For a box outside it. Gives the tensor from before the loop, if that box of it stays as it is. Else it throws,
    /// to have the round tried with a wider window. No box stands for the whole.
    std::function<Tensor(const MovingBox&)> miss;
  };

  Sliding(std::vector<Linear> sizes, Tensor tensor) : sizes(std::move(sizes)), tensor(std::move(tensor)) {}
  [[nodiscard]] std::string text() const override { return "a tensor that is written at a moving place"; }

  std::vector<Linear> sizes;
  /// Outermost loop first.
  std::vector<Window> windows;
  /// The last window's elements.
  Tensor tensor;
  /// The axis that cat may extend, and at which end.
  std::optional<std::size_t> growth_axis;
  bool grows_at_front = false;
};

/// A list that a loop appends to, or has appended to.
struct LongList final : Symbol {
  /// One item, or a tensor with an item at each position of its first dim.
  struct Run {
    Value items;
    bool is_stacked = false;
    [[nodiscard]] std::int64_t size() const { return is_stacked ? std::get<Tensor>(items).size(0) : 1; }
  };

  [[nodiscard]] std::string text() const override;
  [[nodiscard]] Linear size() const;

  /// How many items come before the runs. A round cannot see them.
  Linear hidden;
  /// Set in a round. Throws, to have it tried with this many of those items in sight.
  std::function<void(std::int64_t)> miss;
  std::vector<Run> runs;
};

template <class Kind>
Value symbol(Kind kind) {
  return std::shared_ptr<const Symbol>(std::make_shared<const Kind>(std::move(kind)));
}

template <class Kind = Symbol>
const Kind* symbol_in(const Value& value) {
  const auto* pointer = std::get_if<std::shared_ptr<const Symbol>>(&value);
  return pointer != nullptr ? dynamic_cast<const Kind*>(pointer->get()) : nullptr;
}

bool is_list(const Value& value);
/// A plain integer if it is constant.
Value value_of_linear(const Linear& linear);
/// If the value is an integer, plain or linear.
std::optional<Linear> linear_in(const Value& value);
/// Those in lists and symbols too.
void for_each_tensor(const Value& value, const std::function<void(const Tensor&)>& visit);

}  // namespace weft::frontend
