// Lets operator new fail at each point of some work in turn, and checks that the tensors keep their values.
#include "failing_new.h"

#include <weft/weft.h>

#include <cstdio>
#include <cstdlib>

namespace {

using weft::Tensor;

/// Returns whether the work got through.
bool try_with(long allocations) {
  const Tensor x = weft::arange(40'000).view({200, 200}).clone().eval();
  const Tensor log = weft::cat({x, x[":1"]}).eval();
  const Tensor sums = x["0"].cumsum(0);
  const Tensor longer = weft::cat({log, sums["None"]});
  const Tensor written = (x + 1).eval();
  written["0, :2"] = sums["-2:"];
  // At a new place each time, so that its phases are found anew. Done twice, it would show.
  const Tensor counts = weft::zeros({40'000}).eval();
  counts.narrow(0, 4 * (allocations + 1), 2) += 1;

  bool got_through = true;
  allocations_left = allocations;
  try {
    longer.eval();
    written.eval();
    counts.eval();
    (sums * 2 + sums.flip(0)).diff().abs().eval();
  } catch (const std::bad_alloc&) {
    got_through = false;
  }
  allocations_left = -1;

  const bool is_right = longer["-1, -1"].item<int>() == 19'900 && longer["-3, -1"].item<int>() == 39'999 &&
                        written["0, :3"].to_vector<int>() == std::vector{19'701, 19'900, 3} &&
                        log.sum().item<int>() == 799'980'000 + 19'900 && counts.sum().item<int>() == 2;
  if (!is_right) {
    std::printf("a tensor is wrong after a failure at allocation %ld\n", allocations);
    std::exit(1);
  }
  return got_through;
}

}  // namespace

int main() {
  // The kernels are compiled first, since failing_compile.cpp covers that.
  try_with(-1);
  long allocations = 0;
  while (!try_with(allocations)) ++allocations;
  std::printf("survived a failure at each of %ld allocations\n", allocations);
  return allocations > 100 ? 0 : 1;
}
