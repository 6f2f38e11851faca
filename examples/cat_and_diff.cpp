// A tour of cat and diff, which work as in PyTorch, but fuse with their neighbours.
#include "example.h"

using weft::Tensor;

static void show(const char* call, const Tensor& result, const weft::Literal& expected) {
  std::cout << result << '\n';
  example::check(example::equal(result, weft::tensor(expected)), call);
}

int main() {
  const Tensor a = weft::tensor({{1, 2, 4}, {7, 0, 3}});
  show("cat along the rows", weft::cat({a, a[":1"]}), {{1, 2, 4}, {7, 0, 3}, {1, 2, 4}});
  show("cat along the columns", weft::cat({a[":, -1:"], a}, 1), {{4, 1, 2, 4}, {3, 7, 0, 3}});
  show("cat promotes dtypes", weft::cat({a[0], weft::tensor({0.5})}), {1.0, 2.0, 4.0, 0.5});

  const Tensor x = weft::tensor({1, 2, 4, 7, 0});
  show("diff", x.diff(), {1, 2, 3, -7});
  show("diff by hand, which fuses just as well", x["1:"] - x[":-1"], {1, 2, 3, -7});
  show("diff twice", x.diff({.n = 2}), {1, 1, -10});
  show("diff along the rows", a.diff({.dim = 0}), {{6, -2, -1}});
  show("diff undoes cumsum", x.cumsum(0).diff({.prepend = weft::tensor({0})}), {1, 2, 4, 7, 0});

  // The acceleration along a track that was recorded in two parts. The joined track is never stored.
  const Tensor early = weft::arange(0, 600).square().eval();
  const Tensor late = weft::arange(600, 1000).square().eval();
  const auto kernels = weft::stats().kernels;
  const Tensor acceleration = weft::cat({early, late}).diff({.n = 2}).eval();
  example::check(weft::stats().kernels - kernels == 1, "cat and two diffs are one kernel");
  example::check(example::equal(acceleration, weft::full({998}, 2)), "squares accelerate by 2, across the seam too");
  example::check(example::equal(acceleration, example::run_graph("cat_and_diff.json").at("acceleration")),
                 "cat_and_diff.json agrees");

  // A mistake throws at the line that makes it, not later at eval().
  std::string message;
  try {
    weft::cat({a, a[":1"]}, 1);
  } catch (const weft::Error& error) {
    message = error.what();
  }
  std::cout << message << '\n';
  example::check(!message.empty(), "shapes that do not fit are refused");
}
