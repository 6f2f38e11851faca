#include "rolling/repeats.h"

namespace weft::engine::rolling {
namespace {

/// By the borders of its prefixes, as Knuth, Morris and Pratt find them.
std::int64_t shortest_period(std::span<const std::uint64_t> window, std::vector<std::size_t>& borders) {
  borders.assign(window.size(), 0);
  for (std::size_t i = 1, border = 0; i < window.size(); ++i) {
    while (border > 0 && window[i] != window[border]) border = borders[border - 1];
    if (window[i] == window[border]) ++border;
    borders[i] = border;
  }
  return static_cast<std::int64_t>(window.size() - borders.back());
}

}  // namespace

std::vector<Repeat> find_repeats(std::span<const std::uint64_t> items, std::int64_t& effort) {
  const std::int64_t size = std::ssize(items);
  const std::uint64_t* const item = items.data();
  std::vector<Repeat> repeats;
  std::vector<std::size_t> borders;
  // Six periods of more than half a block cover two whole blocks, wherever they begin.
  for (std::int64_t block = 1; block <= kMaxPeriod && 3 * block <= size; block *= 2) {
    for (std::int64_t at = 0; at + 2 * block <= size; at += block) {
      Repeat repeat{at, at + 2 * block, shortest_period({item + at, item + at + 2 * block}, borders)};
      effort += block;
      if (repeat.period > block || 2 * repeat.period <= block) continue;
      while (repeat.begin > 0 && item[repeat.begin - 1] == item[repeat.begin - 1 + repeat.period]) --repeat.begin;
      while (repeat.end < size && item[repeat.end] == item[repeat.end - repeat.period]) ++repeat.end;
      effort += repeat.end - repeat.begin;
      if (repeat.count() >= kSurelyFound) repeats.push_back(repeat);
      at = (repeat.end / block - 2) * block;
    }
  }
  return repeats;
}

}  // namespace weft::engine::rolling
