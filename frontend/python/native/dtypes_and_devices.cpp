#include <engine/check.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <array>

#include "values.h"

namespace weft::python {
namespace {

struct DTypeObject {
  DType value;
};

std::array<nb::handle, static_cast<std::size_t>(DType::Complex128) + 1> dtype_objects;
Device chosen_device;

void bind_dtypes(nb::module_& module) {
  nb::class_<DTypeObject>(module, "dtype", "The type of a tensor's elements, such as weft.float32.")
      .def_prop_ro("is_floating_point", [](DTypeObject dtype) { return is_floating(dtype.value); })
      .def_prop_ro("is_complex", [](DTypeObject dtype) { return is_complex(dtype.value); })
      .def_prop_ro("is_signed", [](DTypeObject dtype) { return dtype.value > DType::UInt8; })
      .def_prop_ro("itemsize", [](DTypeObject dtype) { return size_of(dtype.value); })
      .def_prop_ro("name", [](DTypeObject dtype) { return name_of(dtype.value); })
      .def("__repr__", [](DTypeObject dtype) { return fmt::format("torch.{}", name_of(dtype.value)); });
  const nb::module_ dtypes = module.def_submodule("dtypes");
  for (std::size_t i = 0; i < dtype_objects.size(); ++i) {
    const auto dtype = static_cast<DType>(i);
    dtype_objects[i] = nb::cast(DTypeObject{dtype}).release();
    dtypes.attr(nb::cast(name_of(dtype))) = dtype_objects[i];
  }
}

std::string type_of(Device device) { return device.is_cuda() ? "cuda" : device.name(); }

void bind_devices(nb::module_& module) {
  nb::class_<Device>(module, "device", R"(Where a tensor lives: "cpu", "cuda", "cuda:1", or the unfused "reference".)")
      .def(
          "__init__",
          [](Device* self, std::string_view type, std::optional<int> index) {
            new (self) Device(Device::named(index && type != "cpu" ? fmt::format("{}:{}", type, *index) : type));
          },
          nb::arg("type"), nb::arg("index") = nb::none())
      .def(nb::init<Device>())
      .def_prop_ro("type", type_of)
      .def_prop_ro("index", [](Device device) { return device.is_cuda() ? std::optional(device.index) : std::nullopt; })
      .def(
          "__eq__", [](Device a, Device b) { return a == b; }, nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> Bool"))
      .def("__hash__", [](Device device) { return 4 * device.index + static_cast<int>(device.kind); })
      .def("__reduce__",
           [](Device device) { return nb::make_tuple(nb::type<Device>(), nb::make_tuple(device.name())); })
      .def("__str__", &Device::name)
      .def("__repr__", [](Device device) {
        return device.is_cuda() ? fmt::format("device(type='cuda', index={})", device.index)
                                : fmt::format("device(type='{}')", device.name());
      });
  nb::implicitly_convertible<nb::str, Device>();
  module.def("get_default_device", default_device, "Where tensors are made if nothing says otherwise.");
  module.def(
      "set_default_device", [](Device device) { chosen_device = device; }, nb::arg("device"),
      nb::sig("def set_default_device(device: DeviceLike) -> None"), "Holds for the whole process.");
}

}  // namespace

nb::object dtype_object(DType dtype) { return nb::borrow(dtype_objects[static_cast<std::size_t>(dtype)]); }

std::optional<DType> dtype_in(nb::handle object) {
  return nb::isinstance<DTypeObject>(object) ? std::optional(nb::cast<DTypeObject>(object).value) : std::nullopt;
}

Device default_device() { return chosen_device; }

void bind_dtypes_and_devices(nb::module_& module) {
  bind_dtypes(module);
  bind_devices(module);
}

}  // namespace weft::python
