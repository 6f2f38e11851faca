// From Values to the C++ types of an op's parameters, and back from its result.
#pragma once

#include <frontend/op_table.h>

namespace weft::frontend {

/// `matches` decides between signatures, and never evaluates. `from` converts a value that matches.
template <class T>
struct Converter;

#define WEFT_CONVERTER(Type, text)                       \
  template <>                                            \
  struct Converter<Type> {                               \
    static constexpr std::string_view kName = text;      \
    static bool matches(const Value& value);             \
    static Type from(const Value& value, Device device); \
  };
WEFT_CONVERTER(Tensor, "tensor")
WEFT_CONVERTER(Operand, "tensor or number")
WEFT_CONVERTER(Number, "number")
WEFT_CONVERTER(Int, "int")
WEFT_CONVERTER(double, "float")
WEFT_CONVERTER(bool, "bool")
WEFT_CONVERTER(std::string_view, "string")
WEFT_CONVERTER(DType, "dtype")
WEFT_CONVERTER(Device, "device")
WEFT_CONVERTER(Shape, "list of int")
WEFT_CONVERTER(Dims, "int or list of int")
WEFT_CONVERTER(std::vector<Tensor>, "list of tensor")
WEFT_CONVERTER(Value, "value")
#undef WEFT_CONVERTER

/// A call's arguments, one for each parameter of the form that they match. One that was left out is None.
class BoundArguments {
 public:
  BoundArguments(std::span<const Value* const> values, Device device) : values_(values), device_(device) {}

  template <class T>
  [[nodiscard]] T get(std::size_t position) const {
    return Converter<T>::from(*values_[position], device_);
  }
  /// A device of None is the caller's.
  template <class T, class Held>
  [[nodiscard]] Held get_or(std::size_t position, Held fallback) const {
    if (std::holds_alternative<std::monostate>(*values_[position]) && !std::same_as<T, Device>) return fallback;
    return get<T>(position);
  }

 private:
  std::span<const Value* const> values_;
  Device device_;
};

template <class T>
struct Returned;

template <>
struct Returned<Value> : Converter<Value> {
  static Value value(Value result) { return result; }
};
template <std::convertible_to<Tensor> T>
struct Returned<T> : Converter<Tensor> {
  static Value value(Tensor tensor) { return tensor; }
};
template <std::convertible_to<std::vector<Tensor>> T>
struct Returned<T> : Converter<std::vector<Tensor>> {
  static Value value(const std::vector<Tensor>& tensors) { return List(tensors.begin(), tensors.end()); }
};
template <>
struct Returned<ValuesIndices> {
  static constexpr std::string_view kName = "values and indices";
  static Value value(const ValuesIndices& pair) { return List{pair.values, pair.indices}; }
};

}  // namespace weft::frontend
