// Trains a factorization machine of order 3 with Adam. Its gradient goes back through the ANOVA loop, with its slice
// writes and prefix sums, and into the rows of an embedding table.
#include <cstdio>

#include "adam.h"
#include "example.h"

using weft::Tensor;

namespace {

constexpr std::int64_t kFields = 6;
constexpr std::int64_t kChoices = 10;
constexpr std::int64_t kBatch = 256;
constexpr int kOrder = 3;
constexpr int kSteps = 600;

struct Machine {
  /// One row for each choice in each field.
  Tensor factors;
  /// How much the products of one, two and three fields count, in each column.
  Tensor weights;

  /// `rows` is [batch, fields].
  [[nodiscard]] Tensor score(const Tensor& rows) const {
    const Tensor x = factors[rows];
    Tensor previous = weft::ones({x.size(0), kFields + 1, x.size(2)});
    Tensor total = weft::zeros({x.size(0)});
    for (int t = 0; t < kOrder; ++t) {
      Tensor a = weft::zeros_like(previous);
      a(":, {}:, :", t + 1) += x(":, {}:, :", t) * previous(":, {}:-1, :", t);
      previous = a.cumsum(1);
      total += (previous[":, -1"] * weights[t]).sum(1);
    }
    return total;
  }
};

Tensor random_rows(std::int64_t count) {
  return (weft::rand({count, kFields}) * kChoices).to(weft::DType::Int64) + weft::arange(kFields) * kChoices;
}

}  // namespace

int main() {
  weft::manual_seed(1);
  const Machine truth{weft::randn({kFields * kChoices, 2}).eval(), weft::full({kOrder, 2}, 0.2)};
  const Tensor test_rows = random_rows(4096).eval();
  const Tensor test_scores = truth.score(test_rows).eval();

  const Machine model{(weft::randn({kFields * kChoices, 8}) * 0.3).requires_grad_(),
                      weft::full({kOrder, 8}, 0.1, {.requires_grad = true})};
  const auto unexplained = [&] {
    const weft::NoGrad guard;
    return ((model.score(test_rows) - test_scores).square().mean() / test_scores.var()).item<double>();
  };

  example::Adam optimiser({model.factors, model.weights}, 0.02);
  std::int64_t compiled_halfway = 0;
  for (int step = 0; step < kSteps; ++step) {
    if (step % 60 == 0) std::printf("step %3d: %7.3f%% of the variance is unexplained\n", step, 100 * unexplained());
    const Tensor rows = random_rows(kBatch);
    const Tensor loss = (model.score(rows) - truth.score(rows)).square().mean();
    loss.backward();
    optimiser.step();
    if (step == kSteps / 2) compiled_halfway = weft::stats().compiled;
  }
  example::check(weft::stats().compiled == compiled_halfway, "the second half of the training compiles nothing");
  example::check(unexplained() < 0.01, "the model explains 99% of the variance on rows that it did not train on");
}
