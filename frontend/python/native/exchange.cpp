// Elements to and from other libraries, by DLPack or as plain bytes.
#include <engine/check.h>
#include <engine/shape.h>
#include <frontend/host_language.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>
#include <weft/functions.h>

#include "gil.h"
#include "values.h"

namespace weft::python {
namespace {

using Array = nb::ndarray<nb::ro>;

ConstBuffer buffer_of(const Array& array) {
  const nb::dlpack::dltensor description{.data = const_cast<void*>(array.data()),
                                         .device = {array.device_type(), array.device_id()},
                                         .ndim = static_cast<std::int32_t>(array.ndim()),
                                         .dtype = array.dtype(),
                                         .shape = const_cast<std::int64_t*>(array.shape_ptr()),
                                         .strides = const_cast<std::int64_t*>(array.stride_ptr())};
  return description;
}

template <class Owner>
nb::capsule capsule_of(Owner owner) {
  return {new Owner(std::move(owner)), [](void* held) noexcept { delete static_cast<Owner*>(held); }};
}

Tensor from_capsule(const Array& array, bool copies) {
  const ConstBuffer buffer = buffer_of(array);
  if (copies) return released([&] { return frontend::copy_from(buffer); });
  const std::shared_ptr<void> owner = held_by_library(capsule_of(array));
  return released([&] { return frontend::borrow(buffer, owner); });
}

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using enum nb::dlpack::dtype_code;
  const auto code = dtype == DType::Bool       ? Bool
                    : dtype == DType::UInt8    ? UInt
                    : is_integer(dtype)        ? Int
                    : dtype == DType::BFloat16 ? Bfloat
                    : is_complex(dtype)        ? Complex
                                               : Float;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

/// The result speaks DLPack, and on the host also the buffer protocol.
nb::ndarray<nb::array_api> copy_out(const Tensor& given) {
  const Tensor tensor = given;  // NOLINT(performance-unnecessary-copy-initialization): another thread may rebind it.
  const std::shared_ptr<void> memory = released([&] { return frontend::copy_out(tensor); });
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return {memory.get(),
          shape.size(),
          shape.data(),
          capsule_of(memory),
          nullptr,
          dlpack_dtype(tensor.dtype()),
          tensor.is_cuda() ? nb::device::cuda::value : nb::device::cpu::value,
          tensor.device().index};
}

nb::bytes to_bytes(const Tensor& tensor) {
  auto bytes = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(tensor.nbytes())));
  if (!bytes) nb::raise_python_error();
  released([tensor, elements = PyBytes_AS_STRING(bytes.ptr())] { tensor.copy_to_host(elements); });
  return bytes;
}

Tensor tensor_of_bytes(const nb::bytes& bytes, nb::handle type, const std::vector<std::int64_t>& shape, Device device) {
  const std::optional<DType> dtype = dtype_in(type);
  if (!dtype || checked_mul(element_count(shape), size_of(*dtype)) != static_cast<std::int64_t>(bytes.size())) {
    fail("{} bytes are no tensor of that dtype and shape {}", bytes.size(), to_string(shape));
  }
  return released([&, elements = bytes.data()] { return from_bytes(elements, *dtype, Shape(shape), device); });
}

}  // namespace

void bind_exchange(nb::module_& module) {
  module.def("from_capsule", from_capsule, nb::sig("def from_capsule(capsule: Any, copies: Bool, /) -> Tensor"));
  module.def("copy_out", copy_out, nb::sig("def copy_out(tensor: Tensor, /) -> Any"));
  module.def("to_bytes", to_bytes);
  module.def("from_bytes", tensor_of_bytes);
}

}  // namespace weft::python
