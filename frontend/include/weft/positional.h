// The types in which optional arguments come by position, as in `x.sum(1, true)` and `zeros({2, 3}, x.options())`.
#pragma once

#include <weft/device.h>
#include <weft/operand.h>

#include <optional>
#include <string_view>

namespace weft {

// The built-in types would take a slip for a value: a dim for a bool, 0 for a null string, and `{}` for 0 or false.

/// A bool, and no number.
struct OnlyBool {
  template <std::same_as<bool> T>
  constexpr OnlyBool(T value) : value(value) {}
  bool value;
};

/// A float or an integer, and no bool.
struct OnlyReal {
  template <class T>
    requires(std::floating_point<T> || detail::Integer<T>)
  constexpr OnlyReal(T value) : value(detail::as_double(value)) {}
  double value;
};

/// A string that names an option.
struct OnlyString {
  template <std::convertible_to<std::string_view> T>
  constexpr OnlyString(const T& value) : value(value) {}
  std::string_view value;
};

/// libtorch's dtype, device and requires_grad in one: `TensorOptions().dtype(kFloat).device(kCUDA)`.
class TensorOptions {
 public:
  TensorOptions() = default;
  TensorOptions(DType dtype) { options_.dtype = dtype; }
  TensorOptions(Device device) { options_.device = device; }

  [[nodiscard]] TensorOptions dtype(std::optional<DType> dtype) const { return with(&Options::dtype, dtype); }
  [[nodiscard]] TensorOptions device(std::optional<Device> device) const { return with(&Options::device, device); }
  [[nodiscard]] TensorOptions requires_grad(bool wanted) const { return with(&Options::requires_grad, wanted); }

  [[nodiscard]] DType dtype() const { return options_.dtype.value_or(DType::Float32); }
  [[nodiscard]] Device device() const { return options_.device.value_or(Device::cpu()); }
  [[nodiscard]] bool requires_grad() const { return options_.requires_grad; }
  /// Empty where the op is left to choose.
  [[nodiscard]] std::optional<DType> dtype_opt() const { return options_.dtype; }
  [[nodiscard]] std::optional<Device> device_opt() const { return options_.device; }

 private:
  struct Options {
    std::optional<DType> dtype;
    std::optional<Device> device;
    bool requires_grad = false;
  };

  template <class T>
  [[nodiscard]] TensorOptions with(T Options::* member, T value) const {
    TensorOptions changed = *this;
    changed.options_.*member = value;
    return changed;
  }

  Options options_;
};

}  // namespace weft
