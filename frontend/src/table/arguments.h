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
WEFT_CONVERTER(std::int64_t, "int")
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

template <class T>
struct Converter<std::optional<T>> {
  static constexpr std::string_view kName = Converter<T>::kName;
  static bool matches(const Value& value) {
    return std::holds_alternative<std::monostate>(value) || Converter<T>::matches(value);
  }
  static std::optional<T> from(const Value& value, Device device) {
    if (std::holds_alternative<std::monostate>(value)) return std::nullopt;
    return Converter<T>::from(value, device);
  }
};

inline Value result_value(Value value) { return value; }
Value result_value(const Tensor& tensor);
Value result_value(const ValuesIndices& pair);
Value result_value(const std::vector<Tensor>& tensors);

}  // namespace weft::frontend
