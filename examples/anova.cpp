// The ANOVA kernel of factorization machines: the sum of every product of `order` distinct fields.
// A loop of slice writes and prefix sums, which Weft runs as one pass over x.
#include "example.h"

using weft::Tensor;

/// x is [batch, fields, width]. Row i of the result covers the first i fields.
static Tensor anova(const Tensor& x, int order) {
  Tensor previous = weft::ones({x.size(0), x.size(1) + 1, x.size(2)});
  for (int t = 0; t < order; ++t) {
    Tensor a = weft::zeros_like(previous);
    a(":, {}:, :", t + 1) += x(":, {}:, :", t) * previous(":, {}:-1, :", t);  // a[:, t+1:, :] += ...
    previous = a.cumsum(1);
  }
  return previous;
}

int main() {
  const Tensor small = anova(weft::tensor({1.0, 2.0, 3.0, 4.0}).view({1, 4, 1}), 3);
  std::cout << small.flatten() << '\n';
  example::check(small["0, -1, 0"].item<float>() == 50, "1*2*3 + 1*2*4 + 1*3*4 + 2*3*4 is 50");

  // Nothing runs until eval(), or until a value is read.
  const Tensor x = weft::rand({512, 39, 16}).eval();
  const auto kernels = weft::stats().kernels;
  const Tensor table = anova(x, 3).eval();
  example::check(weft::stats().kernels - kernels == 1, "the three rounds are one kernel");

  const Tensor p1 = x.sum(1);
  const Tensor p2 = x.pow(2).sum(1);
  const Tensor p3 = x.pow(3).sum(1);
  const Tensor closed_form = (p1.pow(3) - 3 * p1 * p2 + 2 * p3) / 6;
  example::check(example::close(table[":, -1"] / closed_form, weft::ones_like(p1), 1e-5), "Newton's identity agrees");
  example::check(example::equal(table, example::run_graph("anova.json", {{"x", x}}).at("table")), "so does anova.json");
}
