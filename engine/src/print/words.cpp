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
  return fmt::format("{} {}", name_of(node.dtype), weft::to_string(node.shape));
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

bool is_work(const Node& node) {
  return !node.inputs.empty() && node.as<View>() == nullptr && node.as<Reshape>() == nullptr;
}

}  // namespace weft::engine
