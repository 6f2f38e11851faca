#include "print/words.h"

#include <fmt/core.h>

#include <array>

namespace weft::engine {

std::string bytes_text(std::int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  auto amount = static_cast<double>(bytes);
  for (const char* unit : std::array{"kB", "MB", "GB"}) {
    amount /= 1000;
    if (amount < 1000) return fmt::format("{:.1f} {}", amount, unit);
  }
  return fmt::format("{:.1f} TB", amount / 1000);
}

std::string type_text(const Node& node) {
  std::vector<TensorType> types = result_types(node);
  if (types.empty()) types.push_back({node.dtype, node.shape});
  std::string text;
  for (const auto& [dtype, shape] : types) {
    text += fmt::format("{}{} {}", text.empty() ? "" : " and ", name_of(dtype), weft::to_string(shape));
  }
  return text;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace weft::engine
