// Tensor files and graph files. Paths come as bytes, since they need not be UTF-8.
#include <frontend/file_io.h>
#include <frontend/tensor_files.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <weft/graph_file.h>

#include "gil.h"

namespace weft::python {
namespace {

std::string path_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void bind_tensor_files(nb::module_& module) {
  using frontend::TensorFile;
  nb::class_<TensorFile>(module, "TensorFile")
      .def("__init__", [](TensorFile* self, const nb::bytes& path) { new (self) TensorFile(path_of(path)); })
      .def_prop_ro("is_npy", [](const TensorFile& file) { return file.format() == frontend::TensorFormat::Npy; })
      .def_prop_ro("names", &TensorFile::names)
      .def("named_or_only", &TensorFile::named_or_only)
      .def("read", [](const TensorFile& file, const std::string& name, Device device) {
        return released([&] { return file.read(name, device); });
      });
  module.def("save_npy", [](const nb::bytes& path, const Tensor& tensor) {
    released([tensor, name = path_of(path)] { save_npy(name, tensor); });
  });
  module.def("save_npz", [](const nb::bytes& path, const NamedTensors& tensors) {
    released([&, name = path_of(path)] { save_npz(name, tensors); });
  });
  module.def("save_safetensors", [](const nb::bytes& path, const NamedTensors& tensors) {
    released([&, name = path_of(path)] { save_safetensors(name, tensors); });
  });
}

void bind_graph_files(nb::module_& module) {
  nb::class_<GraphFile>(module, "GraphFile")
      .def_static("load", [](const nb::bytes& path) { return GraphFile::load(path_of(path)); })
      .def_static("parse", &GraphFile::parse)
      .def_prop_ro("input_names", &GraphFile::input_names)
      .def_prop_ro("output_names", &GraphFile::output_names)
      .def("build", [](const GraphFile& graph, const NamedTensors& inputs, Device device) {
        return released([&] { return graph.build(inputs, device); });
      });
  module.def("write_file",
             [](const nb::bytes& path, std::string_view text) { frontend::write_file(path_of(path), {text}); });
}

}  // namespace

void bind_files(nb::module_& module) {
  bind_tensor_files(module);
  bind_graph_files(module);
}

}  // namespace weft::python
