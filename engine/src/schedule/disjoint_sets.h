#pragma once

#include <numeric>
#include <vector>

namespace weft::engine {

class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  std::size_t find(std::size_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void absorb(std::size_t survivor, std::size_t other) { parents_[find(other)] = find(survivor); }

 private:
  std::vector<std::size_t> parents_;
};

}  // namespace weft::engine
