// Finds the five coefficients of a recursive filter from its input and its output. The gradient goes back through a
// loop over time, as a loop that runs the other way.
#include <cstdio>

#include "adam.h"
#include "example.h"

using weft::Tensor;

namespace {

/// y[t] = c0 x[t] + c1 x[t-1] + c2 x[t-2] - c3 y[t-1] - c4 y[t-2], for x of shape [time, channels].
Tensor biquad(const Tensor& x, const Tensor& c) {
  const Tensor padded = weft::pad(x, {0, 0, 2, 0});
  const Tensor drive = c[0] * padded["2:"] + c[1] * padded["1:-1"] + c[2] * padded[":-2"];
  const auto step = [&](const std::vector<Tensor>& earlier, const Tensor& input) {
    const Tensor y = input - c[3] * earlier[0] - c[4] * earlier[1];
    return std::pair{std::vector{y, earlier[0]}, y};
  };
  const Tensor silence = weft::zeros({x.size(1)});
  const auto [last, y] = weft::scan(step, std::vector{silence, silence}, drive);
  return y;
}

}  // namespace

int main() {
  weft::manual_seed(1);
  const Tensor truth = weft::tensor({0.2, 0.4, 0.2, -0.6, 0.3});
  const Tensor input = weft::randn({1000, 8}).eval();
  const Tensor heard = (biquad(input, truth) + 0.01 * weft::randn({1000, 8})).eval();

  const Tensor c = weft::zeros({5}, {.requires_grad = true});
  example::Adam optimiser({c}, 0.02);
  for (int step = 0; step < 300; ++step) {
    const Tensor loss = (biquad(input, c) - heard).square().mean();
    if (step % 30 == 0) std::printf("step %3d: loss %.5f\n", step, loss.item<double>());
    loss.backward();
    optimiser.step();
  }
  std::cout << c << '\n';
  example::check(example::close(c, truth, 0.01), "each coefficient is within 0.01 of the filter's");
}
