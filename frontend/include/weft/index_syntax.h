// Python's index syntax. One parser checks C++ literals at compile time and reads every index at run time.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft {
namespace detail {

/// One step of an index in postfix order: "1:, %t + 1" is 1 None None Slice t 1 Add Tuple(2).
struct IndexStep {
  enum class Kind : std::uint8_t {
    Integer,
    Bool,
    None,
    Ellipsis,
    Placeholder,
    Name,
    Negate,
    Add,
    Subtract,
    Multiply,
    FloorDivide,
    Slice,
    List,
    Tuple,
  };
  Kind kind = Kind::None;
  /// An integer's or a bool's value, a name's length, or the number of items in a list or a tuple.
  std::int64_t value = 0;
  /// In the text.
  std::size_t position = 0;
};

/// Throws weft::Error. It is not constexpr, so a compiler that reaches it reports the call and its reason.
[[noreturn]] void malformed_index(std::string_view text, std::size_t position, const char* reason);

/// Passes each IndexStep to `emit`.
template <class Emit>
class IndexParser {
 public:
  constexpr IndexParser(std::string_view text, Emit emit) : text_(text), emit_(emit) {}

  constexpr void parse() {
    sequence('\0');
    if (at_ < text_.size()) malformed_index(text_, at_, "expected a comma or the end");
  }

 private:
  using Kind = IndexStep::Kind;
  static constexpr int kMaxNesting = 64;

  static constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
  static constexpr bool is_letter(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

  constexpr void emit(Kind kind, std::size_t position, std::int64_t value = 0) { emit_({kind, value, position}); }
  [[nodiscard]] constexpr char current() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  constexpr char peek() {
    while (current() == ' ' || (current() >= '\t' && current() <= '\r')) ++at_;
    return current();
  }

  constexpr bool take(std::string_view token) {
    if (peek() != token[0] || !text_.substr(at_).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  constexpr std::string_view word() {
    const std::size_t start = at_;
    while (is_letter(current()) || is_digit(current())) ++at_;
    return text_.substr(start, at_ - start);
  }

  /// Items with commas between them, up to a closing bracket or the end.
  constexpr void sequence(char closer) {
    const std::size_t start = at_;
    std::int64_t count = 0;
    bool has_comma = false;
    while (peek() != closer) {
      closer == '\0' ? slice_or_sum() : sum();
      ++count;
      if (!take(",")) break;
      has_comma = true;
    }
    if (closer == ']') return emit(Kind::List, start, count);
    if (has_comma || count == 0) emit(Kind::Tuple, start, count);
  }

  constexpr void slice_or_sum() {
    const std::size_t start = at_;
    peek() == ':' ? emit(Kind::None, at_) : sum();
    if (!take(":")) return;
    slice_bound();
    take(":") ? slice_bound() : emit(Kind::None, at_);
    emit(Kind::Slice, start);
  }

  constexpr void slice_bound() {
    const char next = peek();
    next == ':' || next == ',' || next == '\0' ? emit(Kind::None, at_) : sum();
  }

  constexpr void sum() {
    product();
    while (peek() == '+' || peek() == '-') {
      const std::size_t sign = at_++;
      product();
      emit(text_[sign] == '+' ? Kind::Add : Kind::Subtract, sign);
    }
  }

  constexpr void product() {
    signed_atom();
    while (take("*") || take("//")) {
      const std::size_t sign = at_ - 1;
      signed_atom();
      emit(text_[sign] == '*' ? Kind::Multiply : Kind::FloorDivide, sign);
    }
  }

  constexpr void signed_atom() {
    const std::size_t start = at_;
    bool negative = false;
    while (peek() == '+' || peek() == '-') negative ^= text_[at_++] == '-';
    if (is_digit(peek())) return integer(negative);
    atom();
    if (negative) emit(Kind::Negate, start);
  }

  constexpr void integer(bool negative) {
    const std::size_t start = at_;
    std::int64_t value = 0;
    while (is_digit(current())) {
      const int digit = text_[at_++] - '0';
      if (__builtin_mul_overflow(value, 10, &value) ||
          __builtin_add_overflow(value, negative ? -digit : digit, &value)) {
        malformed_index(text_, start, "the integer does not fit 64 bits");
      }
    }
    if (current() == '.' || is_letter(current())) malformed_index(text_, start, "expected an integer");
    emit(Kind::Integer, start, value);
  }

  constexpr void atom() {
    const std::size_t start = at_;
    if (take("{}")) return emit(Kind::Placeholder, start);
    if (take("...")) return emit(Kind::Ellipsis, start);
    if (take("(")) return bracket(')');
    if (take("[")) return bracket(']');
    if (take("%")) {
      if (!is_letter(current())) malformed_index(text_, at_, "expected a name after %");
      return emit(Kind::Name, start + 1, static_cast<std::int64_t>(word().size()));
    }
    const std::string_view keyword = word();
    if (keyword == "None") return emit(Kind::None, start);
    if (keyword == "True" || keyword == "False") return emit(Kind::Bool, start, keyword == "True" ? 1 : 0);
    malformed_index(text_, start, "expected an integer, a slice, a list, None, ..., True, False, {} or %name");
  }

  constexpr void bracket(char closer) {
    if (++nesting_ > kMaxNesting) malformed_index(text_, at_ - 1, "brackets nest more than 64 deep");
    sequence(closer);
    if (peek() != closer) malformed_index(text_, at_, closer == ']' ? "expected ]" : "expected )");
    ++at_;
    --nesting_;
  }

  std::string_view text_;
  Emit emit_;
  std::size_t at_ = 0;
  int nesting_ = 0;
};

}  // namespace detail

struct RuntimeIndex {
  std::string_view text;
};

/// Lets a string that is built at run time serve as an index. It is checked where it is used.
inline RuntimeIndex runtime_index(std::string_view text) { return {text}; }

/// An index with `Arguments` placeholders.
template <std::size_t Arguments>
struct IndexText {
  IndexText(RuntimeIndex index) : text(index.text) {}

  template <std::convertible_to<std::string_view> Text>
  consteval IndexText(const Text& literal) : text(literal) {
    std::size_t placeholders = 0;
    detail::IndexParser(text, [&](detail::IndexStep step) {
      if (step.kind == detail::IndexStep::Kind::Placeholder) ++placeholders;
      if (step.kind == detail::IndexStep::Kind::Name) detail::malformed_index(text, step.position, "use {} in C++");
    }).parse();
    if (placeholders != Arguments) detail::malformed_index(text, 0, "each {} needs exactly one argument");
  }

  std::string_view text;
};

}  // namespace weft
