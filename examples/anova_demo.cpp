// Runs the ANOVA loop fused and unfused, and compares the results and the times.
#include <weft/weft.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

using weft::Tensor;

namespace {

constexpr const char* kLoop = R"(  Tensor previous = weft::ones({batch, fields + 1, width});
  for (int t = 0; t < 3; ++t) {
    Tensor a = weft::zeros_like(previous);
    a(":, {}:, :", t + 1) += x(":, {}:, :", t) * previous(":, {}:-1, :", t);
    previous = a.cumsum(1);
  }
)";

Tensor anova(const Tensor& x) {
  Tensor previous = weft::ones({x.size(0), x.size(1) + 1, x.size(2)}, {.device = x.device()});
  for (int t = 0; t < 3; ++t) {
    Tensor a = weft::zeros_like(previous);
    a(":, {}:, :", t + 1) += x(":, {}:, :", t) * previous(":, {}:-1, :", t);
    previous = a.cumsum(1);
  }
  return previous;
}

struct Measurement {
  long long kernels = 0;
  double milliseconds = 0;
};

/// The median of several runs, each of which builds the graph anew.
Measurement measure(const Tensor& x, std::size_t runs) {
  std::vector<Measurement> all(runs);
  for (Measurement& run : all) {
    const auto kernels = weft::stats().kernels;
    const auto start = std::chrono::steady_clock::now();
    anova(x).eval();
    run.milliseconds = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    run.kernels = weft::stats().kernels - kernels;
  }
  std::ranges::sort(all, {}, &Measurement::milliseconds);
  return all[runs / 2];
}

}  // namespace

int main() {
  const Tensor x = weft::randn({8192, 39, 64}).eval();
  const Tensor plain_x = x.to(weft::Device::reference()).eval();
  std::printf("The ANOVA loop, on x of float32 [8192, 39, 64]:\n\n%s\n", kLoop);

  const Measurement fused = measure(x, 11);
  std::printf("  fused    %3lld kernel  %8.1f ms\n", fused.kernels, fused.milliseconds);
  const Measurement unfused = measure(plain_x, 3);
  std::printf("  unfused  %3lld kernels %8.1f ms   (the reference evaluator: one pass for each op, on one thread)\n\n",
              unfused.kernels, unfused.milliseconds);

  const bool same = (anova(x) == anova(plain_x).to(x.device())).all().item<bool>();
  std::printf("Fused is %.0f times as fast, and the results %s.\n", unfused.milliseconds / fused.milliseconds,
              same ? "are equal" : "DIFFER");
  return same && fused.kernels == 1 ? 0 : 1;
}
