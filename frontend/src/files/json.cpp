#include <engine/check.h>
#include <engine/float_mode.h>
#include <fmt/format.h>
#include <frontend/json.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace weft::frontend {
namespace {

/// Receives nlohmann's parsing events.
class TreeBuilder {
 public:
  Json take() { return std::move(root_); }

  bool null() { return add({}); }
  bool boolean(bool value) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  bool binary(nlohmann::json::binary_t&) { return false; }
  bool number_integer(std::int64_t value) { return add(value); }

  bool number_unsigned(std::uint64_t value) {
    if (!std::in_range<std::int64_t>(value)) refuse_integer(std::to_string(value));
    return add(static_cast<std::int64_t>(value));
  }

  bool number_float(double value, const std::string& text) {
    if (text.find_first_not_of("-0123456789") == std::string::npos) refuse_integer(text);
    return add(value);
  }

  bool start_array(std::size_t) { return open(JsonArray()); }
  bool start_object(std::size_t) { return open(JsonObject()); }

  bool key(std::string& name) {
    std::get<JsonObject>(open_.back()).emplace_back(std::move(name), Json());
    return true;
  }

  bool end_array() {
    Json finished = std::move(open_.back());
    open_.pop_back();
    return add(std::move(finished));
  }

  bool end_object() {
    keys_.clear();
    for (const auto& [name, value] : std::get<JsonObject>(open_.back())) keys_.emplace_back(name);
    std::ranges::sort(keys_);
    if (const auto twice = std::ranges::adjacent_find(keys_); twice != keys_.end()) {
      fail("{}: the key '{}' appears twice", path(open_.size() - 1), *twice);
    }
    return end_array();
  }

  bool parse_error(std::size_t, const std::string& token, const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    const bool non_finite = token.ends_with('I') || token.ends_with('N');
    fail("not valid JSON: {:.300}{}", what.substr(what.find("] ") + 2),
         non_finite ? R"( (for Infinity and NaN, write the strings "inf", "-inf" and "nan"))" : "");
  }

 private:
  bool open(Json container) {
    if (open_.size() == kMaxJsonNesting) fail("lists and objects nest deeper than the limit of {}", kMaxJsonNesting);
    open_.push_back(std::move(container));
    return true;
  }

  bool add(Json value) {
    if (++values_ > kMaxJsonValues) fail("there are more JSON values than the limit of {}", kMaxJsonValues);
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (auto* array = std::get_if<JsonArray>(&open_.back())) {
      array->push_back(std::move(value));
    } else {
      std::get<JsonObject>(open_.back()).back().second = std::move(value);
    }
    return true;
  }

  [[noreturn]] void refuse_integer(const std::string& text) const {
    fail("{}: the integer {:.40} does not fit in 64 bits; a float needs a point or an exponent", path(open_.size()),
         text);
  }

  /// Such as "nodes[3].args", through the outermost `depth` containers.
  [[nodiscard]] std::string path(std::size_t depth) const {
    std::string text;
    for (std::size_t i = 0; i < depth; ++i) {
      if (const auto* array = open_[i].as<JsonArray>()) {
        text += fmt::format("[{}]", array->size());
      } else {
        text += (i == 0 ? "" : ".") + open_[i].as<JsonObject>()->back().first;
      }
    }
    return depth == 0 ? "top level" : text;
  }

  std::vector<Json> open_;
  std::vector<std::string_view> keys_;
  std::int64_t values_ = 0;
  Json root_;
};

void append(const Json& json, std::string& text);

void append(std::monostate, std::string& text) { text += "null"; }

template <class Scalar>
void append(const Scalar& value, std::string& text) {
  text += nlohmann::json(value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void append(const JsonArray& array, std::string& text) {
  text += '[';
  for (const Json& item : array) {
    if (&item != array.data()) text += ", ";
    append(item, text);
  }
  text += ']';
}

void append(const JsonObject& object, std::string& text) {
  text += '{';
  for (const auto& member : object) {
    if (&member != object.data()) text += ", ";
    append(member.first, text);
    text += ": ";
    append(member.second, text);
  }
  text += '}';
}

void append(const Json& json, std::string& text) {
  std::visit([&](const auto& value) { append(value, text); }, static_cast<const Json::variant&>(json));
}

}  // namespace

const Json* Json::find(std::string_view key) const {
  if (const auto* object = as<JsonObject>()) {
    for (const auto& [name, value] : *object) {
      if (name == key) return &value;
    }
  }
  return nullptr;
}

Json parse_json(std::string_view text) {
  const DefaultFloatMode mode;
  // The parser would take a zero byte for the end of the text.
  if (const std::size_t at = text.find('\0'); at != std::string_view::npos) {
    fail("not valid JSON: byte {} is zero, so this is binary data or UTF-16, and not UTF-8 text", at);
  }
  TreeBuilder builder;
  nlohmann::json::sax_parse(text, &builder, nlohmann::json::input_format_t::json, true, true);
  return builder.take();
}

std::string to_text(const Json& json) {
  std::string text;
  append(json, text);
  return text;
}

std::string describe(const Json& json) {
  if (std::string text = to_text(json); text.size() <= 60) return text;
  if (json.as<JsonArray>() != nullptr) return "a list";
  return json.as<JsonObject>() != nullptr ? "an object" : "a long string";
}

}  // namespace weft::frontend
