// The C++ of the manual, as it stands there. quotes_test.py checks that it does.
#include <weft/weft.h>

#include <iostream>
#include <sstream>

#include "support/catch.h"

using weft::Tensor;

TEST_CASE("The README's loop sums the products of three distinct fields") {
  const std::int64_t batch = 1;
  const std::int64_t fields = 4;
  const std::int64_t width = 1;
  const Tensor x = weft::arange(1., 5.).view({batch, fields, width});

  Tensor previous = weft::ones({batch, fields + 1, width});
  for (int t = 0; t < 3; ++t) {
    Tensor a = weft::zeros_like(previous);
    a(":, {}:, :", t + 1) += x(":, {}:, :", t) * previous(":, {}:-1, :", t);
    previous = a.cumsum(1);
  }

  CHECK(previous["0, -1, 0"].item<float>() == 1 * 2 * 3 + 1 * 2 * 4 + 1 * 3 * 4 + 2 * 3 * 4);
}

TEST_CASE("The lines of the C++ page run") {
  std::ostringstream printed;
  std::streambuf* const terminal = std::cout.rdbuf(printed.rdbuf());

  weft::Tensor x = weft::randn({8, 39, 16});
  weft::Tensor a = weft::zeros({8, 40, 16});
  a[":, 1:"] += x * 2;
  std::cout << a.cumsum(1)[":, -1"].sum(-1) << '\n';

  std::cout.rdbuf(terminal);
  CHECK(printed.str().starts_with("tensor(["));

  x.sum({0, 1});
  x.sum(1, {.keepdim = true});
  x.diff({.n = 2, .dim = 1, .prepend = x[":, :1"]});
  auto [values, indices] = x.sort({.descending = true});
  x.clamp_({.min = 0});

  CHECK((values.clamp({.min = 0}) == x.gather(-1, indices)).all().item<bool>());
}
