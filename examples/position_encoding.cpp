// The transformer's sinusoidal position table. Two strided writes become one kernel that stores each element once.
#include <cmath>

#include "example.h"

using weft::Tensor;

static Tensor position_encoding(std::int64_t length, std::int64_t width) {
  const Tensor position = weft::arange(length).unsqueeze(1);
  const Tensor frequency = weft::pow(10000.0, weft::arange(0, width, 2) / -width);
  Tensor table = weft::zeros({length, width});
  table[":, 0::2"] = weft::sin(position * frequency);
  table[":, 1::2"] = weft::cos(position * frequency);
  return table;
}

int main() {
  const Tensor table = position_encoding(64, 32).eval();
  example::check(weft::stats().kernels == 1, "the table is one kernel");
  std::cout << table[":4, :6"] << '\n';

  const double angle = 50 * std::pow(10000.0, -8.0 / 32);
  example::check(example::close(table["50, 8:10"], weft::tensor({std::sin(angle), std::cos(angle)}), 1e-5),
                 "channels 8 and 9 hold the sine and the cosine of one angle");
  example::check(example::equal(table, example::run_graph("position_encoding.json").at("table")),
                 "position_encoding.json agrees");
}
