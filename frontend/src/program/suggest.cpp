#include <fmt/core.h>
#include <frontend/suggest.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace weft::frontend {
namespace {

/// Counts insertions, deletions, replacements and swaps of neighbours. Case is free.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> old(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view misspelt, const std::vector<std::string_view>& names) {
  constexpr std::size_t kLongestName = 64;
  std::string_view nearest;
  std::size_t least = misspelt.size() / 2 + 1;
  for (const std::string_view name : names) {
    const std::size_t distance = edit_distance(misspelt.substr(0, kLongestName), name.substr(0, kLongestName));
    if (distance < least) {
      least = distance;
      nearest = name;
    }
  }
  return nearest.empty() ? "" : fmt::format("; did you mean '{}'?", nearest);
}

}  // namespace weft::frontend
