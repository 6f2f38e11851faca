// Times what bench.py cannot reach through graph files, and prints it as JSON, in microseconds.
#include <fmt/core.h>
#include <weft/plan.h>

#include "support/workloads.h"
#include "timing.h"

namespace {

using weft::Tensor;
using weft::testing::anova;
using weft::testing::median_microseconds;
using weft::testing::microseconds;
using weft::testing::sample;

weft::Plan anova_plan(const weft::Shape& shape) {
  return {[](const Tensor& x) { return anova(x); }, {{weft::DType::Float32, shape}}};
}

double small_plan() {
  const weft::Plan plan = anova_plan({4, 10, 16});
  const std::vector<float> x(4 * 10 * 16, 0.5F);
  std::vector<float> table(4 * 11 * 16);
  std::vector<std::byte> workspace(plan.workspace_bytes());
  const std::vector<weft::ConstBuffer> inputs{{x.data(), {4, 10, 16}}};
  const std::vector<weft::Buffer> outputs{{table.data(), {4, 11, 16}}};
  return median_microseconds(10'001, [&] { plan.run(inputs, outputs, {workspace.data(), workspace.size()}); });
}

double appends(int count) {
  const Tensor row = sample({8, 1, 128});
  return median_microseconds(9, [&] {
    Tensor cache = row;
    for (int i = 0; i < count; ++i) cache = weft::cat({cache, row}, 1).eval();
  });
}

double large_chain(std::int64_t rows) {
  const Tensor x = sample({rows, 256});
  return median_microseconds(9, [&] { (x * x + 1).cumsum(1).diff({.dim = 1}).eval(); });
}

double wide_cat() {
  std::vector<Tensor> pieces(10'000);
  for (Tensor& piece : pieces) piece = weft::tensor(std::vector<double>(100));
  return microseconds([&] { weft::cat(pieces).eval(); });
}

}  // namespace

/// With an argument it only times the first compile of a process.
int main(int count, char** /*arguments*/) {
  if (count > 1) {
    fmt::print("{}\n", microseconds([] { anova_plan({8192, 39, 64}); }));
    return 0;
  }
  fmt::print(R"({{"small, as a plan": {})", small_plan());
  const Tensor x = sample({4, 10, 16});
  fmt::print(R"(, "small, built anew": {})", median_microseconds(10'001, [&] { anova(x).eval(); }));
  fmt::print(R"(, "2,048 appends": {}, "20,480 appends": {})", appends(2048), appends(20'480));
  fmt::print(R"(, "a chain over 128 MiB": {})", large_chain(1 << 17));
  fmt::print(R"(, "a chain over 1,280 MiB": {})", large_chain(10 << 17));
  fmt::print(", \"a cat of 10,000 pieces, compiling included\": {}}}\n", wide_cat());
}
