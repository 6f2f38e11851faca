#include <weft/error.h>

#include <cmath>
#include <cstring>
#include <iostream>

#include "cases.h"
#include "support/catch.h"

namespace weft::testing {
namespace {

using namespace engine;

constexpr int kSkipped = 77;

double element(const Bytes& bytes, DType dtype, std::size_t position) {
  const auto size = static_cast<std::size_t>(size_of(dtype));
  Bits bits = 0;
  std::memcpy(&bits, &bytes[position * size], size);
  return double_from_bits(bits, dtype);
}

double epsilon_of(DType dtype) {
  if (is_half(dtype)) return dtype == DType::Float16 ? 0x1p-10 : 0x1p-7;
  return dtype == DType::Float32 ? 0x1p-23 : 0x1p-52;
}

void compare(const Bytes& got, const Bytes& wanted, DType dtype, double tolerance) {
  std::size_t wrong = 0;
  for (std::size_t i = 0; got != wanted && i < got.size() / static_cast<std::size_t>(size_of(dtype)); ++i) {
    const double x = element(got, dtype, i);
    const double y = element(wanted, dtype, i);
    const double allowed =
        is_floating(dtype) && std::isfinite(y) ? tolerance * epsilon_of(dtype) * std::max(std::abs(y), 1.0) : 0;
    if (x == y || std::abs(x - y) <= allowed || (std::isnan(x) && std::isnan(y))) continue;
    if (wrong++ == 0) UNSCOPED_INFO("element " << i << " of " << dtype << " is " << x << ", not " << y);
  }
  CHECK((wrong == 0 && (is_floating(dtype) || got == wanted)));
}

}  // namespace

NodePtr Inputs::add(DType dtype, const Shape& shape, const std::function<Bits(std::size_t)>& element) {
  const auto size = static_cast<std::size_t>(size_of(dtype));
  Bytes& bytes = contents.emplace_back(static_cast<std::size_t>(element_count(shape)) * size);
  for (std::size_t i = 0; i * size < bytes.size(); ++i) {
    const Bits bits = element(i);
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return input(dtype, shape, {contents.size() - 1, 0, row_major_strides(shape)});
}

NodePtr Inputs::whole(DType dtype, const Shape& shape, std::int64_t low, std::int64_t high) {
  return add(dtype, shape, [&](std::size_t) {
    return bits_from_integer(low + static_cast<std::int64_t>(random_() >> 1) % (high - low + 1), dtype);
  });
}

NodePtr Inputs::real(DType dtype, const Shape& shape, double low, double high) {
  return add(dtype, shape, [&](std::size_t) {
    return bits_from_double(low + (high - low) * 0x1p-64 * static_cast<double>(random_()), dtype);
  });
}

NodePtr Inputs::repeating(DType dtype, const Shape& shape, const std::vector<double>& values) {
  return add(dtype, shape, [&](std::size_t i) { return bits_from_double(values[i % values.size()], dtype); });
}

Case::Case(std::string name, const std::function<Nodes(Inputs&)>& build, double tolerance)
    : name(std::move(name)), tolerance(tolerance) {
  Inputs made;
  for (const NodePtr& node : build(made)) graph.outputs.push_back({node});
  inputs = std::move(made.contents);
}

Case::Case(std::string name, Graph graph, std::vector<Bytes> inputs)
    : name(std::move(name)), graph(std::move(graph)), inputs(std::move(inputs)) {}

NodePtr filled(const NodePtr& like, double value) {
  return constant(like->dtype, like->shape, bits_from_double(value, like->dtype));
}

NodePtr cumsum(const NodePtr& x, std::size_t axis) { return scan(Combiner::Sum, {x}, axis); }

NodePtr apply(Op op, const NodePtr& x, const NodePtr& y) { return elementwise(op, {x, broadcast(y, x->shape)}); }

NodePtr diff(const NodePtr& x, std::size_t axis, std::int64_t lag) {
  const std::int64_t count = x->shape[axis] - lag;
  return apply(Op::Sub, slice(x, axis, lag, count), slice(x, axis, 0, count));
}

std::vector<Bytes> run(const Case& test, Device device, std::int64_t skew) {
  runtime::Backend& backend = runtime::backend_of(device);
  const auto executable = backend.compile(test.graph);
  std::vector<std::shared_ptr<void>> memory;
  const auto buffer = [&](const Bytes& bytes) -> void* {
    return static_cast<char*>(memory.emplace_back(backend.allocate(std::ssize(bytes) + 8 * skew)).get()) + 8 * skew;
  };
  std::vector<const void*> inputs;
  for (const Bytes& bytes : test.inputs) {
    void* const address = buffer(bytes);
    backend.copy_from_host(address, bytes.data(), std::ssize(bytes));
    inputs.push_back(address);
  }
  std::vector<Bytes> results;
  std::vector<void*> outputs;
  outputs.reserve(test.graph.outputs.size());
  for (const auto& [node, strides] : test.graph.outputs) {
    outputs.push_back(buffer(results.emplace_back(static_cast<std::size_t>(node->bytes()))));
  }
  executable->run({inputs, outputs, memory.emplace_back(backend.allocate(executable->workspace_bytes())).get()});
  for (std::size_t k = 0; k < results.size(); ++k)
    backend.copy_to_host(results[k].data(), outputs[k], std::ssize(results[k]));
  return results;
}

void check_against_reference(const Case& test) {
  INFO(test.name);
  const std::vector<Bytes> wanted = run(test, Device::reference());
  const std::vector<Bytes> got = run(test, Device::cuda());
  for (std::size_t k = 0; k < got.size(); ++k) {
    INFO("output " << k);
    compare(got[k], wanted[k], test.graph.outputs[k].node->dtype, test.tolerance);
  }
}

void skip_unless(const std::function<void()>& probe) {
  try {
    probe();
  } catch (const Error& error) {
    std::cout << "skipped: " << error.what() << '\n' << std::flush;
    std::_Exit(kSkipped);
  }
}

void skip_without_device() {
  skip_unless([] { synchronize(Device::cuda()); });
}

}  // namespace weft::testing
