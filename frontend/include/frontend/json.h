// JSON as a small tree that keeps the order of keys.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace weft::frontend {

struct Json;
using JsonArray = std::vector<Json>;
using JsonObject = std::vector<std::pair<std::string, Json>>;

struct Json : std::variant<std::monostate, bool, std::int64_t, double, std::string, JsonArray, JsonObject> {
  using variant::variant;

  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(this);
  }
  /// Null if this is no object, or has no such key.
  [[nodiscard]] const Json* find(std::string_view key) const;
};

constexpr std::size_t kMaxJsonNesting = 256;
constexpr std::int64_t kMaxJsonValues = 50'000'000;

/// Takes comments and a byte-order mark. Throws weft::Error for bad syntax, a repeated key or a limit passed.
Json parse_json(std::string_view text);

/// On one line.
std::string to_text(const Json& json);
/// For messages: the value if it is short, and else its kind.
std::string describe(const Json& json);

}  // namespace weft::frontend
