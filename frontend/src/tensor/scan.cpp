#include <frontend/file_io.h>
#include <runtime/evaluate.h>
#include <weft/scan.h>

#include <algorithm>

#include "tensor/checks.h"
#include "tensor/open_loop.h"
#include "tensor/views.h"

namespace weft {
namespace {

using namespace frontend;
using detail::Tensors;

std::string type_of(const Tensor& x) { return fmt::format("{} {}", name_of(x.dtype()), to_string(x.shape())); }

void check_tensors(const char* role, const Tensors& tensors, std::optional<Device>& device) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Device own = in_context(fmt::format("scan: {} {}", role, i), [&] { return tensors[i].device(); });
    if (!device) device = own;
    if (own != *device) fail("scan: {} {} is on {}, but the loop runs on {}", role, i, own.name(), device->name());
  }
}

std::size_t axis_of_steps(const char* role, std::size_t position, std::int64_t dim, std::int64_t rank) {
  if (dim < -rank || dim >= rank) fail("scan: {} {} has {} dims, so it has no dim {}", role, position, rank, dim);
  return static_cast<std::size_t>(dim < 0 ? dim + rank : dim);
}

Tensors with_steps_first(const Tensors& sequences, std::int64_t dim) {
  Tensors moved(sequences.size());
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    moved[i] = with_axis_moved(sequences[i], axis_of_steps("sequence", i, dim, sequences[i].dim()), 0);
  }
  return moved;
}

std::int64_t step_count(const Tensors& sequences, const ScanOptions& options) {
  if (!options.length && sequences.empty()) fail("scan: there is no sequence, so the option length is required");
  const std::int64_t steps = options.length ? std::int64_t{*options.length} : sequences[0].size(0);
  if (steps < 0) fail("scan: length must not be negative, but is {}", steps);
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    if (sequences[i].size(0) == steps) continue;
    fail("scan: sequence {} has {} steps along dim {}, but {} {}", i, sequences[i].size(0), options.dim,
         options.length ? "length is" : "sequence 0 has", steps);
  }
  return steps;
}

void check_next_states(const Tensors& initial, const Tensors& next) {
  if (next.size() != initial.size()) {
    fail("scan: the body takes {} states, but returns {}", initial.size(), next.size());
  }
  for (std::size_t i = 0; i < next.size(); ++i) {
    if (next[i].dtype() == initial[i].dtype() && next[i].shape() == initial[i].shape()) continue;
    fail("scan: state {} begins as {}, but the body makes it {}; a state keeps its dtype and shape", i,
         type_of(initial[i]), type_of(next[i]));
  }
}

detail::StatesAndOutputs call_once(const detail::ScanBody& body, OpenLoop& loop, const Tensors& initial,
                                   const Tensors& sequences) {
  Tensors states(initial.size());
  Tensors slices(sequences.size());
  std::ranges::transform(initial, states.begin(), [&](const Tensor& first) { return loop.state(first); });
  std::ranges::transform(sequences, slices.begin(), [&](const Tensor& whole) { return loop.slice(whole); });
  try {
    return body(states, slices);
  } catch (const runtime::UnknownValue&) {
    fail(
        "scan: the body needs the values of a tensor, for item(), printing, an index of rank 0 or a shape such as that "
        "of nonzero, but it is called only once, without values; use where and index_select, or a plain for loop");
  }
}

}  // namespace

detail::StatesAndOutputs detail::scan(const ScanBody& body, const Tensors& initial, const Tensors& sequences,
                                      const ScanOptions& options) {
  std::optional<Device> device;
  check_tensors("state", initial, device);
  check_tensors("sequence", sequences, device);
  const Tensors wholes = with_steps_first(sequences, options.dim);
  const std::int64_t steps = step_count(wholes, options);

  OpenLoop loop(steps, options.reverse, [&](const char* op, const Base& base) {
    if (!loop.is_from_outside(base)) return;
    fail("scan: the body writes to a tensor from outside it, with {}, but it is called only once; make it a state", op);
  });
  StatesAndOutputs step = call_once(body, loop, initial, wholes);
  check_tensors("the next state", step.first, device);
  check_tensors("output", step.second, device);
  check_next_states(initial, step.first);
  std::vector<std::size_t> axes(step.second.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    axes[i] = axis_of_steps("once stacked, output", i, options.dim, step.second[i].dim() + 1);
  }
  auto [last, outputs] = loop.close(step.first, step.second);
  step = {};
  if (loop.has_leaked()) {
    fail(
        "scan: a tensor that the body made or took outlives it, but the body is called only once, without values; "
        "return it as a state or an output");
  }
  for (std::size_t i = 0; i < axes.size(); ++i) outputs[i] = with_axis_moved(outputs[i], 0, axes[i]).contiguous();
  return {std::move(last), std::move(outputs)};
}

}  // namespace weft
