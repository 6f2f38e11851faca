// The small value types that ops take.
#pragma once

#include <weft/dtype.h>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

namespace weft {

class Tensor;

namespace frontend {
struct TensorImpl;
struct Access;
}  // namespace frontend

namespace detail {

/// std::complex, without the cost of its header.
template <class T>
concept Complex = std::floating_point<typename T::value_type> && requires(const T& value) { value.imag(); };

template <class T>
concept Numeric = std::is_arithmetic_v<T> || Complex<T>;

// This header's code runs in the caller's floating-point mode, which may round in any direction and take a subnormal
// for zero. So the library does the conversions that a mode could change.

double nearest_double(float value);
double nearest_double(std::int64_t value);
double nearest_double(std::uint64_t value);

template <class T>
constexpr double as_double(T value) {
  if (std::is_constant_evaluated()) return static_cast<double>(value);
  if constexpr (std::same_as<T, float>) {
    return nearest_double(value);
  } else if constexpr (std::integral<T> && sizeof(T) == 8) {
    return nearest_double(static_cast<std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>(value));
  } else {
    return static_cast<double>(value);
  }
}

constexpr bool is_zero(double value) { return __builtin_bit_cast(std::uint64_t, value) << 1 == 0; }

}  // namespace detail

/// The dtype whose elements are C++'s T.
template <detail::Numeric T>
constexpr DType dtype_of() {
  if constexpr (std::same_as<T, bool>) {
    return DType::Bool;
  } else if constexpr (detail::Complex<T>) {
    return dtype_of<typename T::value_type>() == DType::Float32 ? DType::Complex64 : DType::Complex128;
  } else if constexpr (std::floating_point<T>) {
    static_assert(sizeof(T) <= 8, "Weft has no long double");
    return sizeof(T) == 4 ? DType::Float32 : DType::Float64;
  } else if constexpr (std::unsigned_integral<T>) {
    static_assert(sizeof(T) == 1, "uint8 is the only unsigned dtype");
    return DType::UInt8;
  } else {
    return sizeof(T) == 1 ? DType::Int8 : sizeof(T) == 2 ? DType::Int16 : sizeof(T) == 4 ? DType::Int32 : DType::Int64;
  }
}

/// A number as Python has it: a bool, an integer, a float or a complex number, with no width of its own.
class Number {
 public:
  template <detail::Numeric T>
  constexpr Number(T value) {
    if constexpr (detail::Complex<T>) {
      kind_ = DType::Complex128;
      real_ = detail::as_double(value.real());
      imag_ = detail::as_double(value.imag());
    } else {
      real_ = detail::as_double(value);
      if constexpr (std::integral<T>) {
        kind_ = std::same_as<T, bool> ? DType::Bool : DType::Int64;
        integer_ = static_cast<std::int64_t>(+value);
      }
    }
  }

  /// Bool, Int64, Float64 or Complex128.
  [[nodiscard]] constexpr DType kind() const { return kind_; }
  /// For a bool or an integer.
  [[nodiscard]] constexpr std::int64_t as_integer() const { return integer_; }
  [[nodiscard]] constexpr double real() const { return real_; }
  [[nodiscard]] constexpr double imag() const { return imag_; }
  [[nodiscard]] constexpr bool equals(double value) const {
    const bool is_same = detail::is_zero(value) ? detail::is_zero(real_) : real_ == value;
    return is_same && detail::is_zero(imag_);
  }

 private:
  DType kind_ = DType::Float64;
  std::int64_t integer_ = 0;
  double real_ = 0;
  double imag_ = 0;
};

/// A tensor or a number.
class Operand {
 public:
  Operand(const Tensor& tensor);
  Operand(Number number) : number_(number) {}
  template <detail::Numeric T>
  Operand(T number) : number_(number) {}

  [[nodiscard]] bool is_tensor() const { return tensor_ != nullptr; }
  [[nodiscard]] Tensor tensor() const;
  [[nodiscard]] const Number& number() const { return number_; }

 private:
  friend frontend::Access;
  std::shared_ptr<frontend::TensorImpl> tensor_;
  Number number_ = 0;
};

namespace detail {

template <class T>
concept Indexer = std::convertible_to<const T&, Operand> && !std::floating_point<T> && !Complex<T>;

}  // namespace detail

/// What Python takes in an index: an integer, a bool or a tensor.
struct Subscript : Operand {
  template <detail::Indexer T>
  Subscript(const T& index) : Operand(index) {}
};

/// Python's int or list of ints, such as one dim or several. Made without a value, it stands for None.
struct Dims : PerAxis<std::int64_t> {
  enum class Given : std::uint8_t { Nothing, Integer, List };

  Dims() = default;
  template <detail::Integer T>
  Dims(const T& dim) : SmallVector{dim}, given(Given::Integer) {}
  template <detail::BoolFloatOrEnum T>
  Dims(const T&) = delete;  // A bool, a float or an enum is no dim or size. Cast it if it is meant as one.
  Dims(std::initializer_list<Int> dims) : SmallVector(dims), given(Given::List) {}
  template <std::same_as<std::initializer_list<std::int64_t>> List>
  Dims(List dims) : Dims(Shape(dims)) {}
  Dims(const std::vector<std::int64_t>& dims) : Dims(Shape(dims)) {}
  Dims(const Shape& dims) : SmallVector(dims), given(Given::List) {}

  Given given = Given::Nothing;
};

/// Python's float or list of floats. Made without a value, it stands for None.
struct FloatOrFloats : PerAxis<double> {
  FloatOrFloats() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  FloatOrFloats(T value) : SmallVector{detail::as_double(value)} {}
  FloatOrFloats(std::initializer_list<double> values) : SmallVector(values), is_list(true) {}
  FloatOrFloats(const std::vector<double>& values) : SmallVector(values.begin(), values.end()), is_list(true) {}

  bool is_list = false;
};

/// A convolution's padding: one size, a size for each spatial dim, "valid" or "same".
struct ConvPadding {
  template <std::convertible_to<Dims> Sizes>
  ConvPadding(const Sizes& given) : sizes(given) {}
  ConvPadding(std::initializer_list<Int> given) : sizes(given) {}
  template <std::convertible_to<std::string_view> Name>
  ConvPadding(const Name& name) : mode(name) {}

  Dims sizes = {};
  std::optional<std::string_view> mode = {};
};

/// A number, or lists of numbers nested to any depth, as in `tensor({{1, 2}, {3, 4}})`.
struct Literal {
  Literal(Number number) : values{number} {}
  template <detail::Numeric T>
  Literal(T number) : values{Number(number)} {}
  Literal(std::initializer_list<Literal> rows) : Literal(rows.begin(), rows.end()) {}
  Literal(const Literal* first_row, const Literal* last_row);

  std::vector<Number> values;
  Shape shape;
};

}  // namespace weft
