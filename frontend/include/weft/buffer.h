// The caller's own memory, as a plan sees it.
#pragma once

#include <weft/device.h>
#include <weft/operand.h>

#include <utility>

namespace weft {
namespace detail {

/// DLTensor, from whichever version of <dlpack/dlpack.h> the caller has.
template <class T>
concept DlTensor = requires(const T& tensor) { tensor.byte_offset + tensor.dtype.lanes + tensor.device.device_id; };

}  // namespace detail

/// Describes elements that a plan reads. It owns none of them.
struct ConstBuffer {
  /// `data` is the element whose indices are all 0. Strides count elements, and empty ones stand for row-major.
  ConstBuffer(const void* data, DType dtype, Shape shape, Strides strides = {}, Device device = {})
      : data(data), dtype(dtype), shape(std::move(shape)), strides(std::move(strides)), device(device) {}
  template <detail::Numeric T>
  ConstBuffer(const T* data, Shape shape, Strides strides = {}, Device device = {})
      : ConstBuffer(data, dtype_of<T>(), std::move(shape), std::move(strides), device) {}
  template <detail::DlTensor T>
  ConstBuffer(const T& tensor) : ConstBuffer(from_dlpack(&tensor)) {}

  /// Takes the address of a DLTensor. Throws weft::Error for a dtype or a device that Weft lacks.
  static ConstBuffer from_dlpack(const void* tensor);

  const void* data;
  DType dtype;
  Shape shape;
  Strides strides;
  Device device;
};

/// Describes elements that a plan may write.
struct Buffer : ConstBuffer {
  Buffer(void* data, DType dtype, Shape shape, Strides strides = {}, Device device = {})
      : ConstBuffer(data, dtype, std::move(shape), std::move(strides), device) {}
  template <detail::Numeric T>
    requires(!std::is_const_v<T>)
  Buffer(T* data, Shape shape, Strides strides = {}, Device device = {})
      : ConstBuffer(data, std::move(shape), std::move(strides), device) {}
  template <detail::DlTensor T>
  Buffer(const T& tensor) : ConstBuffer(tensor) {}
};

/// Memory on the plan's device that one run at a time may overwrite. It needs no alignment.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
};

}  // namespace weft
