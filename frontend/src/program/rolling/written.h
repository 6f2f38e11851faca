// The tensors from before a loop that its rounds write to.
//
// Such a tensor becomes a state, unless the rounds touch it only in a window that moves along one axis. Then what
// enters the window is a sequence, what stays in it is a state, and what leaves it is an output. In `y[t] = y[t - 1] +
// y[t - 2]`, the window is y[t - 2 : t + 1]: y[t] enters, two positions stay, and y[t - 2] leaves.
// A read far from the window is a plain sequence, for as many rounds as it takes the window to get there. So an echo,
// `y[t] += y[t - 4000]`, becomes a loop over blocks of 4000 rounds, each of which is a loop without a state.
#pragma once

#include "program/rolling/round.h"

namespace weft::frontend {

class WrittenTensors {
 public:
  /// `inputs` are all the values through which a round can reach them.
  WrittenTensors(Round& round, const std::vector<const Value*>& inputs);

  [[nodiscard]] bool contains(const Tensor& x) const { return find(x) != nullptr; }
  /// The value as the round sees it.
  [[nodiscard]] Value entered(const Value& value) const;
  /// After the round.
  void leave();
  void write_back(const OpenLoop::Results& results) const;

 private:
  /// A part of a window, from a position on the moving axis.
  struct Part {
    std::int64_t start = 0;
    Round::State state;
  };
  struct Entry {
    Guess::Written guess;
    /// The view of the real tensor that the round works on, and what it has in its place.
    Tensor target;
    Tensor seen;
    /// Several different views lead to it, so that `target` is all of it.
    bool is_whole = false;
    std::vector<Part> parts = {};
    std::size_t output = 0;
  };

  void open_window(Entry& entry);
  [[nodiscard]] const Entry* find(const Tensor& x) const;
  [[nodiscard]] Value entered(const Tensor& x, std::optional<Sliding> around) const;
  void write_window_back(const Entry& entry, const OpenLoop::Results& results) const;

  Round& round_;
  std::vector<Entry> entries_;
};

/// Joins the positions of a first dim, in order, along `axis` of what each holds.
Tensor joined_along(const Tensor& stacked, std::size_t axis);

}  // namespace weft::frontend
