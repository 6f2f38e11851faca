#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace weft::testing {

template <class Work>
double microseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

template <class Work>
double median_microseconds(std::size_t runs, const Work& work) {
  std::vector<double> times(runs);
  for (double& time : times) time = microseconds(work);
  std::ranges::sort(times);
  return times[runs / 2];
}

}  // namespace weft::testing
