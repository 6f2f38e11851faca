// From Values to the C++ types of an op's parameters, and back from its result.
#pragma once

#include <frontend/op_table.h>

namespace weft::frontend {

/// `matches` decides between signatures, and never evaluates. `from` converts a value that matches.
template <class T>
struct Argument;

#define WEFT_ARGUMENT(Type, text)                        \
  template <>                                            \
  struct Argument<Type> {                                \
    static constexpr std::string_view kName = text;      \
    static bool matches(const Value& value);             \
    static Type from(const Value& value, Device device); \
  };
WEFT_ARGUMENT(Tensor, "tensor")
WEFT_ARGUMENT(Operand, "tensor or number")
WEFT_ARGUMENT(Number, "number")
WEFT_ARGUMENT(std::int64_t, "int")
WEFT_ARGUMENT(double, "float")
WEFT_ARGUMENT(bool, "bool")
WEFT_ARGUMENT(std::string_view, "string")
WEFT_ARGUMENT(DType, "dtype")
WEFT_ARGUMENT(Device, "device")
WEFT_ARGUMENT(Shape, "list of int")
WEFT_ARGUMENT(Dims, "int or list of int")
WEFT_ARGUMENT(std::vector<Tensor>, "list of tensor")
WEFT_ARGUMENT(Value, "value")
#undef WEFT_ARGUMENT

template <class T>
struct Argument<std::optional<T>> {
  static constexpr std::string_view kName = Argument<T>::kName;
  static bool matches(const Value& value) {
    return std::holds_alternative<std::monostate>(value) || Argument<T>::matches(value);
  }
  static std::optional<T> from(const Value& value, Device device) {
    if (std::holds_alternative<std::monostate>(value)) return std::nullopt;
    return Argument<T>::from(value, device);
  }
};

inline Value result_value(Value value) { return value; }
Value result_value(const Tensor& tensor);
Value result_value(const ValuesIndices& pair);
Value result_value(const std::vector<Tensor>& tensors);

}  // namespace weft::frontend
