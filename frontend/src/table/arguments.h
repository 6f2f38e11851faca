// From Values to the C++ types of an op's parameters, and back from its result.
#pragma once

#include <frontend/op_table.h>

namespace weft::frontend {

/// `matches` decides between signatures, and never evaluates. `from` converts a value that matches.
template <class T>
struct Converter;

#define WEFT_CONVERTER(Type)                             \
  template <>                                            \
  struct Converter<Type> {                               \
    static bool matches(const Value& value);             \
    static Type from(const Value& value, Device device); \
  };
WEFT_CONVERTER(Tensor)
WEFT_CONVERTER(Operand)
WEFT_CONVERTER(Number)
WEFT_CONVERTER(Int)
WEFT_CONVERTER(double)
WEFT_CONVERTER(bool)
WEFT_CONVERTER(std::string_view)
WEFT_CONVERTER(DType)
WEFT_CONVERTER(Device)
WEFT_CONVERTER(Shape)
WEFT_CONVERTER(Dims)
WEFT_CONVERTER(FloatOrFloats)
WEFT_CONVERTER(ConvPadding)
WEFT_CONVERTER(std::vector<Tensor>)
WEFT_CONVERTER(Value)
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

inline Value result_value(Value value) { return value; }
inline Value result_value(const Tensor& tensor) { return tensor; }
inline Value result_value(const ValuesIndices& pair) { return List{pair.values, pair.indices}; }
inline Value result_value(const std::vector<Tensor>& tensors) { return List(tensors.begin(), tensors.end()); }

}  // namespace weft::frontend
