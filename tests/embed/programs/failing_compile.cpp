// Lets operator new fail at points all through the compiling and the linking of a kernel, as it does when another
// thread takes the last memory, and checks that the next attempt succeeds.
#include <weft/weft.h>

#include <cstdio>

#include "failing_new.h"

namespace {

/// Each number gives another kernel of the same size, whose result is 2.
weft::Tensor chain(unsigned number) {
  const weft::Tensor two = weft::tensor({2, 2, 2});
  weft::Tensor x = two;
  for (unsigned bit = 0; bit < 10; ++bit) x = (number >> bit & 1) != 0 ? x.maximum(two) : x.minimum(two);
  return x;
}

}  // namespace

int main() {
  chain(0).eval();
  constexpr long kPlenty = 1L << 40;
  allocations_left = kPlenty;
  chain(1).eval();
  const long all = kPlenty - allocations_left;

  // Linking takes the last few hundred.
  std::vector<long> points;
  for (long point = 0; point < all; point += point < all - 600 ? all / 50 : 7) points.push_back(point);
  unsigned number = 2;
  int failures = 0;
  for (const long point : points) {
    allocations_left = -1;
    const weft::Tensor result = chain(number++);
    allocations_left = point;
    try {
      result.eval();
    } catch (const std::bad_alloc&) {
      ++failures;
    }
    allocations_left = -1;
    if (result.to_vector<int>() != std::vector{2, 2, 2}) return 1;
  }
  std::printf("survived %d failures among %ld allocations\n", failures, all);
  return failures > 50 ? 0 : 1;
}
