// The Adam optimiser, as torch.optim.Adam has it.
#pragma once

#include <weft/weft.h>

#include <cmath>
#include <vector>

namespace example {

class Adam {
 public:
  Adam(const std::vector<weft::Tensor>& parameters, double rate) : rate_(rate) {
    slots_.reserve(parameters.size());
    for (const weft::Tensor& w : parameters) slots_.push_back({w, weft::zeros_like(w), weft::zeros_like(w)});
  }

  /// Moves each parameter against its gradient, which it then clears. Nothing runs yet: the forward pass, the
  /// backward pass and this update run together, when a parameter is next used.
  void step() {
    const weft::NoGrad guard;
    ++steps_;
    for (auto& [w, mean, square] : slots_) {
      const weft::Tensor g = w.grad();
      mean.lerp_(g, 1 - kMeanDecay);
      square.lerp_(g * g, 1 - kSquareDecay);
      const weft::Tensor spread = (square / (1 - std::pow(kSquareDecay, steps_))).sqrt() + 1e-8;
      w -= rate_ / (1 - std::pow(kMeanDecay, steps_)) * mean / spread;
      w.zero_grad();
    }
  }

 private:
  static constexpr double kMeanDecay = 0.9;
  static constexpr double kSquareDecay = 0.999;

  struct Slot {
    weft::Tensor parameter;
    weft::Tensor mean;
    weft::Tensor square;
  };
  std::vector<Slot> slots_;
  double rate_;
  int steps_ = 0;
};

}  // namespace example
