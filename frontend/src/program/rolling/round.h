// One round of a graph's loop that stands for many. It runs on a guess about them, and checks that guess as it goes.
#pragma once

#include <engine/affine.h>

#include <limits>
#include <unordered_map>

#include "program/rolling/symbols.h"
#include "tensor/impl.h"
#include "tensor/open_loop.h"

namespace weft::frontend {

struct Guess {
  /// For a value that one round leaves to the next.
  struct Carried {
    /// At first a tensor counts as bound anew by each round, and a float as constant. This says the opposite.
    bool is_mended = false;
    /// What a round adds to an integer, or to a length.
    std::optional<std::int64_t> rate;
    /// How far a round looks back from the end of what grows.
    std::int64_t reach = 0;
  };
  /// For a tensor from before the loop that a round writes to.
  struct Written {
    const Base* base = nullptr;
    /// Only a window of it is a state.
    bool slides = false;
    MovingBox window = {};

    /// Makes the window hold the box too. If the two move apart, the whole tensor has to be the state.
    void widen(const MovingBox& box, std::size_t depth);
  };

  /// How many steps are alike, and how many rounds each takes, as a loop of its own if they are more than one.
  std::int64_t steps = std::numeric_limits<std::int64_t>::max();
  std::int64_t block = 1;
  std::vector<Carried> carried = {};
  std::vector<Written> written = {};
};

/// Thrown once a guess has been mended. Any weft::Error means that no guess will do.
struct Retry {
  const Guess* guess;
};

class Round {
 public:
  /// What the round's tensors are to the real ones, where they are not simply the same.
  enum class Role : std::uint8_t {
    Fresh,    // The round made it.
    Shared,   // It is from before the loop, or a copy of a part of such a tensor, and no round writes to it.
    Carried,  // It stands for what the round before left.
    InPlace,  // Every round writes to it, or it is a copy of a part of a tensor that may change.
  };
  struct State {
    std::size_t index = 0;
    Tensor stand_in;
  };

  Round(Round* outer, Guess& guess, bool is_reversed, Device device);

  [[noreturn]] void retry() const { throw Retry{&guess}; }  // NOLINT(hicpp-exception-baseclass)
  /// The rounds that are open, outermost first.
  [[nodiscard]] std::vector<Round*> nest();

  /// `first + rate * round`.
  [[nodiscard]] Linear counting(const Linear& first, std::int64_t rate) const;
  /// The values that x takes in all rounds of the loops from depth `from` in.
  [[nodiscard]] engine::Interval range_of(const Linear& x, std::size_t from = 0) const;
  /// Whether x >= 0 in the first round. If that changes in a later one, the guess ends before it.
  bool holds(const Linear& x);
  /// Of rank 0, in int64.
  Tensor tensor_of(const Linear& x);

  /// Whether its value is the same in every round, and was there before the first.
  [[nodiscard]] bool is_invariant(const Tensor& x) const;
  /// A stand-in for the box of an invariant that moves along one axis.
  Tensor slice_of(const Tensor& x, const MovingBox& box);
  /// That box in each step, in the order of the loop's slices.
  [[nodiscard]] Tensor boxes_of(const Tensor& x, const MovingBox& box) const;
  /// Notes that `copy` stands for a view of `source`, which it does only until either is written to.
  void note_pick(const Tensor& copy, const Tensor& source);
  void check_is_current(const Value& value) const;

  void set_role(const Tensor& x, Role role);
  [[nodiscard]] Role role_of(const Tensor& x) const;
  [[nodiscard]] bool was_written(const Tensor& x) const { return notes_.at(impl_of(x).base.get()).was_written; }
  void before_write(const Base& base);

  /// The stand-in has the strides of `first`.
  State add_state(const Tensor& first);
  void set_next(const State& state, const Tensor& next) { next_[state.index] = on_device(next); }
  /// Throws weft::Error if to copy this part of `whole` would cost far more than the round's own work.
  void check_cost(const Tensor& state, const Tensor& whole) const;
  std::size_t add_output(const Tensor& output);
  OpenLoop::Results close() { return loop_.close(next_, outputs_); }
  /// From the order of the loop's slices to that of its rounds, or back.
  [[nodiscard]] Tensor reordered(const Tensor& stacked) const { return is_reversed ? stacked.flip(0) : stacked; }

  Round* const outer;
  const std::size_t depth;
  Guess& guess;
  const std::int64_t steps;
  const bool is_reversed;
  const Device device;
  /// How many elements its ops have touched, roughly.
  double work = 0;
  /// For so many steps, none writes what a distant one has read as an invariant.
  std::int64_t independent_steps = std::numeric_limits<std::int64_t>::max();

 private:
  struct Note {
    /// Keeps the address from being used again.
    std::shared_ptr<Base> base;
    Role role = Role::Fresh;
    /// For a slice or a pick, what it is a copy of.
    std::shared_ptr<Base> source = {};
    /// For a slice, where it lies in the view that it was cut from.
    std::optional<MovingBox> slice = {};
    bool was_written = false;
    bool is_stale = false;
  };

  [[noreturn]] void retry_with_write(const Base& base, const MovingBox& box);
  [[nodiscard]] const Note* note_on(const Base& base) const;
  [[nodiscard]] Tensor on_device(const Tensor& x) const;

  OpenLoop loop_;
  Tensor counter_;
  std::vector<Tensor> next_;
  std::vector<Tensor> outputs_;
  std::unordered_map<const Base*, Note> notes_;
  std::unordered_multimap<const Base*, Note*> picks_;
};

/// The axis along which the box moves with the loop at `depth`. Throws weft::Error if there are several.
std::optional<std::size_t> moving_axis(const MovingBox& box, std::size_t depth);
/// The view of x that the box is in the first round.
Tensor first_box_of(const Tensor& x, const MovingBox& box);
/// An alias of x that claims other strides, and so gives views and copies where a tensor with those would.
Tensor with_strides(const Tensor& x, const Strides& strides);
/// Whether it is a parameter or a detached tensor, or a view of one.
bool has_own_history(const Tensor& x);

}  // namespace weft::frontend
