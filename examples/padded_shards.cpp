// Shares a matrix among a grid of workers, and merges their results. split_nd pads the matrix so that it divides
// evenly, and concat_nd strips the padding again.
#include <vector>

#include "example.h"

using weft::Tensor;

int main() {
  const Tensor matrix = weft::arange(1, 36).view({5, 7});
  const weft::Shape grid = {2, 2};
  const weft::Shape padding = {1, 1};

  std::vector<Tensor> shards = matrix.split_nd(grid, padding);
  std::cout << "The last shard:\n" << shards.back() << '\n';
  example::check(example::equal(shards.back(), weft::tensor({{26, 27, 28, 0}, {33, 34, 35, 0}, {0, 0, 0, 0}})),
                 "the padding is zeros at the high ends");
  example::check(example::equal(weft::concat_nd(shards, grid, padding), matrix), "concat_nd undoes split_nd");

  // Each worker adds its own mark.
  for (std::size_t worker = 0; worker < shards.size(); ++worker) shards[worker] += 100 * worker;
  weft::eval(shards);

  const auto kernels = weft::stats().kernels;
  const Tensor merged = weft::concat_nd(shards, grid, padding).eval();
  example::check(weft::stats().kernels - kernels == 1, "merging and stripping are one kernel");
  std::cout << merged << '\n';

  const Tensor worker = 2 * (weft::arange(5).unsqueeze(1) >= 3) + (weft::arange(7) >= 4);
  example::check(example::equal(merged, matrix + 100 * worker), "the shards go in row-major order");
  example::check(example::equal(merged, example::run_graph("padded_shards.json").at("merged")),
                 "padded_shards.json agrees");
}
