// What the examples share: a way to check a result, and to run their graph files.
#pragma once

#include <weft/weft.h>

#include <cstdlib>
#include <iostream>
#include <string>

namespace example {

inline void check(bool holds, const std::string& claim) {
  std::cout << (holds ? "ok: " : "WRONG: ") << claim << '\n' << std::flush;
  if (!holds) std::_Exit(EXIT_FAILURE);
}

inline bool close(const weft::Tensor& a, const weft::Tensor& b, double tolerance) {
  return a.shape() == b.shape() && ((a - b).abs() <= tolerance).all().item<bool>();
}

inline bool equal(const weft::Tensor& a, const weft::Tensor& b) { return close(a, b, 0); }

inline weft::NamedTensors run_graph(const std::string& file, const weft::NamedTensors& inputs = {}) {
  return weft::GraphFile::load(WEFT_EXAMPLE_GRAPHS "/" + file).run(inputs);
}

}  // namespace example
