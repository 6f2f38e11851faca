#include "print/words.h"

#include <fmt/core.h>

#include <algorithm>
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
  for (auto type = types.begin(); type != types.end();) {
    const auto is_alike = [&](const TensorType& other) {
      return other.dtype == type->dtype && other.shape == type->shape;
    };
    const auto end = std::find_if_not(type, types.end(), is_alike);
    text +=
        fmt::format("{}{}{} {}", text.empty() ? "" : " and ", end - type > 1 ? fmt::format("{} x ", end - type) : "",
                    name_of(type->dtype), weft::to_string(type->shape));
    type = end;
  }
  return text;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace weft::engine
