// Tensors from nothing, and from the caller's data.
#include <engine/float_mode.h>
#include <runtime/evaluate.h>
#include <weft/functions.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/expr.h"
#include "tensor/impl.h"
#include "tensor/strides.h"

namespace weft {

using namespace frontend;

namespace {

Device device_of(const CreateOptions& options) { return options.device.value_or(Device::cpu()); }

Tensor constant(const char* op, const Shape& shape, const Number& value, DType fallback, const CreateOptions& options) {
  check_shape(op, shape);
  const DType dtype = options.dtype.value_or(fallback);
  return created(make_tensor(filled(fitting(op, value, dtype), dtype, shape), dtype, device_of(options)), options);
}

Tensor constant_like(const char* op, const Tensor& x, const Number& value, const CreateOptions& options) {
  const DType dtype = options.dtype.value_or(x.dtype());
  const NodePtr node = filled(fitting(op, value, dtype), dtype, x.shape());
  return created(make_tensor(node, dtype, options.device.value_or(x.device()), preserved_strides(x)), options);
}

std::int64_t truncated(const Number& number) {
  std::int64_t integer = 0;
  detail::store("arange", number, DType::Int64, &integer);
  return integer;
}

std::int64_t arange_count(const Number& start, const Number& end, const Number& step, bool exact) {
  const auto refuse = [&](const char* rule) {
    fail("arange: {}, but start is {}, end is {} and step is {}", rule, to_text(start), to_text(end), to_text(step));
  };
  if (!std::isfinite(start.real()) || !std::isfinite(end.real())) refuse("the bounds must be finite");
  const bool rising = step.real() > 0;
  if (!rising && !(step.real() < 0)) refuse("the step must not be 0");
  const auto below = [&](const Number& a, const Number& b) {
    return exact ? a.as_integer() < b.as_integer() : a.real() < b.real();
  };
  const Number& low = rising ? start : end;
  const Number& high = rising ? end : start;
  if (below(high, low)) refuse("the step must lead from start to end");
  const double count = std::ceil((end.real() - start.real()) / step.real());
  if (!(count <= 0x1p56)) refuse("there must be at most 2^56 elements");
  if (!exact || !below(low, high)) return static_cast<std::int64_t>(count);
  // The distance may need all 64 bits.
  const auto bits = [](const Number& number) { return static_cast<std::uint64_t>(number.as_integer()); };
  return static_cast<std::int64_t>((bits(high) - bits(low) - 1) / (rising ? bits(step) : -bits(step)) + 1);
}

/// Each half counts from its own end, so that both ends are exact.
Expr evenly_spaced(double start, double end, std::int64_t steps, DType dtype) {
  const auto rounded = [&](double value) {
    return engine::double_from_bits(engine::bits_from_double(value, dtype), dtype);
  };
  start = rounded(start);
  end = rounded(end);
  if (steps <= 1) return filled(start, dtype, {steps});
  const auto gaps = static_cast<double>(steps - 1);
  const double step = is_floating(dtype) ? rounded(rounded(end - start) / rounded(gaps)) : (end - start) / gaps;
  const Expr index = engine::iota(steps);
  const Expr position = index.to(DType::Float64);
  if (!is_half(dtype)) {
    return choose(index < steps / 2, start + step * position, end - step * (gaps - position)).to(dtype);
  }
  return choose(index < steps / 2, start + step * position.to(dtype), end - step * (gaps - position).to(dtype));
}

/// Each step rounds to the dtype, as in PyTorch.
template <class Options>
Tensor raised_cosine(const char* op, std::int64_t length, double alpha, double beta, const Options& options) {
  const DefaultFloatMode mode;
  const DType dtype = options.dtype.value_or(DType::Float32);
  check_dtype(op, dtype, kFloat);
  if (length < 0) fail("{}: window_length must not be negative, but is {}", op, length);
  const CreateOptions plain{.dtype = dtype, .device = options.device};
  const auto period = static_cast<double>(options.periodic ? length : length - 1);
  const Tensor window = length <= 1 ? ones({length}, plain)
                                    : cos(arange(length, plain) * (2 * std::numbers::pi / period)) * -beta + alpha;
  return created(window, {.requires_grad = options.requires_grad});
}

}  // namespace

Literal::Literal(const Literal* first_row, const Literal* last_row) : shape{last_row - first_row} {
  for (const Literal* row = first_row; row != last_row; ++row) {
    if (row->shape != first_row->shape) {
      fail("tensor: all rows must have one shape, but row 0 has {} and row {} has {}", to_string(first_row->shape),
           row - first_row, to_string(row->shape));
    }
    values.insert(values.end(), row->values.begin(), row->values.end());
  }
  if (first_row != last_row) shape.insert(shape.end(), first_row->shape.begin(), first_row->shape.end());
}

Tensor tensor(const Literal& data, const CreateOptions& options) {
  DType inferred = data.values.empty() ? DType::Float32 : DType::Bool;
  for (const Number& value : data.values) inferred = promote(inferred, default_dtype(value));
  const DType dtype = options.dtype.value_or(inferred);
  const auto size = static_cast<std::size_t>(size_of(dtype));
  std::vector<std::byte> bytes(data.values.size() * size);
  for (std::size_t i = 0; i < data.values.size(); ++i) detail::store("tensor", data.values[i], dtype, &bytes[i * size]);
  return created(from_bytes(bytes.data(), dtype, data.shape, device_of(options)), options);
}

Tensor from_bytes(const void* elements, DType dtype, const Shape& shape, Device device) {
  check_shape("tensor", shape);
  const std::int64_t count = element_count(shape);
  if (count <= 1) return make_tensor(filled(count == 0 ? 0 : load(elements, dtype), dtype, shape), dtype, device);
  return make_tensor(runtime::upload(storage_dtype(dtype), storage_shape(shape, dtype), elements, device), dtype,
                     device);
}

Tensor detail::adopt(std::shared_ptr<void> elements, std::size_t count, DType dtype, const Shape& shape,
                     const CreateOptions& options) {
  check_shape("tensor", shape);
  if (element_count(shape) != static_cast<std::int64_t>(count)) {
    fail("tensor: shape {} needs {} elements, but there are {}", to_string(shape), element_count(shape), count);
  }
  const Device device = device_of(options);
  if (device.is_cuda())
    return created(from_bytes(elements.get(), dtype, shape, device).to({.dtype = options.dtype}), options);
  const Shape stored = storage_shape(shape, dtype);
  NodePtr node = runtime::adopt(storage_dtype(dtype), stored, std::move(elements), runtime::Storage::Access::Owned);
  return created(make_tensor(std::move(node), dtype, device).to({.dtype = options.dtype}), options);
}

Tensor zeros(const Shape& size, const CreateOptions& options) {
  return constant("zeros", size, 0, DType::Float32, options);
}
Tensor ones(const Shape& size, const CreateOptions& options) {
  return constant("ones", size, 1, DType::Float32, options);
}
Tensor empty(const Shape& size, const CreateOptions& options) {
  return constant("empty", size, 0, DType::Float32, options);
}
Tensor full(const Shape& size, Number fill_value, const CreateOptions& options) {
  return constant("full", size, fill_value, default_dtype(fill_value), options);
}

Tensor zeros_like(const Tensor& input, const CreateOptions& options) {
  return constant_like("zeros_like", input, 0, options);
}
Tensor ones_like(const Tensor& input, const CreateOptions& options) {
  return constant_like("ones_like", input, 1, options);
}
Tensor empty_like(const Tensor& input, const CreateOptions& options) {
  return constant_like("empty_like", input, 0, options);
}
Tensor full_like(const Tensor& input, Number fill_value, const CreateOptions& options) {
  return constant_like("full_like", input, fill_value, options);
}

Tensor arange(Number end, const CreateOptions& options) { return arange(0, end, 1, options); }
Tensor arange(Number start, Number end, const CreateOptions& options) { return arange(start, end, 1, options); }

Tensor arange(Number start, Number end, Number step, const CreateOptions& options) {
  const DefaultFloatMode mode;
  const DType kind = promote(promote(start.kind(), end.kind()), step.kind());
  check_dtype("arange", kind, kReal);
  const bool exact = is_integral(kind);
  const DType dtype = options.dtype.value_or(exact ? DType::Int64 : DType::Float32);
  check_dtype("arange", dtype, kNumeric);
  if (dtype == DType::Int64) {
    for (Number* number : {&start, &end, &step}) *number = truncated(*number);
  }
  Expr values = engine::iota(arange_count(start, end, step, dtype == DType::Int64));
  if (!exact && is_floating(dtype)) values = values.to(is_half(dtype) ? DType::Float32 : DType::Float64);
  if (!step.equals(1)) values = values * step;
  if (!start.equals(0)) values = values + start;
  return created(make_tensor(values.to(dtype), dtype, device_of(options)), options);
}

Tensor linspace(Number start, Number end, Int steps, const CreateOptions& options) {
  const DefaultFloatMode mode;
  if (steps < 0) fail("linspace: steps must not be negative, but is {}", steps);
  const DType dtype = options.dtype.value_or(float_if_integral(promote(default_dtype(start), default_dtype(end))));
  if (steps > 1) check_dtype("linspace", dtype, kNumeric | kComplex);
  const DType part = storage_dtype(dtype);
  Expr values =
      evenly_spaced(fitting("linspace", start, dtype).real(), fitting("linspace", end, dtype).real(), steps, part);
  if (is_complex(dtype)) values = join({values, evenly_spaced(start.imag(), end.imag(), steps, part)});
  return created(make_tensor(values, dtype, device_of(options)), options);
}

Tensor eye(Int n, const CreateOptions& options) { return eye(n, n, options); }

Tensor eye(Int n, std::optional<Int> m, const CreateOptions& options) {
  const Shape shape{n, m.value_or(n)};
  check_shape("eye", shape);
  const DType dtype = options.dtype.value_or(DType::Float32);
  return created(
      make_tensor(convert(positions(shape, 0) == positions(shape, 1), DType::Bool, dtype), dtype, device_of(options)),
      options);
}

Tensor hann_window(Int window_length, const HannOptions& options) {
  return raised_cosine("hann_window", window_length, 0.5, 0.5, options);
}

Tensor hamming_window(Int window_length, const HammingOptions& options) {
  return raised_cosine("hamming_window", window_length, options.alpha, options.beta, options);
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& tensors, const MeshgridOptions& options) {
  if (tensors.empty()) fail("meshgrid: the list of tensors must not be empty");
  const std::string_view indexing = options.indexing.value_or("ij");
  if (indexing != "ij" && indexing != "xy") fail(R"(meshgrid: indexing must be "ij" or "xy", but is "{}")", indexing);
  const auto axis_for = [&](std::size_t i) { return indexing == "xy" && i < 2 && tensors.size() > 1 ? 1 - i : i; };
  Shape shape(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    check_same_dtype("meshgrid", "each tensor", tensors[i], tensors[0]);
    check_same_device("meshgrid", tensors[0], tensors[i]);
    if (tensors[i].dim() > 1)
      fail("meshgrid: tensor {} must be a vector, but has shape {}", i, to_string(tensors[i].shape()));
    shape[axis_for(i)] = tensors[i].numel();
  }
  std::vector<Tensor> grids(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    Shape line(tensors.size(), 1);
    line[axis_for(i)] = tensors[i].numel();
    grids[i] = tensors[i].view(line).expand(shape);
  }
  return grids;
}

}  // namespace weft
