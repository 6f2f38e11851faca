#pragma once

#include <cstdint>
#include <cstdlib>
#include <ranges>
#include <string>

namespace weft::testing {

/// The seeds of a randomised test: 0 to `count`, or what WEFT_TEST_SEEDS says as FIRST:END.
inline auto seeds(std::uint64_t count) {
  const char* const chosen = std::getenv("WEFT_TEST_SEEDS");
  if (chosen == nullptr) return std::views::iota(std::uint64_t{0}, count);
  const std::string text = chosen;
  return std::views::iota(std::uint64_t{std::stoull(text)},
                          std::uint64_t{std::stoull(text.substr(text.find(':') + 1))});
}

}  // namespace weft::testing
