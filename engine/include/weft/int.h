#pragma once

#include <cstdint>
#include <type_traits>

namespace weft {
namespace detail {

template <class T>
concept ConvertsToInteger = std::is_convertible_v<const T&, std::int64_t>;

/// An integer type, or a class that stands for one. Only a bool gives a bool without narrowing, and a float has no `~`.
template <class T>
concept Integer = ConvertsToInteger<T> && !std::is_enum_v<T> && !requires(const T& value) { bool{value}; } &&
                  requires(const T& value) { ~value; };

template <class T>
concept BoolFloatOrEnum = ConvertsToInteger<T> && !Integer<T>;

}  // namespace detail

/// A dim, a size or a count. Any integer converts to it, and it converts to std::int64_t.
class Int {
 public:
  constexpr Int() = default;
  /// By value, so that a lambda need not capture a constant that it passes.
  template <detail::Integer T>
    requires std::is_integral_v<T>
  constexpr Int(T value) : value_(static_cast<std::int64_t>(value)) {}
  template <detail::Integer T>
    requires std::is_class_v<T>
  constexpr Int(const T& value) : value_(static_cast<std::int64_t>(value)) {}
  template <detail::BoolFloatOrEnum T>
  Int(const T&) = delete;  // A bool, a float or an enum is no dim or size. Cast it if it is meant as one.

  constexpr operator std::int64_t() const { return value_; }

  constexpr Int& operator+=(Int other) { return *this = value_ + other; }
  constexpr Int& operator-=(Int other) { return *this = value_ - other; }
  constexpr Int& operator*=(Int other) { return *this = value_ * other; }
  constexpr Int& operator/=(Int other) { return *this = value_ / other; }
  constexpr Int& operator++() { return *this += 1; }
  constexpr Int& operator--() { return *this -= 1; }
  constexpr Int operator++(int) { return ++*this - 1; }
  constexpr Int operator--(int) { return --*this + 1; }

 private:
  std::int64_t value_ = 0;
};

}  // namespace weft
