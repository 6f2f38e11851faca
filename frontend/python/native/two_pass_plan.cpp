// Plans for the torch.compile back end, which passes its tensors as addresses.
#include <frontend/two_pass_plan.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <runtime/host_team.h>

#include "bindings.h"

namespace weft::python {
namespace {

using frontend::BackwardPlan;
using frontend::TwoPassPlan;
using Integers = std::vector<std::int64_t>;
using Positions = std::vector<std::size_t>;
using Pointers = std::vector<std::uintptr_t>;

Strides as_strides(const Integers& integers) { return {integers.begin(), integers.end()}; }

std::vector<Strides> as_strides(const std::vector<Integers>& lists) {
  std::vector<Strides> strides;
  strides.reserve(lists.size());
  for (const Integers& list : lists) strides.push_back(as_strides(list));
  return strides;
}

void* as_address(std::uintptr_t pointer) { return reinterpret_cast<void*>(pointer); }

std::vector<void*> as_addresses(const Pointers& pointers) {
  std::vector<void*> addresses;
  addresses.reserve(pointers.size());
  for (const std::uintptr_t pointer : pointers) addresses.push_back(as_address(pointer));
  return addresses;
}

/// The addresses of the host's OpenMP functions, and its thread count.
using Team = std::tuple<std::uintptr_t, std::uintptr_t, unsigned>;

runtime::HostTeam borrow(const Team& team) {
  using runtime::OpenMp;
  const auto& [parallel, thread_number, threads] = team;
  return {{reinterpret_cast<decltype(OpenMp::parallel)>(parallel),
           reinterpret_cast<decltype(OpenMp::thread_number)>(thread_number)},
          threads};
}

void make_plan(TwoPassPlan* self, const std::string& text, const std::vector<std::string>& inputs,
               const std::vector<Integers>& input_strides, const std::vector<std::string>& outputs,
               const std::vector<std::string>& dtypes, const std::vector<Integers>& shapes,
               const std::vector<Integers>& strides, const std::vector<std::pair<std::size_t, std::size_t>>& in_place,
               const Positions& parameters, const Positions& unsteady, const std::string& device) {
  frontend::TwoPassOptions options{as_strides(input_strides), {}, {}, parameters, unsteady, Device::named(device)};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<DType> dtype = dtype_named(dtypes.at(i));
    if (!dtype) throw Error("there is no dtype " + dtypes[i]);
    options.outputs.push_back({*dtype, as_strides(shapes.at(i)), as_strides(strides.at(i))});
  }
  for (const auto& [input, output] : in_place) options.in_place.push_back({input, output});
  new (self) TwoPassPlan(GraphFile::parse(text).bind(inputs, outputs), std::move(options));
}

BackwardPlan make_backward(const TwoPassPlan& plan, const std::vector<std::optional<Integers>>& arriving,
                           const std::vector<Integers>& leaving) {
  std::vector<std::optional<Strides>> strides;
  strides.reserve(arriving.size());
  for (const auto& each : arriving) strides.push_back(each ? std::optional(as_strides(*each)) : std::nullopt);
  return plan.backward(strides, as_strides(leaving));
}

}  // namespace

void bind_two_pass_plan(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  nb::class_<BackwardPlan>(module, "_BackwardPlan")
      .def_prop_ro("reached", &BackwardPlan::reached)
      .def_prop_ro("is_on_gpu", [](const BackwardPlan& plan) { return plan.device().is_cuda(); })
      .def_prop_ro("workspace_bytes", &BackwardPlan::workspace_bytes)
      .def(
          "run",
          [](const BackwardPlan& plan, const Pointers& kept, const Pointers& arriving, const Pointers& leaving,
             std::uintptr_t saved, std::uint64_t random_start, const Team& team, std::uintptr_t stream,
             std::uintptr_t workspace) {
            const runtime::HostTeam threads = borrow(team);
            plan.run(as_addresses(kept), as_addresses(arriving), as_addresses(leaving),
                     {as_address(saved), random_start, as_address(stream), as_address(workspace)});
          },
          without_gil);
  nb::class_<TwoPassPlan>(module, "_TwoPassPlan")
      .def("__init__", make_plan, "text"_a, "inputs"_a, "input_strides"_a, "outputs"_a, "dtypes"_a, "shapes"_a,
           "strides"_a, "in_place"_a, "parameters"_a, "unsteady"_a, "device"_a, without_gil)
      .def_prop_ro("tracked_outputs", &TwoPassPlan::tracked_outputs)
      .def_prop_ro("kept_inputs", &TwoPassPlan::kept_inputs)
      .def_prop_ro("saved_bytes", &TwoPassPlan::saved_bytes)
      .def_prop_ro("is_random", &TwoPassPlan::is_random)
      .def_prop_ro("is_on_gpu", [](const TwoPassPlan& plan) { return plan.device().is_cuda(); })
      .def_prop_ro("workspace_bytes", &TwoPassPlan::workspace_bytes)
      .def("writes_to_shared_memory",
           [](const TwoPassPlan& plan, const Pointers& inputs) {
             return plan.writes_to_shared_memory(as_addresses(inputs));
           })
      .def(
          "run",
          [](const TwoPassPlan& plan, const Pointers& inputs, const Pointers& outputs, std::uintptr_t saved,
             std::uint64_t random_start, const Team& team, std::uintptr_t stream, std::uintptr_t workspace) {
            const runtime::HostTeam threads = borrow(team);
            plan.run(as_addresses(inputs), as_addresses(outputs),
                     {as_address(saved), random_start, as_address(stream), as_address(workspace)});
          },
          without_gil)
      .def("backward", make_backward, without_gil);
}

}  // namespace weft::python
