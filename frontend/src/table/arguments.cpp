#include "table/arguments.h"

#include <engine/float_mode.h>

#include <algorithm>
#include <cmath>

#include "tensor/index_program.h"

namespace weft::frontend {
namespace {

template <class T>
bool holds(const Value& value) {
  return std::holds_alternative<T>(value);
}

template <class Item>
bool is_list_of(const Value& value) {
  return holds<List>(value) && std::ranges::all_of(std::get<List>(value), Converter<Item>::matches);
}

template <class Item, class Items>
Items list_of(const Value& value, Device device) {
  Items items;
  items.reserve(std::get<List>(value).size());
  for (const Value& item : std::get<List>(value)) items.push_back(Converter<Item>::from(item, device));
  return items;
}

}  // namespace

bool Converter<Tensor>::matches(const Value& value) { return holds<Tensor>(value); }
Tensor Converter<Tensor>::from(const Value& value, Device) { return std::get<Tensor>(value); }

bool Converter<Operand>::matches(const Value& value) {
  return holds<Tensor>(value) || Converter<Number>::matches(value);
}
Operand Converter<Operand>::from(const Value& value, Device) { return *operand_of(value); }

bool Converter<Number>::matches(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return tensor->dim() == 0;
  return holds<bool>(value) || holds<std::int64_t>(value) || holds<double>(value) || holds<Complex>(value);
}
Number Converter<Number>::from(const Value& value, Device) {
  return holds<Tensor>(value) ? std::get<Tensor>(value).item() : operand_of(value)->number();
}

bool Converter<Int>::matches(const Value& value) {
  const DefaultFloatMode mode;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return tensor->dim() == 0 && is_integer(tensor->dtype());
  // Many writers of JSON give 3.0 for a size.
  if (const auto* number = std::get_if<double>(&value))
    return *number == std::floor(*number) && std::abs(*number) <= 0x1p53;
  return holds<std::int64_t>(value);
}
Int Converter<Int>::from(const Value& value, Device device) {
  if (const auto* number = std::get_if<double>(&value)) return static_cast<std::int64_t>(*number);
  return Converter<Number>::from(value, device).as_integer();
}

bool Converter<double>::matches(const Value& value) {
  return !holds<Complex>(value) && Converter<Number>::matches(value);
}
double Converter<double>::from(const Value& value, Device device) {
  return Converter<Number>::from(value, device).real();
}

bool Converter<bool>::matches(const Value& value) { return holds<bool>(value); }
bool Converter<bool>::from(const Value& value, Device) { return std::get<bool>(value); }

bool Converter<std::string_view>::matches(const Value& value) { return holds<std::string>(value); }
std::string_view Converter<std::string_view>::from(const Value& value, Device) { return std::get<std::string>(value); }

bool Converter<DType>::matches(const Value& value) { return holds<DType>(value); }
DType Converter<DType>::from(const Value& value, Device) { return std::get<DType>(value); }

bool Converter<Device>::matches(const Value& value) { return holds<std::string>(value); }
/// Code that says "cpu", PyTorch's default, runs wherever the caller runs it.
Device Converter<Device>::from(const Value& value, Device device) {
  const auto* name = std::get_if<std::string>(&value);
  return name == nullptr || *name == "cpu" ? device : Device::named(*name);
}

bool Converter<Shape>::matches(const Value& value) { return is_list_of<Int>(value); }
Shape Converter<Shape>::from(const Value& value, Device device) { return list_of<Int, Shape>(value, device); }

bool Converter<Dims>::matches(const Value& value) { return Converter<Int>::matches(value) || is_list_of<Int>(value); }
Dims Converter<Dims>::from(const Value& value, Device device) {
  return holds<List>(value) ? Dims(list_of<Int, Shape>(value, device)) : Dims(Converter<Int>::from(value, device));
}

bool Converter<FloatOrFloats>::matches(const Value& value) {
  return Converter<double>::matches(value) || is_list_of<double>(value);
}
FloatOrFloats Converter<FloatOrFloats>::from(const Value& value, Device device) {
  if (holds<List>(value)) return list_of<double, std::vector<double>>(value, device);
  return Converter<double>::from(value, device);
}

bool Converter<ConvPadding>::matches(const Value& value) {
  return holds<std::string>(value) || Converter<Dims>::matches(value);
}
ConvPadding Converter<ConvPadding>::from(const Value& value, Device device) {
  if (holds<std::string>(value)) return std::get<std::string>(value);
  return Converter<Dims>::from(value, device);
}

bool Converter<std::vector<Tensor>>::matches(const Value& value) { return is_list_of<Tensor>(value); }
std::vector<Tensor> Converter<std::vector<Tensor>>::from(const Value& value, Device device) {
  return list_of<Tensor, std::vector<Tensor>>(value, device);
}

bool Converter<Value>::matches(const Value&) { return true; }
Value Converter<Value>::from(const Value& value, Device) { return value; }

}  // namespace weft::frontend
